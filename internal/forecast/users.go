package forecast

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
)

// sample is a user's object that exists.
type sample struct {
	object *release.Object
	// held is nil once it has gone.
	held *unstructured.Unstructured
	// managedIn are the versions that its managed fields name.
	managedIn []string
	// refused holds the words of earlier refusals, which are no news when they come again.
	refused []string
}

func newSample(o *release.Object, held *unstructured.Unstructured) *sample {
	s := &sample{object: o, held: held}
	if !o.Source.Live() {
		s.managedIn = []string{o.GroupVersionKind().Version}
	}
	for _, entry := range o.GetManagedFields() {
		_, version, _ := strings.Cut(entry.APIVersion, "/")
		s.managedIn = append(s.managedIn, version)
	}
	return s
}

func (m *move) create(objects *release.Release, act evidence.Act) {
	if objects == nil {
		return
	}
	for _, step := range plan.Plain(nil, objects).Steps() {
		for _, o := range step.Objects {
			act := act
			if !m.accepted[o.Key()] {
				act = evidence.Create
			}
			m.refuse(act, o, m.createOne(o, act), "")
		}
	}
}

func (m *move) createOne(o *release.Object, act evidence.Act) (answer *evidence.Answer) {
	u, was := o.Unstructured, m.objects[o.Key()]
	if object.BuiltIn(o.Key().GroupKind) {
		u, answer = object.Intent(u, true), m.checkBuiltIn(u, nil, false)
	} else if u, answer = m.storeCustom(u, was); answer != nil && answer.Reason == evidence.UnknownField && act == evidence.Restore {
		answer = nil // In a cluster that had come this way, the object would be there without the field.
	}
	if answer = m.admitUnlessRefused(answer, u, was); answer != nil {
		return answer
	}
	if crd := m.definitionOf(u); crd != nil && object.Has(o.Unstructured, "status") {
		whole := object.Intent(o.Unstructured, false).DeepCopy()
		version := crd.Version(whole.GroupVersionKind().Version)
		unknown := version.Coerce(whole)
		if faults := version.InvalidStatus(whole); len(faults) > 0 {
			answer = &evidence.Answer{Reason: evidence.Invalid, Message: strings.Join(faults, "; ")}
		} else {
			u = throughStorage(whole, crd)
		}
		if len(unknown) > 0 && act == evidence.Create {
			answer = &evidence.Answer{Reason: evidence.UnknownField, Message: "." + strings.Join(unknown, ", .") + ": field not declared in schema"}
		}
	}
	m.put(u, o.Unstructured)
	m.keep(newSample(o, m.objects[o.Key()]))
	return answer
}

// keep adds a sample, in place of an earlier form of the same object.
func (c *Cluster) keep(s *sample) {
	key := s.object.Key()
	if c.accepted[key] {
		c.samples = slices.DeleteFunc(c.samples, func(other *sample) bool { return other.object.Key() == key })
	}
	c.samples, c.accepted[key] = append(c.samples, s), true
	if object.KeepsPods(key.GroupKind) {
		c.running.Add(s.held)
	}
}

// probe does to a sample what a rehearsal's prober does. It changes nothing but the sample.
func (c *Cluster) probe(s *sample) (record evidence.Record) {
	if c.objects[s.object.Key()] == nil {
		s.held = nil
		return record
	}
	return c.use(s)
}

func (c *Cluster) use(s *sample) (record evidence.Record) {
	refuse := func(act evidence.Act, answer *evidence.Answer) {
		if answer != nil && !slices.Contains(s.refused, answer.Message) {
			s.refused = append(s.refused, answer.Message)
			record.Refusals = append(record.Refusals, &evidence.Refusal{Act: act, Object: s.object, Answer: *answer})
		}
	}
	now, crd := c.read(s.held), c.definitionOf(s.held)
	if crd != nil {
		refuse(evidence.Use, c.droppedVersion(s))
		own := crd.Version(s.object.GroupVersionKind().Version)
		if (own == nil || !own.Served) && !s.object.Source.Live() {
			refuse(evidence.Use, notServed(s.object.Unstructured))
		}
		version := crd.Served(now.GroupVersionKind().Version)
		if version == nil {
			return record
		}
		if answer := c.converter(now, version.Name); answer != nil {
			refuse(evidence.Use, answer)
			return record
		}
		if !crd.Converts() || now.GetAPIVersion() == s.held.GetAPIVersion() {
			now = throughStorage(now, crd)
			anew := now.DeepCopy()
			version.Coerce(anew)
			refuse(evidence.Copy, evidence.Invalidity(now, version.Validate(object.Intent(anew, version.HasStatus), nil)))
		}
	}
	refuse(evidence.Use, c.admit(now, now))
	refuse(evidence.Copy, c.admit(now, nil))
	record.Comparisons = []evidence.Comparison{{Object: s.object, Held: s.held, Now: now}}
	// An object that only a converter could show is known no better than before.
	if crd == nil || !crd.Converts() || now.GetAPIVersion() == s.held.GetAPIVersion() {
		s.held = now
	}
	return record
}

// droppedVersion returns the refusal of an apply to an object whose managed fields name a version that is gone.
func (c *Cluster) droppedVersion(s *sample) *evidence.Answer {
	for _, version := range s.managedIn {
		if c.definitionOf(s.held).Version(version) == nil {
			return new(evidence.AnswerIn(fmt.Sprintf("request to convert CR to an invalid group/version: %s/%s", s.object.Key().Group, version)))
		}
	}
	return nil
}
