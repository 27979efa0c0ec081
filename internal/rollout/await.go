package rollout

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/health"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

const (
	// inquiryInterval is how often a wait asks the server about pods that are not being made.
	inquiryInterval = 200 * time.Millisecond
	retryAnnotation = "changeover.dev/retry"
)

// goal is a state to wait for: the object healthy, or gone.
type goal struct {
	object *release.Object
	live   *unstructured.Unstructured
	gone   bool
}

// Await waits until the live form of each object is healthy. An object that has none is passed over.
func (e *Engine) Await(ctx context.Context, objects []*release.Object, live object.Set) (evidence.Record, error) {
	var goals []goal
	for _, o := range objects {
		if u := live[o.Key()]; u != nil {
			goals = append(goals, goal{object: o, live: u})
		}
	}
	return e.settle(ctx, goals, "")
}

// settle is a wait whose failures are final.
func (e *Engine) settle(ctx context.Context, goals []goal, level string) (evidence.Record, error) {
	var record evidence.Record
	unmet, err := e.await(ctx, goals)
	for _, p := range unmet {
		message := p.verdict.Message
		if answer := p.cause(); answer != nil {
			message = answer.Message
			record.Refusals = append(record.Refusals, &evidence.Refusal{Act: evidence.StartPod, Object: p.object, Answer: *answer, Level: level})
		} else {
			record.Stalls = append(record.Stalls, evidence.Stall{Object: p.object, Message: message, Level: level})
		}
		e.Timeline.Add(evidence.Moment{What: evidence.Stalled, Object: p.object.Ref(), Detail: message})
	}
	return record, err
}

// await returns once the goals are met or it is time to give up, with those that are not met.
func (e *Engine) await(ctx context.Context, goals []goal) ([]*pending, error) {
	open, err := e.watch(ctx, goals)
	if err != nil {
		return nil, err
	}
	w := wait{open: open, start: time.Now(), moved: time.Now()}
	inquiry := time.NewTicker(inquiryInterval)
	defer inquiry.Stop()
	for {
		changed := e.Cache.Changed()
		for _, met := range w.update(time.Now(), e.assess) {
			if !met.gone && object.Workload(met.object.Key().GroupKind) {
				e.Timeline.Add(evidence.Moment{What: evidence.Healthy, Object: met.object.Ref()})
			}
		}
		if len(w.open) == 0 {
			return nil, nil
		}
		e.Status(w.describe())
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-changed:
		case <-inquiry.C:
			if err := e.inquire(ctx, w.open); err != nil {
				return nil, err
			}
			w.update(time.Now(), e.assess)
			if w.over(time.Now(), e.Limits) {
				return w.open, nil
			}
		}
	}
}

// watch returns the goals that are not met already, and makes the cache follow them.
func (e *Engine) watch(ctx context.Context, goals []goal) ([]*pending, error) {
	found, err := kube.Each(ctx, goals, func(ctx context.Context, g goal) (*pending, error) {
		if err := e.WatchPods(ctx, g.live); err != nil {
			return nil, err
		}
		if met, err := e.met(ctx, g); met || err != nil {
			return nil, err
		}
		watchErr := e.Cache.Watch(ctx, g.live.GroupVersionKind(), g.live.GetNamespace())
		// A watch that starts after the object went would never say so.
		if met, err := e.met(ctx, g); met || err != nil {
			return nil, err
		}
		return &pending{goal: g}, watchErr
	})
	var open []*pending
	for _, p := range found {
		if p != nil {
			open = append(open, p)
		}
	}
	return open, err
}

// met reports whether g needs no watch. Workloads always have one.
func (e *Engine) met(ctx context.Context, g goal) (bool, error) {
	if !g.gone {
		return !object.Workload(object.KindOf(g.live)) && e.assess(g).State == health.Done, nil
	}
	now, err := e.Client.Find(ctx, g.live)
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", g.object.Ref(), err)
	}
	return now == nil || now.GetUID() != g.live.GetUID(), nil
}

func (e *Engine) assess(g goal) health.Verdict {
	latest, gone := e.Cache.Latest(g.live)
	switch kind := object.KindOf(latest); {
	case g.gone && gone, !g.gone && e.Simulated && !object.BuiltIn(kind):
		return health.Verdict{State: health.Done}
	case g.gone:
		return health.Going(latest)
	case kind == object.Job && object.Has(latest, "status", "completionTime"):
		return health.Verdict{State: health.Done} // Even if its time to live has run out since.
	case gone:
		return health.Verdict{State: health.Failed, Message: "it was deleted"}
	}
	return health.Assess(latest, e.Cache)
}

// inquire dry-runs the pods that are not being made. A controller's own report may be stale, and its
// events are rate-limited; the dry run says what admission answers now.
func (e *Engine) inquire(ctx context.Context, open []*pending) error {
	_, err := kube.Each(ctx, open, func(ctx context.Context, p *pending) (_ struct{}, err error) {
		if p.verdict.State != health.Short {
			return struct{}{}, nil
		}
		if p.answer, err = collect.TryPod(ctx, e.Client, p.verdict.Maker, 0); err != nil {
			return struct{}{}, err
		}
		if p.answer == nil && p.verdict.Refusal != "" && !p.prompted {
			// The way is clear again, and the controller's back-off may be minutes long. Any write wakes it.
			// If this one is refused, the back-off is all that is lost.
			p.prompted = true
			_, _ = e.Client.Annotate(ctx, p.verdict.Maker, retryAnnotation, time.Now().Format(time.RFC3339Nano))
		}
		return struct{}{}, nil
	})
	return err
}
