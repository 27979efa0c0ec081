package release

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/object"
)

// LiveObject returns an object of a cluster in the form of a manifest.
func LiveObject(u *unstructured.Unstructured) *Object {
	return &Object{Unstructured: u, Source: Source{File: "the cluster's " + object.Ref(u).String()}}
}

// Of returns a release of objects whose identities are settled and distinct.
func Of(name string, objects []*Object) *Release {
	r := &Release{Path: name, Version: name, Name: name, Objects: objects, byKey: make(map[object.Key]*Object, len(objects))}
	for _, o := range objects {
		r.byKey[o.Key()] = o
	}
	return r
}
