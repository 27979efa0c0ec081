package forecast

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
)

// frozen is a field that the server does not let an update change. Each is tested against the real server.
type frozen struct {
	field string
	// changed is given the whole manifests and the field's values. Nil means that the values differ.
	changed func(was, now *unstructured.Unstructured, a, b any) bool
	// fallback is the value that an absent field has.
	fallback any
}

// frozenFields lists them by kind. The names of built-in kinds do not clash.
var frozenFields = map[string][]frozen{
	"Deployment": {{field: "spec.selector", changed: selectorChanged}},
	"ReplicaSet": {{field: "spec.selector", changed: selectorChanged}},
	"DaemonSet":  {{field: "spec.selector", changed: selectorChanged}},
	"StatefulSet": {
		{field: "spec.selector", changed: selectorChanged}, {field: "spec.serviceName"},
		{field: "spec.podManagementPolicy", fallback: "OrderedReady"},
		{field: "spec.volumeClaimTemplates", changed: claimTemplatesChanged},
	},
	"Job": {
		{field: "spec.template", changed: jobTemplateChanged},
		{field: "spec.completionMode", fallback: "NonIndexed"},
		{field: "spec.completions", changed: completionsChanged},
		{field: "spec.backoffLimitPerIndex", changed: func(was, now *unstructured.Unstructured, _, _ any) bool {
			return !ptr.Equal(object.As[batchv1.Job](was).Spec.BackoffLimitPerIndex, object.As[batchv1.Job](now).Spec.BackoffLimitPerIndex)
		}},
		{field: "spec.podFailurePolicy"},
	},
	"Pod": {{field: "spec", changed: podChanged}},
	"Service": {
		{field: "spec.clusterIP", changed: when(func(was, now *unstructured.Unstructured) bool {
			// In an object from a cluster, an address is most likely one that it was given, and has kept.
			address := object.Text(now, "spec", "clusterIP")
			asked := address == corev1.ClusterIPNone || address != "" && (!object.Has(now, "spec", "clusterIPs") || object.Has(was, "spec", "clusterIP"))
			return asked && object.Text(was, "spec", "type") != "ExternalName"
		})},
		{field: "spec.loadBalancerClass", changed: when(func(was, now *unstructured.Unstructured) bool {
			return object.Text(was, "spec", "type") == "LoadBalancer" && object.Text(now, "spec", "type") == "LoadBalancer"
		})},
	},
	"ConfigMap": {{field: "immutable", changed: when(sealed)}, {field: "data", changed: when(sealed)}, {field: "binaryData", changed: when(sealed)}},
	"Secret":    {{field: "immutable", changed: when(sealed)}, {field: "data", changed: when(sealed)}, {field: "type", fallback: "Opaque"}},
	"PersistentVolumeClaim": {
		{field: "spec.accessModes"}, {field: "spec.selector", changed: selectorChanged},
		{field: "spec.volumeMode", fallback: "Filesystem"},
		// Where it is absent the cluster fills it in, with a value that is not known here.
		{field: "spec.storageClassName", changed: func(_, _ *unstructured.Unstructured, a, b any) bool { return a != nil && b != nil && a != b }},
		{field: "spec.resources.requests.storage", changed: claimShrinks},
	},
	"ResourceQuota": {{field: "spec.scopes", changed: func(was, now *unstructured.Unstructured, _, _ any) bool {
		return !sets.New(object.As[corev1.ResourceQuota](was).Spec.Scopes...).Equal(sets.New(object.As[corev1.ResourceQuota](now).Spec.Scopes...))
	}}},
	"RoleBinding":        {{field: "roleRef.kind"}, {field: "roleRef.name"}},
	"ClusterRoleBinding": {{field: "roleRef.name"}},
	"StorageClass": {
		{field: "provisioner"}, {field: "parameters"},
		{field: "reclaimPolicy", fallback: "Delete"}, {field: "volumeBindingMode", fallback: "Immediate"},
	},
	"CSIDriver":                {{field: "spec.attachRequired", fallback: true}, {field: "spec.volumeLifecycleModes", fallback: []any{"Persistent"}}},
	"PriorityClass":            {{field: "value"}, {field: "preemptionPolicy", fallback: "PreemptLowerPriority"}},
	"IngressClass":             {{field: "spec.controller"}},
	"RuntimeClass":             {{field: "handler"}},
	"CustomResourceDefinition": {{field: "spec.scope"}, {field: "spec.names.kind"}},
}

func checkImmutable(previous, manifest *unstructured.Unstructured) *evidence.Answer {
	was, now := object.Intent(previous, true), object.Intent(manifest, true)
	var faults field.ErrorList
	for _, f := range frozenFields[now.GetKind()] {
		a, b, changed := f.valueIn(was), f.valueIn(now), f.changed
		if changed == nil {
			changed = when(func(_, _ *unstructured.Unstructured) bool { return true })
		}
		if changed(was, now, a, b) {
			faults = append(faults, field.Forbidden(field.NewPath(f.field), "field is immutable"))
		}
	}
	return evidence.Invalidity(now, faults)
}

