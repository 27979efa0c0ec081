package rehearsal

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/schema"
)

// play makes the move, brings its hidden faults out, and adds its findings to the report.
func (s *stage) play(ctx context.Context, l itinerary.Leg) (evidence.Record, error) {
	s.Progress.Begin(l.Name, l.To.Name)
	start := time.Now()
	record, err := s.observe(ctx, l)
	if err != nil {
		return record, fmt.Errorf("%s: %w", l.Name, err)
	}
	s.noteGaps(l)
	found := s.ledger.Enter(l, record, &schema.Cache{Minor: s.minor})
	s.report.Legs = append(s.report.Legs, evidence.Leg{Name: l.Name, Direction: l.Blamed(), Release: l.To.Name, Start: start, End: time.Now()})
	s.Progress.End(l.To.Name, found)
	return record, nil
}

func (s *stage) observe(ctx context.Context, l itinerary.Leg) (evidence.Record, error) {
	before := s.live
	if err := collect.Instances(ctx, s.client, before, leavingCRDs(l)); err != nil {
		return evidence.Record{}, err
	}
	record, err := s.deploy(ctx, l)
	if err != nil {
		return record, err
	}
	record.Before, record.Simulated, record.Assumed, record.KubeMinor = before, s.engine.Simulated, s.assumed, s.minor
	if l.From != nil {
		if err := collect.Fresh(ctx, s.client, l.From, record.Writes); err != nil {
			return record, err
		}
	}
	copies, err := collect.TryCopies(ctx, s.client, record.Writes, before)
	if err != nil {
		return record, err
	}
	record.Refusals = append(record.Refusals, copies...)
	l.Create = l.Creates(record)
	used, err := s.use(ctx, l)
	if err != nil {
		return record, err
	}
	record.Add(used)
	if s.live, err = s.look(ctx); err != nil {
		return record, err
	}
	record.After = s.live
	restarted, err := s.restart(ctx, l, record)
	record.Add(restarted)
	return record, err
}

func (s *stage) deploy(ctx context.Context, l itinerary.Leg) (evidence.Record, error) {
	if s.Deploy != "" {
		return s.deployByCommand(ctx, l)
	}
	if err := s.prepare(ctx, l.To); err != nil {
		return evidence.Record{}, err
	}
	return s.engine.Run(ctx, plan.Plain(l.From, l.To))
}

func leavingCRDs(l itinerary.Leg) []*unstructured.Unstructured {
	var crds []*unstructured.Unstructured
	for _, o := range plan.Pruned(l.From, l.To) {
		if o.Key().GroupKind == object.CRD {
			crds = append(crds, o.Unstructured)
		}
	}
	return crds
}
