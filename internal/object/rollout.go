package object

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Replicas returns how many pods a workload keeps. A DaemonSet or a Job has at least one.
func Replicas(workload *unstructured.Unstructured) int64 {
	if n, found, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas"); found {
		return n
	}
	return 1
}

// Overlaps reports whether old and new pods of a Deployment run at once. Even with no surge they do,
// since a rolling update does not wait for a pod that is ending.
func Overlaps(workload *unstructured.Unstructured) bool {
	return KindOf(workload) == Deployment && Replicas(workload) > 0 && Text(workload, "spec", "strategy", "type") != "Recreate"
}

// Surges reports whether a Deployment needs a new pod up before it lets an old one go.
func Surges(workload *unstructured.Unstructured) bool {
	if !Overlaps(workload) {
		return false
	}
	rolling := ptr.Deref(As[appsv1.Deployment](workload).Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	quarter := new(intstr.FromString("25%"))
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxUnavailable, quarter), int(Replicas(workload)), false)
	surge, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(rolling.MaxSurge, quarter), int(Replicas(workload)), true)
	return unavailable == 0 && surge > 0
}

// Presumptions returns the objects that admission looks up for a pod. One that every cluster has, or that
// the pod does not name, has no name.
func Presumptions(pod *corev1.Pod) (account, priorityClass, runtimeClass Key) {
	if name := cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount); name != "default" {
		account = Key{ServiceAccount, pod.Namespace, name}
	}
	if name := pod.Spec.PriorityClassName; !strings.HasPrefix(name, "system-") {
		priorityClass = Key{GroupKind: PriorityClass, Name: name}
	}
	return account, priorityClass, Key{GroupKind: RuntimeClass, Name: ptr.Deref(pod.Spec.RuntimeClassName, "")}
}
