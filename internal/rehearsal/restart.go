package rehearsal

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// restart deletes the pods of every workload that has come up, the users' too, and sees them come back.
func (s *stage) restart(ctx context.Context, l itinerary.Leg, soFar evidence.Record) (evidence.Record, error) {
	s.status("deleting the workloads' pods")
	var running, idle []*release.Object
	var pods []types.UID
	for _, o := range s.workloads(l, soFar) {
		live := s.live[o.Key()]
		if err := s.engine.WatchPods(ctx, live); err != nil {
			return evidence.Record{}, err
		}
		own := s.engine.Cache.Pods(live)
		if len(own) == 0 {
			idle = append(idle, o)
			continue
		}
		running = append(running, o)
		for _, pod := range own {
			pods = append(pods, pod.GetUID())
		}
	}
	record, err := s.tryIdle(ctx, idle)
	if err != nil {
		return record, err
	}
	if s.lab != nil {
		s.lab.Backends.Stop(pods)
		defer s.lab.Backends.Stop(nil)
	}
	restarted, err := s.engine.Restart(ctx, running, s.live)
	record.Add(restarted)
	if err != nil || !slices.ContainsFunc(restarted.Refusals, func(r *evidence.Refusal) bool { return r.Reason == evidence.WebhookDown }) {
		return record, err
	}
	return record, s.breakDeadlock(ctx, running)
}

// workloads lists those that exist, make pods by themselves, and have not failed already.
func (s *stage) workloads(l itinerary.Leg, soFar evidence.Record) []*release.Object {
	objects := slices.Clone(l.To.Objects)
	for _, sample := range s.samples {
		objects = append(objects, sample.Object)
	}
	failed := map[object.Key]bool{}
	for _, r := range soFar.Refusals {
		failed[r.Object.Key()] = failed[r.Object.Key()] || r.Act == evidence.StartPod
	}
	for _, stall := range soFar.Stalls {
		failed[stall.Object.Key()] = true
	}
	return slices.DeleteFunc(objects, func(o *release.Object) bool {
		key := o.Key()
		return !object.KeepsPods(key.GroupKind) && key.GroupKind != object.CronJob || s.live[key] == nil || failed[key]
	})
}

// tryIdle dry-runs a pod of each workload that has none: a CronJob, or one that is scaled to zero.
func (s *stage) tryIdle(ctx context.Context, idle []*release.Object) (evidence.Record, error) {
	var record evidence.Record
	for _, o := range idle {
		answer, err := collect.TryPod(ctx, s.client, s.live[o.Key()], s.engine.Limits.Patience)
		if err != nil {
			return record, err
		}
		if answer != nil {
			record.Refusals = append(record.Refusals, &evidence.Refusal{Act: evidence.StartPod, Object: o, Answer: *answer})
		}
	}
	return record, nil
}

// breakDeadlock brings back the pods that the restart lost to a webhook, by having the lab answer for
// every backend meanwhile. The restart was the rehearsal's own doing, and must not spoil the next leg.
func (s *stage) breakDeadlock(ctx context.Context, workloads []*release.Object) error {
	if s.lab == nil {
		return nil
	}
	var services []object.Key
	for _, hook := range s.live.Webhooks() {
		services = append(services, hook.Service)
	}
	s.lab.Backends.Assume(services)
	defer s.lab.Backends.Assume(s.assumed)
	_, err := s.engine.Await(ctx, workloads, s.live)
	return err
}
