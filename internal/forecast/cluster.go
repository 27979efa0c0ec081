// Package forecast works out what a cluster would do on a leg, without one. It does no I/O.
//
// It runs Kubernetes' own code where that is a library: schemas, pruning, defaulting, CEL, admission
// policies and Pod Security. The result is the same record that a rehearsal makes, for the same rules.
package forecast

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/schema"
)

// Options describe the Kubernetes that is forecast.
type Options struct {
	// Minor is its minor version.
	Minor   int
	Schemas *schema.Cache
	// Assumed are the Services that answer though no workload is seen behind them.
	Assumed []object.Key
	// Gaps is told what cannot be forecast.
	Gaps *finding.Gaps
	// Trials are a real server's answers about manifests. They overrule the forecast, except
	// about what the release itself brings, which a dry run cannot see.
	Trials map[*release.Object]*evidence.Trial
}

// Cluster is the model of one. It is not safe for concurrent use.
type Cluster struct {
	Options
	// live is true when it started as a picture of a real one.
	live bool
	// objects are as stored, and applied holds the manifest that each was last made from.
	objects, applied object.Set
	// running holds the manifest of each workload whose pods are up, which may be an earlier one.
	running     object.Set
	definitions map[apischema.GroupKind]*unstructured.Unstructured
	// gates is nil when it has to be made anew.
	gates   *gates
	samples []*sample
	// accepted holds the users' objects that a cluster has taken. Clones share it.
	accepted map[object.Key]bool
	made     int
}

// New returns a cluster that holds the presumed objects and nothing else.
func New(opts Options, presumed object.Set) *Cluster {
	c := &Cluster{
		Options: opts, objects: object.Set{}, applied: object.Set{}, running: object.Set{},
		definitions: map[apischema.GroupKind]*unstructured.Unstructured{}, accepted: map[object.Key]bool{},
	}
	for key, u := range presumed {
		c.put(u, u)
		if object.Workload(key.GroupKind) {
			c.running.Add(u)
		}
	}
	return c
}

// Clone returns a cluster that goes its own way from here. It has none of the users' objects.
func (c *Cluster) Clone() *Cluster {
	clone := *c
	clone.objects, clone.applied, clone.running = maps.Clone(c.objects), maps.Clone(c.applied), maps.Clone(c.running)
	clone.definitions, clone.samples, clone.gates = maps.Clone(c.definitions), nil, nil
	return &clone
}

// Play makes a move, and uses what it leaves as a rehearsal does.
func (c *Cluster) Play(leg itinerary.Leg) evidence.Record {
	m := c.begin(leg)
	for _, stage := range plan.Plain(leg.From, leg.To) {
		for _, step := range slices.Concat(stage.Lanes...) {
			m.step(step, stage.Level)
		}
		if stage.Barrier {
			m.settle(stage.Level)
		}
	}
	for _, s := range c.samples {
		m.record.Add(c.probe(s))
		if s.held != nil {
			c.objects.Add(s.held)
		}
	}
	c.samples = slices.DeleteFunc(c.samples, func(s *sample) bool { return s.held == nil })
	m.create(leg.Restore, evidence.Restore)
	m.create(leg.Creates(m.record), evidence.Create)
	return m.end()
}

// move is one leg under way.
type move struct {
	*Cluster
	itinerary.Leg
	record evidence.Record
	// rolling are the workloads whose new pods have not been admitted yet.
	rolling []*release.Object
}

func (c *Cluster) begin(leg itinerary.Leg) *move {
	return &move{Cluster: c, Leg: leg, record: evidence.Record{
		Before: maps.Clone(c.objects), Simulated: true, Live: c.Trials != nil, KubeMinor: c.Minor, Assumed: c.Assumed,
	}}
}

func (m *move) end() evidence.Record {
	m.noteNameClashes()
	m.restart()
	m.record.After = maps.Clone(m.objects)
	return m.record
}

func (m *move) step(step plan.Step, level string) {
	for _, o := range step.Objects {
		act, answer := evidence.Apply, (*evidence.Answer)(nil)
		if step.Verb == plan.Delete {
			act, answer = evidence.Prune, m.delete(o.Key())
		} else {
			if step.Verb == plan.Replace {
				m.remove(o.Key())
			}
			answer = m.apply(o)
		}
		m.refuse(act, o, answer, level)
	}
	m.roll()
}

func (m *move) refuse(act evidence.Act, o *release.Object, answer *evidence.Answer, level string) {
	if answer != nil {
		m.record.Refusals = append(m.record.Refusals, &evidence.Refusal{Act: act, Object: o, Answer: *answer, Level: level})
	}
}

// put stores u, which manifest was made into, with what the server adds that rules look at.
func (c *Cluster) put(u, manifest *unstructured.Unstructured) {
	key := object.KeyOf(u)
	stored, was := object.ShallowCopy(u), c.objects[key]
	switch {
	case was != nil:
		stored.SetUID(was.GetUID())
		stored.SetGeneration(was.GetGeneration())
		if !sameSpec(was, u) {
			stored.SetGeneration(was.GetGeneration() + 1)
		}
	case u.GetUID() == "":
		c.made++
		stored.SetUID(types.UID(fmt.Sprint("forecast-", c.made)))
	}
	switch key.GroupKind {
	case object.PVC:
		if u.GetResourceVersion() == "" {
			stored.Object["status"] = map[string]any{"phase": "Bound"}
		}
	case object.CRD:
		stored.Object["status"] = map[string]any{"storedVersions": storedVersions(was, u)}
		c.definitions[object.Defines(u)] = stored
	}
	c.objects[key], c.applied[key] = stored, manifest
	if affectsGates(key.GroupKind) {
		c.gates = nil
	}
}

func (m *move) delete(key object.Key) *evidence.Answer {
	was := m.objects[key]
	if was == nil {
		return nil
	}
	answer := m.admit(nil, was)
	if answer == nil {
		m.remove(key)
	}
	return answer
}

// remove deletes an object, and what it holds.
func (c *Cluster) remove(key object.Key) {
	was := c.objects[key]
	if was == nil {
		return
	}
	gone := []*unstructured.Unstructured{was}
	switch key.GroupKind {
	case object.CRD:
		gone = append(gone, c.objects.List(object.Defines(was), "")...)
		delete(c.definitions, object.Defines(was))
	case object.Namespace:
		gone = append(gone, c.objects.Where(func(inner object.Key) bool { return inner.Namespace == key.Name })...)
	}
	for _, u := range gone {
		key := object.KeyOf(u)
		delete(c.objects, key)
		delete(c.applied, key)
		delete(c.running, key)
		if affectsGates(key.GroupKind) {
			c.gates = nil
		}
	}
}
