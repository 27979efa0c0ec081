package forecast

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	psaapi "k8s.io/pod-security-admission/api"
	psapolicy "k8s.io/pod-security-admission/policy"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// roll starts the new pods of each workload that can, until no more can: one may be what another's admission waits for.
// It returns what refuses the rest.
func (m *move) roll() map[*release.Object]*evidence.Answer {
	for {
		refused, waiting := map[*release.Object]*evidence.Answer{}, len(m.rolling)
		m.rolling = slices.DeleteFunc(m.rolling, func(o *release.Object) bool {
			refused[o] = m.start(o)
			return refused[o] == nil
		})
		if len(m.rolling) == waiting {
			return refused
		}
	}
}

// settle gives up on the workloads whose pods are still refused.
func (m *move) settle(level string) {
	refused := m.roll()
	for _, o := range m.rolling {
		m.refuse(evidence.StartPod, o, refused[o], level)
	}
	m.rolling = nil
}

// start replaces the pods of a workload, or returns the refusal of the new ones.
func (m *move) start(o *release.Object) *evidence.Answer {
	key := o.Key()
	workload, old := m.objects[key], m.running[key]
	if workload == nil {
		return nil
	}
	if old != nil && !templatesDiffer(old, m.applied[key], func(*corev1.PodTemplateSpec) {}) {
		old = nil
	}
	if !object.Overlaps(workload) {
		delete(m.running, key)
	}
	answer := m.reconcile(o, m.admitPod(workload, old))
	switch {
	case answer != nil, key.GroupKind == object.CronJob:
	case key.GroupKind != object.Job:
		m.running[key] = m.applied[key]
	case object.Fields("spec", "ttlSecondsAfterFinished").In(workload.Object) == int64(0):
		m.remove(key)
	}
	return answer
}

// restart takes all pods away at once, and sees which come back. Those that do not are then put back for the next leg.
func (m *move) restart() {
	before := maps.Clone(m.running)
	objects := slices.Clone(m.To.Objects)
	for _, s := range m.samples {
		objects = append(objects, s.object)
	}
	failed := map[object.Key]bool{}
	for _, r := range m.record.Refusals {
		failed[r.Object.Key()] = failed[r.Object.Key()] || r.Act == evidence.StartPod
	}
	for _, o := range objects {
		if key := o.Key(); (object.KeepsPods(key.GroupKind) || key.GroupKind == object.CronJob) && !failed[key] {
			delete(m.running, key)
			m.rolling = append(m.rolling, o)
		}
	}
	m.settle("")
	maps.Copy(before, m.running)
	m.running = before
}

// admitPod runs a workload's pod through admission. old is the workload whose pods it replaces, or nil.
func (c *Cluster) admitPod(workload, old *unstructured.Unstructured) *evidence.Answer {
	pod := c.podOf(workload)
	if why := cmp.Or(c.lookUp(pod), c.podSecurity(pod), c.outOfRange(pod)); why != "" {
		return new(evidence.AnswerIn(why))
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return nil
	}
	if answer := c.admit(&unstructured.Unstructured{Object: content}, nil); answer != nil {
		return answer
	}
	if why := c.overQuota(workload, old); why != "" {
		return new(evidence.AnswerIn(why))
	}
	return nil
}

// podOf returns a workload's pod as validating admission sees it, but for what webhooks would change.
func (c *Cluster) podOf(workload *unstructured.Unstructured) *corev1.Pod {
	pod := object.PodOf(workload)
	pod.Name = workload.GetName()
	defaultPod(&pod.Spec)
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default")
	c.defaultResources(pod)
	return pod
}

// lookUp says which of the objects that a pod names is missing, in the words of the plugin that looks for it.
func (c *Cluster) lookUp(pod *corev1.Pod) string {
	account, priority, runtimeClass := object.Presumptions(pod)
	switch {
	case account.Name != "" && c.objects[account] == nil:
		return fmt.Sprintf("error looking up service account %s/%s: serviceaccount %[2]q not found", account.Namespace, account.Name)
	case priority.Name != "" && c.objects[priority] == nil:
		return fmt.Sprintf("no PriorityClass with name %s was found", priority.Name)
	case runtimeClass.Name != "" && c.objects[runtimeClass] == nil:
		return fmt.Sprintf("pod rejected: RuntimeClass %q not found", runtimeClass.Name)
	}
	return ""
}

var podSecurityChecks = sync.OnceValue(func() psapolicy.Evaluator {
	evaluator, _ := psapolicy.NewEvaluator(psapolicy.DefaultChecks(), nil) // The default checks are valid.
	return evaluator
})

func (c *Cluster) podSecurity(pod *corev1.Pod) string {
	open := psaapi.LevelVersion{Level: psaapi.LevelPrivileged, Version: psaapi.LatestVersion()}
	// Labels that do not parse count as "restricted", as they do for the server.
	policy, _ := psaapi.PolicyToEvaluate(c.namespace(pod.Namespace).Labels, psaapi.Policy{Enforce: open, Audit: open, Warn: open})
	level := policy.Enforce
	if own := psaapi.MajorMinorVersion(1, c.Minor); own.Older(level.Version) {
		level.Version = own
	}
	result := psapolicy.AggregateCheckResults(podSecurityChecks().EvaluatePod(level, &pod.ObjectMeta, &pod.Spec))
	if result.Allowed {
		return ""
	}
	return fmt.Sprintf("violates PodSecurity %q: %s", policy.Enforce.String(), result.ForbiddenDetail())
}
