// Package release reads a set of manifests, from wherever it is, into one model.
// Nothing downstream asks where a release came from.
package release

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

// Release is the objects that one version of a product ships. Users' own objects are read into one too.
type Release struct {
	// Path is where it was read from, as the user gave it.
	Path string
	// Reusable is true when another program can read Path as manifests: it is no stream or archive.
	Reusable bool
	// Version is the one that was given or declared, or else the start of the content's digest.
	Version string
	// Name is what messages call the release: its version if it has a real one, or else its path.
	Name string
	// Payload is true for an OpenShift payload, which is applied by rules of its own.
	Payload bool
	// Objects are in the order of their files.
	Objects []*Object
	// Removals are the objects that a payload asks to have deleted.
	Removals []*Object
	// Skipped lists what was read and left out.
	Skipped finding.Gaps

	byKey map[object.Key]*Object
}

// Object is one manifest. It is shared, so copy it before changing it.
type Object struct {
	*unstructured.Unstructured
	Source Source
	// Position is its place among the release's objects and removals.
	Position int
	// Level and Component come from the file's name or an annotation. Both may be empty.
	Level, Component string
	// Hook is nil unless this is a hook of Helm's or Argo CD's.
	Hook *Hook
	// CreateOnly objects are made when missing and never updated.
	CreateOnly bool
	// Keep is true when the object asks deployers never to prune it.
	Keep bool
	// Forced is true when it asks them to make it anew where it cannot be updated.
	Forced bool
}

// Key returns the object's identity, which is final once Resolve has run.
func (o *Object) Key() object.Key { return object.KeyOf(o.Unstructured) }

// Ref names the object as a finding does.
func (o *Object) Ref() finding.Object { return object.Ref(o.Unstructured) }

// Get returns the object with the key, or nil. Where a hook shares the key, it gives the other one.
func (r *Release) Get(key object.Key) *Object { return r.byKey[key] }

// Set returns the release's manifests by identity.
func (r *Release) Set() object.Set {
	set := make(object.Set, len(r.byKey))
	for key, o := range r.byKey {
		set[key] = o.Unstructured
	}
	return set
}

// Error is a fault in the user's input.
type Error struct {
	File string
	// Line is 0 when the fault is not at one place in the file.
	Line        int
	Cause, Next string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s; %s", e.File, e.Cause, e.Next)
	}
	return fmt.Sprintf("%s:%d: %s; %s", e.File, e.Line, e.Cause, e.Next)
}
