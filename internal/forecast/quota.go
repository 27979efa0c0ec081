package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/changeover-project/changeover/internal/object"
)

const gapQuotas = "quotas with scopes are not evaluated"

// ranges returns what the namespace's LimitRanges say of containers, or of pods.
func (c *Cluster) ranges(namespace string, of corev1.LimitType) []corev1.LimitRangeItem {
	var items []corev1.LimitRangeItem
	for _, u := range c.gatesNow().limits[namespace] {
		if object.KindOf(u) == object.LimitRange {
			items = append(items, object.As[corev1.LimitRange](u).Spec.Limits...)
		}
	}
	return slices.DeleteFunc(items, func(item corev1.LimitRangeItem) bool { return item.Type != of })
}

// defaultResources fills in requests from limits, and then both from the namespace's LimitRanges.
func (c *Cluster) defaultResources(pod *corev1.Pod) {
	fill := func(own corev1.ResourceList, fallbacks ...corev1.ResourceList) corev1.ResourceList {
		filled := corev1.ResourceList{}
		for _, list := range slices.Backward(append([]corev1.ResourceList{own}, fallbacks...)) {
			maps.Copy(filled, list)
		}
		return filled
	}
	for _, container := range containersOf(&pod.Spec) {
		r := &container.Resources
		r.Requests = fill(r.Requests, r.Limits)
		for _, item := range c.ranges(pod.Namespace, corev1.LimitTypeContainer) {
			r.Limits = fill(r.Limits, item.Default, item.Max)
			r.Requests = fill(r.Requests, item.DefaultRequest, item.Default, item.Max, item.Min)
		}
	}
}

func (c *Cluster) outOfRange(pod *corev1.Pod) string {
	for _, of := range []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod} {
		for _, item := range c.ranges(pod.Namespace, of) {
			for _, r := range requirements(pod, of) {
				if ok, names := quota.LessThanOrEqual(r.Limits, item.Max); !ok {
					name := slices.Min(names)
					return fmt.Sprintf("maximum %s usage per %s is %s, but limit is %s", name, of, new(item.Max[name]), new(r.Limits[name]))
				}
				if ok, names := quota.LessThanOrEqual(item.Min, r.Requests); !ok {
					name := slices.Min(names)
					return fmt.Sprintf("minimum %s usage per %s is %s, but request is %s", name, of, new(item.Min[name]), new(r.Requests[name]))
				}
			}
		}
	}
	return ""
}

// requirements returns those of each container, or those of the whole pod.
func requirements(pod *corev1.Pod, of corev1.LimitType) (all []corev1.ResourceRequirements) {
	if options := (resourcehelper.PodResourcesOptions{}); of == corev1.LimitTypePod {
		return []corev1.ResourceRequirements{{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}}
	}
	for _, container := range containersOf(&pod.Spec) {
		all = append(all, container.Resources)
	}
	return all
}

// quotas returns the namespace's, but for those with scopes.
func (c *Cluster) quotas(namespace string) []*corev1.ResourceQuota {
	var all []*corev1.ResourceQuota
	for _, u := range c.gatesNow().limits[namespace] {
		switch q := object.As[corev1.ResourceQuota](u); {
		case object.KindOf(u) != object.ResourceQuota:
		case len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil:
			c.Gaps.Add(gapQuotas, object.Ref(u).String())
		default:
			all = append(all, q)
		}
	}
	return all
}

// overCount says which quota has no room for one more object like u. It counts only those that are known of.
func (c *Cluster) overCount(u *unstructured.Unstructured) string {
	for _, q := range c.quotas(u.GetNamespace()) {
		counted := c.resourceOf(u).GroupResource()
		// The core group's kinds also go by their plain names.
		for _, name := range []corev1.ResourceName{corev1.ResourceName("count/" + counted.String()), corev1.ResourceName(counted.String())} {
			limit, limited := q.Spec.Hard[name]
			if !limited {
				continue
			}
			if used := int64(len(c.objects.List(object.KindOf(u), u.GetNamespace()))); used >= limit.Value() {
				return fmt.Sprintf("exceeded quota: %s, needed: %s=%d, limited: %[2]s=%[4]s", q.Name, name, used+1, &limit)
			}
		}
	}
	return ""
}

// overQuota says which quota has no room for a workload's pods. It counts only the pods that are known of.
func (c *Cluster) overQuota(workload, old *unstructured.Unstructured) string {
	for _, q := range c.quotas(workload.GetNamespace()) {
		if unstated := unstated(c.podOf(workload), q.Spec.Hard); unstated != "" {
			return fmt.Sprintf("failed quota: %s: must specify %s", q.Name, unstated)
		}
		others := c.usageBesides(workload)
		needs := []corev1.ResourceList{quota.Add(others, c.usage(workload, object.Replicas(workload)))}
		// No old pod goes until a new one is up.
		if old != nil && object.Surges(workload) {
			staying := min(object.Replicas(old), object.Replicas(workload))
			needs = append(needs, quota.Add(quota.Add(others, c.usage(old, staying)), c.usage(workload, min(staying, 1))))
		}
		for _, need := range needs {
			if ok, names := quota.LessThanOrEqual(need, q.Spec.Hard); !ok {
				name := slices.Min(names)
				return fmt.Sprintf("exceeded quota: %s, needed: %s=%s, limited: %[2]s=%[4]s", q.Name, name, new(need[name]), new(q.Spec.Hard[name]))
			}
		}
	}
	return ""
}

// usageBesides adds up the other pods in a workload's namespace. One that is about to shrink counts as shrunk.
func (c *Cluster) usageBesides(workload *unstructured.Unstructured) corev1.ResourceList {
	total := corev1.ResourceList{}
	for key, running := range c.running {
		if key.Namespace != workload.GetNamespace() || key == object.KeyOf(workload) {
			continue
		}
		now, next := c.usage(running, object.Replicas(running)), c.usage(c.objects[key], object.Replicas(c.objects[key]))
		total = quota.Add(total, quota.Subtract(quota.Add(now, next), quota.Max(now, next)))
	}
	return total
}

// usage is what so many of a workload's pods count for in a quota.
func (c *Cluster) usage(workload *unstructured.Unstructured, pods int64) corev1.ResourceList {
	pod := c.podOf(workload)
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		usage[name], usage["requests."+name] = amount, amount
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		usage["limits."+name] = amount
	}
	for name, amount := range usage {
		amount = amount.DeepCopy()
		amount.Mul(pods)
		usage[name] = amount
	}
	return usage
}

// unstated names what a quota on CPU or memory obliges each container to state, and one does not.
func unstated(pod *corev1.Pod, hard corev1.ResourceList) string {
	for _, name := range slices.Sorted(maps.Keys(hard)) {
		plain, isLimit := strings.CutPrefix(string(name), "limits.")
		counted := corev1.ResourceName(strings.TrimPrefix(plain, "requests."))
		if counted != corev1.ResourceCPU && counted != corev1.ResourceMemory || pod.Spec.Resources != nil {
			continue
		}
		for _, container := range containersOf(&pod.Spec) {
			stated := container.Resources.Requests
			if isLimit {
				stated = container.Resources.Limits
			}
			if _, ok := stated[counted]; !ok {
				return fmt.Sprintf("%s for: %s", name, container.Name)
			}
		}
	}
	return ""
}
