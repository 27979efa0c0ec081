package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Set is objects by identity: the manifests of a release, or a cluster at one moment.
type Set map[Key]*unstructured.Unstructured

// Add puts objects in the set, in place of any with the same identity.
func (s Set) Add(objects ...*unstructured.Unstructured) {
	for _, u := range objects {
		s[KeyOf(u)] = u
	}
}

// List returns the objects of a kind, sorted. An empty namespace means all.
func (s Set) List(kind schema.GroupKind, namespace string) []*unstructured.Unstructured {
	return s.Where(func(key Key) bool {
		return key.GroupKind == kind && (namespace == "" || key.Namespace == namespace)
	})
}

// Where returns the objects whose keys match, sorted.
func (s Set) Where(match func(Key) bool) []*unstructured.Unstructured {
	var keys []Key
	for key := range s {
		if match(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, Key.Compare)
	objects := make([]*unstructured.Unstructured, len(keys))
	for i, key := range keys {
		objects[i] = s[key]
	}
	return objects
}

// Webhooks lists the calls that the objects in the set make the API server send.
func (s Set) Webhooks() []Webhook {
	var hooks []Webhook
	for _, u := range s.Where(func(key Key) bool { return key.GroupKind == CRD || Gatekeeper(key.GroupKind) }) {
		hooks = append(hooks, Webhooks(u)...)
	}
	return hooks
}

// Definitions returns the CRDs in the set by the kind that each defines.
func (s Set) Definitions() map[schema.GroupKind]*unstructured.Unstructured {
	crds := map[schema.GroupKind]*unstructured.Unstructured{}
	for _, crd := range s.List(CRD, "") {
		crds[Defines(crd)] = crd
	}
	return crds
}

// Defines returns the kind that a CRD defines.
func Defines(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: Text(crd, "spec", "group"), Kind: Text(crd, "spec", "names", "kind")}
}

// ParamKind returns the kind that an admission policy takes its parameters from, if it has one.
func ParamKind(policy *unstructured.Unstructured) (schema.GroupVersionKind, bool) {
	kind := schema.FromAPIVersionAndKind(Text(policy, "spec", "paramKind", "apiVersion"), Text(policy, "spec", "paramKind", "kind"))
	return kind, kind.Kind != ""
}
