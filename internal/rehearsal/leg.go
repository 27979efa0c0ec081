package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/rules"
)

// leg is one move between releases, and what users do after it.
type leg struct {
	name string
	rules.Change
	// restore are users' objects that another cluster accepted, and create are new ones. Either may be nil.
	restore, create *release.Release
	// again is true for the second upgrade.
	again bool
}

// play makes the move, brings its hidden faults out, and adds its findings to the report.
func (s *stage) play(ctx context.Context, l leg) (evidence.Record, error) {
	s.Progress.Begin(l.name, l.To.Name)
	start := time.Now()
	record, err := s.observe(ctx, l)
	if err != nil {
		return record, fmt.Errorf("%s: %w", l.name, err)
	}
	s.noteGaps(l, &record)
	s.redact(&record)
	found := news(s.report.Findings, rules.Judge(l.Change, record), l.again)
	s.report.Findings = append(s.report.Findings, found...)
	blamed := l.Direction
	if l.again {
		blamed = finding.Rollback
	}
	s.report.Legs = append(s.report.Legs, evidence.Leg{Name: l.name, Direction: blamed, Release: l.To.Name, Start: start, End: time.Now()})
	s.Progress.End(l.To.Name, found)
	return record, nil
}

func (s *stage) observe(ctx context.Context, l leg) (evidence.Record, error) {
	before := s.live
	if err := collect.Instances(ctx, s.client, before, leavingCRDs(l)); err != nil {
		return evidence.Record{}, err
	}
	record, err := s.deploy(ctx, l)
	if err != nil {
		return record, err
	}
	record.Before, record.Simulated, record.Assumed = before, s.engine.Simulated, s.assumed
	if l.From != nil {
		if err := collect.Fresh(ctx, s.client, l.From, record.Writes); err != nil {
			return record, err
		}
	}
	// The objects to be made after an upgrade wait for one that went through.
	if l.From != nil && partial(record) {
		l.create = nil
	}
	used, err := s.use(ctx, l)
	if err != nil {
		return record, err
	}
	record.Add(used)
	if s.live, err = collect.Snapshot(ctx, s.client, s.manifests); err != nil {
		return record, err
	}
	record.After = s.live
	restarted, err := s.restart(ctx, l, record)
	record.Add(restarted)
	return record, err
}

func (s *stage) deploy(ctx context.Context, l leg) (evidence.Record, error) {
	if s.Deploy != "" {
		return s.deployByCommand(ctx, l)
	}
	if err := s.prepare(ctx, l.To); err != nil {
		return evidence.Record{}, err
	}
	return s.engine.Run(ctx, plan.Plain(l.From, l.To))
}

func leavingCRDs(l leg) []*unstructured.Unstructured {
	var crds []*unstructured.Unstructured
	for _, o := range plan.Pruned(l.From, l.To) {
		if o.Key().GroupKind == object.CRD {
			crds = append(crds, o.Unstructured)
		}
	}
	return crds
}

// redact hides Secret values in all that other programs said.
func (s *stage) redact(record *evidence.Record) {
	for _, r := range record.Refusals {
		r.Message = s.redactor.Replace(r.Message)
	}
	for i, stall := range record.Stalls {
		record.Stalls[i].Message = s.redactor.Replace(stall.Message)
	}
	if record.Failure != nil {
		record.Failure.Output = s.redactor.Replace(record.Failure.Output)
	}
}

// inOrder returns the objects of r in groups, each of which needs only those before it.
func inOrder(r *release.Release) [][]*release.Object {
	var groups [][]*release.Object
	for _, stage := range plan.Plain(nil, r) {
		for _, step := range slices.Concat(stage.Lanes...) {
			groups = append(groups, step.Objects)
		}
	}
	return groups
}
