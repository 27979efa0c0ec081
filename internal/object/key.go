// Package object gives identity and typed views to Kubernetes objects of any kind.
// It does no I/O, and serves manifests and live objects alike.
package object

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/finding"
)

// Key is an object's identity. It has no version: that is only a way to look at the object.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// KeyOf returns the identity of u.
func KeyOf(u *unstructured.Unstructured) Key {
	return Key{GroupKind: KindOf(u), Namespace: u.GetNamespace(), Name: u.GetName()}
}

// KindOf returns the group and kind of u.
func KindOf(u *unstructured.Unstructured) schema.GroupKind {
	return u.GroupVersionKind().GroupKind()
}

// Ref names u as a finding does.
func Ref(u *unstructured.Unstructured) finding.Object {
	return finding.Object{APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName()}
}

// Stub returns an object that has an identity and nothing else.
func Stub(key Key, version string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(key.WithVersion(version))
	u.SetNamespace(key.Namespace)
	u.SetName(key.Name)
	return u
}

func (k Key) String() string {
	return finding.Object{Kind: k.Kind, Namespace: k.Namespace, Name: k.Name}.String()
}

// Compare orders keys by kind, then namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Group, other.Group),
		cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name),
	)
}

// As reads u as the API type T. A manifest that does not fit T gives as much as was read before
// the misfit: it is for the server to refuse that manifest, in its own words.
func As[T any](u *unstructured.Unstructured) *T {
	return convert[T](u.Object)
}

func convert[T any](content map[string]any) *T {
	typed := new(T)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
	return typed
}

// Text returns the string at a field of u, or "".
func Text(u *unstructured.Unstructured, fields ...string) string {
	s, _, _ := unstructured.NestedString(u.Object, fields...)
	return s
}

// Has reports whether u sets a field to something other than null.
func Has(u *unstructured.Unstructured, fields ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, fields...)
	return value != nil
}
