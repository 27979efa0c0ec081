package rehearsal

import (
	"context"
	"slices"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/rollout"
)

// use probes the users' objects that came through the leg, and makes those that are due after it.
func (s *stage) use(ctx context.Context, l itinerary.Leg) (evidence.Record, error) {
	s.status("writing to the users' objects")
	var record evidence.Record
	probes, err := kube.Each(ctx, s.samples, func(ctx context.Context, sample *collect.Sample) (evidence.Record, error) {
		return s.prober.Probe(ctx, sample, l.Name)
	})
	if err != nil {
		return record, err
	}
	for _, probe := range probes {
		record.Add(probe)
	}
	s.samples = slices.DeleteFunc(s.samples, func(sample *collect.Sample) bool { return sample.Held == nil })
	if err := s.create(ctx, l.Restore, evidence.Restore, &record); err != nil {
		return record, err
	}
	err = s.create(ctx, l.Create, evidence.Create, &record)
	return record, err
}

func (s *stage) create(ctx context.Context, objects *release.Release, act evidence.Act, record *evidence.Record) error {
	if objects == nil {
		return nil
	}
	if err := s.prepare(ctx, objects); err != nil {
		return err
	}
	type created struct {
		sample  *collect.Sample
		refusal *evidence.Refusal
	}
	for _, step := range plan.Plain(nil, objects).Steps() {
		results, err := kube.Each(ctx, step.Objects, func(ctx context.Context, o *release.Object) (c created, err error) {
			if err := s.engine.WatchPods(ctx, o.Unstructured); err != nil {
				return c, err
			}
			c.sample, c.refusal, err = s.prober.Create(ctx, s.asUsersObject(o), s.actFor(o, act))
			return c, err
		})
		if err != nil {
			return err
		}
		var made []object.Key
		for _, c := range results {
			if c.refusal != nil {
				record.Refusals = append(record.Refusals, c.refusal)
			}
			if c.sample != nil {
				s.keep(c.sample)
				made = append(made, c.sample.Object.Key())
			}
		}
		if err := s.catchUp.after(ctx, made); err != nil {
			return err
		}
	}
	return nil
}

// actFor tells an object that has been accepted before from one that never was.
func (s *stage) actFor(o *release.Object, act evidence.Act) evidence.Act {
	if !s.accepted[o.Key()] {
		return evidence.Create
	}
	return act
}

func (s *stage) asUsersObject(o *release.Object) *release.Object {
	if !s.engine.Simulated {
		return o
	}
	released := *o
	released.Unstructured = rollout.WithoutOperatorFinalizers(o.Unstructured)
	return &released
}

// keep adds a sample, in place of an earlier form of the same object.
func (s *stage) keep(sample *collect.Sample) {
	key := sample.Object.Key()
	sample.Relabelled = s.engine.Simulated && slices.ContainsFunc(s.All(), func(r *release.Release) bool {
		crd := r.Set().Definitions()[key.GroupKind]
		return crd != nil && len(object.Webhooks(crd)) > 0
	})
	s.accepted[key] = true
	s.samples = slices.DeleteFunc(s.samples, func(other *collect.Sample) bool { return other.Object.Key() == key })
	s.samples = append(s.samples, sample)
}
