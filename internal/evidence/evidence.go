// Package evidence is the model of what a cluster did: objects, writes, refusals and stalls, and one
// timeline of them. Collectors fill it in and rules judge it; it does neither.
package evidence

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Record is the evidence of one move between releases.
type Record struct {
	// Before and After hold what the releases define or refer to, and the users' objects.
	Before, After object.Set
	Writes        []Write
	Refusals      []*Refusal
	Stalls        []Stall
	Comparisons   []Comparison
	// Failure is set when the user's own deployer failed, or left part of the release unapplied.
	Failure *Failure
	// Simulated is true when no real program ran in any pod, or behind any webhook.
	Simulated bool
	// Live is true when Before is a cluster in use, so that what it lacks is really missing.
	Live bool
	// KubeMinor is the server's minor version: 34 for Kubernetes 1.34.
	KubeMinor int
	// Mismatches are ReplicaSets that were not stored with their Deployment's template.
	Mismatches []Mismatch
	// Alike counts the objects that a user's object stands for, itself included, where that is more than one.
	Alike map[object.Key]int
	// Locks holds the Lease that each Deployment of a live cluster leads by.
	Locks map[object.Key]object.Key
	// Assumed holds the Services whose backends were taken to be up, since no release brings one.
	Assumed []object.Key
}

// Add appends the writes, refusals, stalls and comparisons of other.
func (r *Record) Add(other Record) {
	r.Writes = append(r.Writes, other.Writes...)
	r.Refusals = append(r.Refusals, other.Refusals...)
	r.Stalls = append(r.Stalls, other.Stalls...)
	r.Comparisons = append(r.Comparisons, other.Comparisons...)
}

// Write is a manifest that the server accepted.
type Write struct {
	Object *release.Object
	// Stored is what the server made of it.
	Stored *unstructured.Unstructured
	// Fresh is what the server would store if the object were new. It is asked for only where a
	// field that left the manifest is still in Stored.
	Fresh *unstructured.Unstructured
}

// Stall is an object that never became healthy, or never went, though no request was refused.
type Stall struct {
	Object  *release.Object
	Message string
	// Level is the level that it held up, if the release has levels.
	Level string
}

// Comparison is a user's object before a move, and after the move and one write to it.
type Comparison struct {
	Object    *release.Object
	Held, Now *unstructured.Unstructured
}

// Mismatch is how a Deployment's template differs from that of a ReplicaSet made from it.
type Mismatch struct {
	Object *release.Object
	// Dropped is what only the Deployment has, or has otherwise; Added is what only the ReplicaSet has.
	Dropped, Added []object.Difference
}

// Failure is a deployer that did not do its job.
type Failure struct {
	// Status says how it ended. It is empty if it claimed success.
	Status string
	// Output is the end of what it printed.
	Output string
	// Unapplied are the manifests that the cluster does not match.
	Unapplied []*release.Object
}