func (f frozen) valueIn(u *unstructured.Unstructured) any {
	switch value := object.ParsePath(f.field).In(u.Object); v := value.(type) {
	case bool:
		return v
	case map[string]any:
		if len(v) > 0 {
			return v
		}
	default:
		if !object.Empty(v) {
			return v
		}
	}
	return f.fallback
}

func when(applies func(was, now *unstructured.Unstructured) bool) func(was, now *unstructured.Unstructured, a, b any) bool {
	return func(was, now *unstructured.Unstructured, a, b any) bool {
		return applies(was, now) && !reflect.DeepEqual(a, b)
	}
}

func sealed(was, _ *unstructured.Unstructured) bool { return was.Object["immutable"] == true }

func selectorChanged(was, now *unstructured.Unstructured, _, _ any) bool {
	return !equality.Semantic.DeepEqual(selectorOf(was), selectorOf(now))
}

func completionsChanged(was, now *unstructured.Unstructured, _, _ any) bool {
	a, b := object.As[batchv1.Job](was).Spec, object.As[batchv1.Job](now).Spec
	for _, spec := range []*batchv1.JobSpec{&a, &b} {
		if spec.Completions == nil && spec.Parallelism == nil {
			spec.Completions = new(int32(1))
		}
	}
	// An indexed Job may change it together with its parallelism.
	elastic := ptr.Deref(a.CompletionMode, "") == batchv1.IndexedCompletion && ptr.Deref(b.Completions, 0) == ptr.Deref(b.Parallelism, 1)
	return !ptr.Equal(a.Completions, b.Completions) && !elastic
}

func claimShrinks(was, now *unstructured.Unstructured, _, _ any) bool {
	size := func(u *unstructured.Unstructured) int64 {
		return object.As[corev1.PersistentVolumeClaim](u).Spec.Resources.Requests.Storage().Value()
	}
	return size(now) < size(was)
}

func claimTemplatesChanged(was, now *unstructured.Unstructured, _, _ any) bool {
	return !slices.EqualFunc(object.As[appsv1.StatefulSet](was).Spec.VolumeClaimTemplates, object.As[appsv1.StatefulSet](now).Spec.VolumeClaimTemplates,
		func(a, b corev1.PersistentVolumeClaim) bool {
			a.Spec.VolumeMode = new(ptr.Deref(a.Spec.VolumeMode, corev1.PersistentVolumeFilesystem))
			b.Spec.VolumeMode = new(ptr.Deref(b.Spec.VolumeMode, corev1.PersistentVolumeFilesystem))
			return equality.Semantic.DeepEqual(a.ObjectMeta, b.ObjectMeta) && equality.Semantic.DeepEqual(a.Spec, b.Spec)
		})
}

func jobTemplateChanged(was, now *unstructured.Unstructured, _, _ any) bool {
	return templatesDiffer(was, now, func(t *corev1.PodTemplateSpec) {
		// The server adds these, which a Job that was read from a cluster has.
		for _, label := range []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"} {
			delete(t.Labels, label)
		}
		// Where a Job's pods go can be changed for as long as it has been suspended from the start.
		if object.Fields("spec", "suspend").In(was.Object) == true {
			t.Labels, t.Annotations = nil, nil
			t.Spec.NodeSelector, t.Spec.Tolerations, t.Spec.Affinity, t.Spec.SchedulingGates = nil, nil, nil, nil
		}
	})
}

func podChanged(was, now *unstructured.Unstructured, _, _ any) bool {
	// Admission and the scheduler add too much to a pod for its manifest to be compared with it.
	if object.Has(was, "spec", "nodeName") != object.Has(now, "spec", "nodeName") {
		return false
	}
	return templatesDiffer(was, now, func(t *corev1.PodTemplateSpec) {
		*t = corev1.PodTemplateSpec{Spec: t.Spec}
		t.Spec.Tolerations, t.Spec.ActiveDeadlineSeconds = nil, nil
		for _, c := range containersOf(&t.Spec) {
			c.Image, c.ImagePullPolicy = "", ""
		}
	})
}

// templatesDiffer compares two pod templates with their defaults, and without the parts that may change.
func templatesDiffer(was, now *unstructured.Unstructured, dropMutable func(*corev1.PodTemplateSpec)) bool {
	a, b := object.Template(was), object.Template(now)
	for _, t := range []*corev1.PodTemplateSpec{a, b} {
		defaultPod(&t.Spec)
		dropMutable(t)
	}
	return !equality.Semantic.DeepEqual(a, b)
}
