package rules

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var podRefused = Rule{
	Name:    "pod-refused",
	Meaning: "Admission refuses a workload's pods.",
	observe: func(j *judgement) {
		for _, r := range j.claim(func(r *evidence.Refusal) bool { return r.Act == evidence.StartPod }) {
			j.report(j.podRefusal(r))
		}
	},
}

// podPreamble is the part of a refusal that the finding says already.
var podPreamble = regexp.MustCompile(`^(Error creating: )?pods? "[^"]*" is forbidden: `)

func (j *judgement) podRefusal(r *evidence.Refusal) finding.Finding {
	template, _ := object.TemplateFields(r.Object.Key().GroupKind)
	words := quote(podPreamble.ReplaceAllString(r.Message, ""))
	f := finding.Finding{
		Severity: finding.Blocker, Object: r.Object.Ref(),
		Cause:    j.stopsAt(r.Level) + "admission refuses its pods: " + words,
		Next:     "change the pod template, or whatever refuses it",
		Evidence: []string{r.Object.Source.At(object.Fields(template...)).String()},
	}
	lacked, lacking := lacks(r)
	switch policy := j.refusingPolicy(r); {
	case policy != nil:
		f.Next = fmt.Sprintf("change the pod template, or policy %s or its parameters", r.By)
		f.Evidence = append(f.Evidence, j.places(object.KeyOf(policy), nil)...)
		if cause, crd := j.lostParameter(policy); cause != "" {
			f.Cause = fmt.Sprintf("%s%s, and so refuses its pods: %s", j.stopsAt(r.Level), cause, words)
			f.Next = fmt.Sprintf("keep that field in %s, or make the policy tolerate its absence", crd.Name)
		}
	case lacking:
		f.Next = fmt.Sprintf("ship %s in %s, or give it with --with if the cluster has it", lacked, j.To.Name)
		if j.Direction == finding.Install {
			f.Severity = finding.Warning // This release is in use, so its clusters probably do.
		}
	case r.Reason == evidence.OverQuota:
		f.Next = "raise the quota to fit the old and the new pods side by side, or lower the requests or maxSurge"
	case strings.Contains(r.Message, "violates PodSecurity"):
		f.Next = "give each container the securityContext that the message asks for, or lower the namespace's pod-security.kubernetes.io/enforce label"
	}
	return f
}

// lookups are the refusals of the admission plugins that look up what a pod names.
var lookups = []struct {
	kind    schema.GroupKind
	pattern *regexp.Regexp
}{
	{object.ServiceAccount, regexp.MustCompile(`serviceaccount "([^"]+)" not found`)},
	{schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}, regexp.MustCompile(`no PriorityClass with name (\S+) was found`)},
	{schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}, regexp.MustCompile(`RuntimeClass "([^"]+)" not found`)},
}

// lacks returns the object for want of which a pod was refused, if that was why.
func lacks(r *evidence.Refusal) (object.Key, bool) {
	for _, lookup := range lookups {
		if match := lookup.pattern.FindStringSubmatch(r.Message); match != nil {
			key := object.Key{GroupKind: lookup.kind, Name: match[1]}
			if !object.ClusterScoped(key.GroupKind) {
				key.Namespace = r.Object.GetNamespace()
			}
			return key, true
		}
	}
	return object.Key{}, false
}
