// Package rehearsal takes a cluster from one release to the next, back, and forward again, and
// judges what happened.
package rehearsal

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/report"
	"github.com/changeover-project/changeover/internal/rules"
)

// Input is what to rehearse. None may be nil, though the last three may be empty.
type Input struct {
	From, To *release.Release
	// With is what the releases presume.
	With *release.Release
	// Objects exist before the upgrade, and ObjectsAfter are made between it and the rollback.
	Objects, ObjectsAfter *release.Release
}

func (in Input) all() []*release.Release {
	return []*release.Release{in.With, in.ObjectsAfter, in.Objects, in.From, in.To}
}

// Options say where and how to rehearse.
type Options struct {
	// Programs run the lab, unless Cluster is set.
	Programs programs.Set
	// Cluster is the user's own, and Kubeconfig the file that it came from.
	Cluster    *rest.Config
	Kubeconfig string
	// Namespace is the one that objects with none were given.
	Namespace string
	// Deploy is a shell command that deploys the release at {}. If it is empty, a plain deployer does.
	Deploy string
	// Timeout bounds every wait.
	Timeout  time.Duration
	Progress *report.Progress
}

// rehearsal is the state that outlasts any one cluster.
type rehearsal struct {
	Input
	Options
	// manifests holds one manifest for every object of the input.
	manifests object.Set
	// converted holds the kinds that have a conversion webhook in either release.
	converted map[schema.GroupKind]bool
	// accepted holds the users' objects that a server has taken.
	accepted map[object.Key]bool
	redactor *strings.Replacer
	timeline evidence.Timeline
	report   report.Report
}

// Run rehearses. Faults in the releases are findings in the report; an error means that there is no verdict.
func Run(ctx context.Context, in Input, opts Options) (*report.Report, error) {
	r := &rehearsal{Input: in, Options: opts, redactor: release.Redactor(in.all()...)}
	r.manifests, r.converted, r.accepted = object.Set{}, map[schema.GroupKind]bool{}, map[object.Key]bool{}
	for _, part := range in.all() {
		for _, o := range slices.Concat(part.Removals, part.Objects) {
			r.manifests.Add(o.Unstructured)
			if o.Key().GroupKind == object.CRD && len(object.Webhooks(o.Unstructured)) > 0 {
				r.converted[object.Defines(o.Unstructured)] = true
			}
		}
		r.report.NotExercised.Merge(part.Skipped)
	}
	r.report.From, r.report.To = report.ReleaseOf(in.From), report.ReleaseOf(in.To)
	if err := r.play(ctx); err != nil {
		return nil, redacted{err, r.redactor}
	}
	r.report.Timeline = r.timeline.Moments()
	for i, moment := range r.report.Timeline {
		r.report.Timeline[i].Detail = r.redactor.Replace(moment.Detail)
	}
	finding.Sort(r.report.Findings)
	return &r.report, nil
}

func (r *rehearsal) play(ctx context.Context) error {
	var refused bool
	err := r.onCluster(ctx, func(ctx context.Context, s *stage) error {
		if _, err := s.play(ctx, leg{name: "install", Change: rules.Change{Direction: finding.Install, To: r.From}, create: r.Objects}); err != nil {
			return err
		}
		record, err := s.play(ctx, leg{name: "upgrade", Change: rules.Change{Direction: finding.Upgrade, From: r.From, To: r.To}, create: r.ObjectsAfter})
		if refused = partial(record); refused || err != nil {
			return err
		}
		return r.andBack(ctx, s)
	})
	if err != nil || !refused {
		return err
	}
	// Half an upgrade is not what a rollback will start from, once the refusal has been dealt with.
	return r.onCluster(ctx, func(ctx context.Context, s *stage) error {
		fresh := leg{name: "fresh install", Change: rules.Change{Direction: finding.Upgrade, To: r.To}, restore: r.Objects, create: r.ObjectsAfter}
		if _, err := s.play(ctx, fresh); err != nil {
			return err
		}
		return r.andBack(ctx, s)
	})
}

func (r *rehearsal) andBack(ctx context.Context, s *stage) error {
	if _, err := s.play(ctx, leg{name: "rollback", Change: rules.Change{Direction: finding.Rollback, From: r.To, To: r.From}}); err != nil {
		return err
	}
	_, err := s.play(ctx, leg{name: "upgrade again", Change: rules.Change{Direction: finding.Upgrade, From: r.From, To: r.To}, again: true})
	return err
}

// onCluster runs do on a cluster that holds nothing of the releases, and leaves none of it behind.
func (r *rehearsal) onCluster(ctx context.Context, do func(context.Context, *stage) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := r.open(ctx)
	if err != nil {
		return err
	}
	if s.lab != nil {
		go func() {
			<-s.lab.Done()
			cancel()
		}()
	}
	if err = s.presume(ctx); err == nil {
		err = do(ctx, s)
	}
	if s.lab != nil && s.lab.Err() != nil {
		err = s.lab.Err()
	}
	return errors.Join(err, s.close(context.WithoutCancel(ctx)))
}

// partial reports whether a deployer was kept from applying something that an empty cluster might take.
func partial(record evidence.Record) bool {
	return record.Failure != nil && record.Failure.Status != "" && len(record.Failure.Unapplied) > 0 ||
		slices.ContainsFunc(record.Refusals, func(r *evidence.Refusal) bool {
			return r.Act == evidence.Apply && r.Reason != evidence.NotServed && record.Before[r.Object.Key()] != nil
		})
}

// redacted is an error whose text may repeat a Secret's value.
type redacted struct {
	error
	redactor *strings.Replacer
}

func (e redacted) Error() string { return e.redactor.Replace(e.error.Error()) }
func (e redacted) Unwrap() error { return e.error }
