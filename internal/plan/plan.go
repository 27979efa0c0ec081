// Package plan decides in what order a cluster goes from one release to another. It does no I/O.
package plan

import (
	"cmp"
	"slices"

	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Plan is stages that run one after another.
type Plan []Stage

// Stage is lanes that run side by side.
type Stage struct {
	// Level is the release's name for the stage, if it has levels.
	Level string
	Lanes []Lane
	// Barrier is true when all that has been applied must be healthy before the next stage.
	// Only a barrier gives up on an object: until then, a later step may bring what it lacks.
	Barrier bool
}

// Lane is steps that run one after another.
type Lane []Step

// Step does one thing to several objects at once.
type Step struct {
	Verb    Verb
	Objects []*release.Object
	// Await are those of Objects that the next step needs healthy, or gone.
	Await []*release.Object
}

// Verb is what a step does.
type Verb int

const (
	// Apply creates or updates.
	Apply Verb = iota
	// Replace deletes what is there, and creates it anew.
	Replace
	// Delete deletes.
	Delete
)

// Plain returns what a plain deployer does to go from one release to another: it applies all of to in
// order, and deletes what left. It treats a rollback like any other move. from is nil for an install.
func Plain(from, to *release.Release) Plan {
	if to.Payload {
		return payload(from == nil, to)
	}
	var first, regular []*release.Object
	for _, o := range to.Objects {
		switch {
		case o.Hook != nil:
		case o.Level == "" && isFoundation(o):
			// Hooks and early levels need them too.
			first = append(first, o)
		default:
			regular = append(regular, o)
		}
	}
	order := orderOf(to)
	p := Plan{{Lanes: []Lane{order.lane(first)}}}
	p = append(p, hooks(to, func(h *release.Hook) bool { return h.Before })...)
	p = append(p, order.levels(regular)...)
	p = append(p, Stage{Lanes: []Lane{deletions(Pruned(from, to))}, Barrier: true})
	return append(p, hooks(to, func(h *release.Hook) bool { return h.After })...)
}

// Remove returns a plan that deletes the objects, dependents first.
func Remove(objects []*release.Object) Plan {
	return Plan{{Lanes: []Lane{deletions(objects)}, Barrier: true}}
}

// Leaving lists the objects of from, which may be nil, that to does not have.
// Hooks are not among them: Helm neither tracks nor prunes those.
func Leaving(from, to *release.Release) []*release.Object {
	if from == nil {
		return nil
	}
	return filter(from.Objects, func(o *release.Object) bool { return o.Hook == nil && to.Get(o.Key()) == nil })
}

// Pruned lists the objects that a plain deployer deletes on the way from one release to the other.
func Pruned(from, to *release.Release) []*release.Object {
	if to.Payload && from != nil {
		return to.Removals
	}
	return filter(Leaving(from, to), func(o *release.Object) bool { return !o.Keep })
}

// hooks returns a stage for each weight of the hooks that run at one time.
func hooks(r *release.Release, now func(*release.Hook) bool) Plan {
	objects := filter(r.Objects, func(o *release.Object) bool { return o.Hook != nil && now(o.Hook) })
	var p Plan
	for _, group := range groups(objects, func(o *release.Object) int { return o.Hook.Weight }, cmp.Compare) {
		var lane Lane
		for _, step := range orderOf(r).lane(group) {
			// Making these anew would delete what they hold.
			if !slices.ContainsFunc(step.Objects, func(o *release.Object) bool { return object.HoldsData(o.Key().GroupKind) }) {
				step.Verb = Replace
			}
			lane = append(lane, step)
		}
		p = append(p, Stage{Lanes: []Lane{lane}, Barrier: true})
	}
	return p
}

// Steps lists the plan's steps in an order that it allows.
func (p Plan) Steps() []Step {
	var steps []Step
	for _, stage := range p {
		steps = append(steps, slices.Concat(stage.Lanes...)...)
	}
	return steps
}

// Size counts the writes and deletions in the plan.
func (p Plan) Size() int {
	n := 0
	for _, step := range p.Steps() {
		n += len(step.Objects)
	}
	return n
}

func filter(objects []*release.Object, keep func(*release.Object) bool) []*release.Object {
	return slices.DeleteFunc(slices.Clone(objects), func(o *release.Object) bool { return !keep(o) })
}

// groups gathers the objects that share a key, in the order of the keys.
func groups[K comparable](objects []*release.Object, key func(*release.Object) K, compare func(a, b K) int) [][]*release.Object {
	var keys []K
	byKey := map[K][]*release.Object{}
	for _, o := range objects {
		k := key(o)
		if byKey[k] == nil {
			keys = append(keys, k)
		}
		byKey[k] = append(byKey[k], o)
	}
	slices.SortFunc(keys, compare)
	grouped := make([][]*release.Object, len(keys))
	for i, k := range keys {
		grouped[i] = byKey[k]
	}
	return grouped
}
