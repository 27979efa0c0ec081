package object

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// TemplateFields returns where a kind keeps its pod template: nowhere deeper for a Pod, which is its own.
func TemplateFields(kind schema.GroupKind) (fields []string, ok bool) {
	switch kind {
	case Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Job:
		return []string{"spec", "template"}, true
	case CronJob:
		return []string{"spec", "jobTemplate", "spec", "template"}, true
	case Pod:
		return nil, true
	}
	return nil, false
}

// Workload reports whether objects of kind run pods.
func Workload(kind schema.GroupKind) bool {
	_, ok := TemplateFields(kind)
	return ok
}

// KeepsPods reports whether a controller replaces the pods of such a workload when they go.
func KeepsPods(kind schema.GroupKind) bool {
	return Workload(kind) && kind != Job && kind != CronJob && kind != Pod
}

// Template returns the pod template of u, or nil if u is no workload.
func Template(u *unstructured.Unstructured) *corev1.PodTemplateSpec {
	fields, ok := TemplateFields(KindOf(u))
	if !ok {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, fields...)
	content, _ := value.(map[string]any)
	return convert[corev1.PodTemplateSpec](content)
}

// PodOf returns a pod like those that the controller of a workload makes.
func PodOf(workload *unstructured.Unstructured) *corev1.Pod {
	template := Template(workload)
	pod := &corev1.Pod{Spec: template.Spec}
	pod.APIVersion, pod.Kind = "v1", Pod.Kind
	pod.Namespace, pod.GenerateName = workload.GetNamespace(), workload.GetName()+"-"
	pod.Labels, pod.Annotations = template.Labels, template.Annotations
	maker := cmp.Or(map[schema.GroupKind]schema.GroupKind{Deployment: ReplicaSet, CronJob: Job}[KindOf(workload)], KindOf(workload))
	if maker != Pod {
		pod.OwnerReferences = ControlledBy(maker, workload)
	}
	if KindOf(workload) != StatefulSet {
		return pod
	}
	for _, claim := range As[appsv1.StatefulSet](workload).Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + workload.GetName() + "-0"},
		}})
	}
	return pod
}

// ControlledBy returns the owner references of something that a controller of this kind would make for
// workload. Policies tell such objects from bare ones by them.
func ControlledBy(kind schema.GroupKind, workload *unstructured.Unstructured) []metav1.OwnerReference {
	owner := &metav1.ObjectMeta{Name: workload.GetName(), UID: cmp.Or(workload.GetUID(), "not-yet-made")}
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind.WithVersion("v1"))}
}

// Ready reports whether pod takes traffic.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Finished reports whether pod is in a terminal phase.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Need is a ConfigMap or Secret without which a pod does not start.
type Need struct {
	Key
	// Entry is the one key that is needed, if not just the object.
	Entry string
}

// Needs lists what the pods of a workload cannot start without. Optional references are left out.
func Needs(workload *unstructured.Unstructured) []Need {
	template := Template(workload)
	if template == nil {
		return nil
	}
	n := needs{namespace: workload.GetNamespace()}
	for _, volume := range template.Spec.Volumes {
		n.volume(volume.VolumeSource)
	}
	for _, container := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
		n.environment(container)
	}
	return n.list
}

type needs struct {
	namespace string
	list      []Need
}

func (n *needs) add(kind schema.GroupKind, name string, optional *bool, entries ...corev1.KeyToPath) {
	if ptr.Deref(optional, false) || name == "" {
		return
	}
	if len(entries) == 0 {
		entries = []corev1.KeyToPath{{}}
	}
	for _, entry := range entries {
		if need := (Need{Key{kind, n.namespace, name}, entry.Key}); !slices.Contains(n.list, need) {
			n.list = append(n.list, need)
		}
	}
}

func (n *needs) volume(v corev1.VolumeSource) {
	if s := v.ConfigMap; s != nil {
		n.add(ConfigMap, s.Name, s.Optional, s.Items...)
	}
	if s := v.Secret; s != nil {
		n.add(Secret, s.SecretName, s.Optional, s.Items...)
	}
	for _, source := range ptr.Deref(v.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if s := source.ConfigMap; s != nil {
			n.add(ConfigMap, s.Name, s.Optional, s.Items...)
		}
		if s := source.Secret; s != nil {
			n.add(Secret, s.Name, s.Optional, s.Items...)
		}
	}
}

func (n *needs) environment(c corev1.Container) {
	for _, from := range c.EnvFrom {
		if s := from.ConfigMapRef; s != nil {
			n.add(ConfigMap, s.Name, s.Optional)
		}
		if s := from.SecretRef; s != nil {
			n.add(Secret, s.Name, s.Optional)
		}
	}
	for _, env := range c.Env {
		from := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{})
		if s := from.ConfigMapKeyRef; s != nil {
			n.add(ConfigMap, s.Name, s.Optional, corev1.KeyToPath{Key: s.Key})
		}
		if s := from.SecretKeyRef; s != nil {
			n.add(Secret, s.Name, s.Optional, corev1.KeyToPath{Key: s.Key})
		}
	}
}

// MetBy reports whether source, which may be nil, is enough for the need.
func (n Need) MetBy(source *unstructured.Unstructured) bool {
	if source == nil {
		return false
	}
	return n.Entry == "" || slices.ContainsFunc([]string{"data", "binaryData", "stringData"}, func(field string) bool {
		_, found, _ := unstructured.NestedFieldNoCopy(source.Object, field, n.Entry)
		return found
	})
}

func (n Need) String() string {
	if n.Entry == "" {
		return n.Key.String()
	}
	return "key " + n.Entry + " of " + n.Key.String()
}
