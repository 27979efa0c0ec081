// Package rollout runs a plan on a cluster: it applies, awaits health, and records what the server did.
//
// A refusal or a stall is evidence, not an error: the run carries on past it. An error means
// that the cluster could not be reached, or that the context ended.
package rollout

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
)

// Engine runs plans on one cluster. All of its fields must be set.
type Engine struct {
	Client   *kube.Client
	Cache    *kube.Cache
	Timeline *evidence.Timeline
	Limits   Limits
	// Simulated is true when no operator runs, so that none will set a status or lift a finalizer.
	Simulated bool
	// Status is told what the run is doing, or waiting for and why.
	Status func(string)
	// Changed is called after each step with the objects that it changed, and returns once the
	// server acts on them. Lanes call it concurrently.
	Changed func(context.Context, []object.Key) error
}

// Limits bound an engine's waits.
type Limits struct {
	// Patience is how long a fault must hold, with nothing else under way, before a wait gives up on it.
	Patience time.Duration
	// Silence ends a wait in which nothing has moved for this long.
	Silence time.Duration
	// Timeout ends any wait.
	Timeout time.Duration
}

// run is the state of one plan under way.
type run struct {
	*Engine
	total int

	mu     sync.Mutex
	record evidence.Record
	level  string
	done   int
	// unsettled are the goals that the next barrier waits for.
	unsettled []goal
}

// Run carries out p.
func (e *Engine) Run(ctx context.Context, p plan.Plan) (evidence.Record, error) {
	r := &run{Engine: e, total: p.Size()}
	for _, stage := range p {
		if err := r.stage(ctx, stage); err != nil {
			return r.record, err
		}
	}
	// Lanes finish in any order, and findings should not depend on that.
	slices.SortStableFunc(r.record.Refusals, func(a, b *evidence.Refusal) int { return a.Object.Position - b.Object.Position })
	return r.record, nil
}

func (r *run) stage(ctx context.Context, stage plan.Stage) error {
	r.level = stage.Level
	group, laneCtx := errgroup.WithContext(ctx)
	for _, lane := range stage.Lanes {
		group.Go(func() error {
			for _, step := range lane {
				if err := r.step(laneCtx, step); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || !stage.Barrier {
		return err
	}
	goals := r.unsettled
	r.unsettled = nil
	record, err := r.settle(ctx, goals, stage.Level)
	r.record.Add(record)
	return err
}

func (r *run) step(ctx context.Context, step plan.Step) error {
	outcomes, err := kube.Each(ctx, step.Objects, func(ctx context.Context, o *release.Object) (outcome, error) {
		out, err := r.act(ctx, step.Verb, o)
		if err != nil {
			return out, fmt.Errorf("%s: %w", o.Ref(), err)
		}
		r.note(o, out)
		return out, nil
	})
	if err != nil {
		return err
	}
	var needed, later []goal
	var changed []object.Key
	for i, out := range outcomes {
		o := step.Objects[i]
		if out.what != evidence.Unchanged && out.live != nil {
			changed = append(changed, o.Key())
		}
		switch g := (goal{o, out.live, step.Verb == plan.Delete}); {
		case out.live == nil:
		case slices.Contains(step.Await, o):
			needed = append(needed, g)
		case !g.gone:
			later = append(later, g)
		}
	}
	unmet, err := r.await(ctx, needed)
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.unsettled = append(r.unsettled, later...)
	for _, u := range unmet {
		r.unsettled = append(r.unsettled, u.goal)
	}
	r.mu.Unlock()
	return r.Changed(ctx, changed)
}

// note records what came of acting on o.
func (r *run) note(o *release.Object, out outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	r.Status(fmt.Sprintf("%d of %d: %s", r.done, r.total, o.Ref()))
	moment := evidence.Moment{What: out.what, Object: o.Ref()}
	switch {
	case out.refusal != nil:
		out.refusal.Level, moment.Detail = r.level, out.refusal.Message
		r.record.Refusals = append(r.record.Refusals, out.refusal)
	case out.written:
		r.record.Writes = append(r.record.Writes, evidence.Write{Object: o, Stored: out.live})
	}
	if out.what != "" {
		r.Timeline.Add(moment)
	}
}
