// Package rehearsal takes a cluster from one release to the next, back, and forward again, and
// judges what happened.
package rehearsal

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/report"
)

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
	itinerary.Input
	Options
	ledger *itinerary.Ledger
	// manifests holds one manifest for every object of the input.
	manifests object.Set
	// accepted holds the users' objects that a server has taken.
	accepted map[object.Key]bool
	timeline evidence.Timeline
	report   report.Report
}

// Run rehearses. Faults in the releases are findings in the report; an error means that there is no verdict.
func Run(ctx context.Context, in itinerary.Input, opts Options) (*report.Report, error) {
	r := &rehearsal{Input: in, Options: opts, ledger: itinerary.NewLedger(in), manifests: in.Manifests(), accepted: map[object.Key]bool{}}
	if err := itinerary.Travel(in, func(do func(itinerary.Player) error) error { return r.onCluster(ctx, do) }); err != nil {
		return nil, r.ledger.RedactError(err)
	}
	r.report.From, r.report.To = report.ReleaseOf(in.From), report.ReleaseOf(in.To)
	r.report.Findings, r.report.NotExercised, r.report.Timeline = r.ledger.Findings, r.ledger.Gaps, r.timeline.Moments()
	for i, moment := range r.report.Timeline {
		r.report.Timeline[i].Detail = r.ledger.Redactor.Replace(moment.Detail)
	}
	finding.Sort(r.report.Findings)
	return &r.report, nil
}

// onCluster runs do on a cluster that holds nothing of the releases, and leaves none of it behind.
func (r *rehearsal) onCluster(ctx context.Context, do func(itinerary.Player) error) error {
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
		err = do(func(l itinerary.Leg) (evidence.Record, error) { return s.play(ctx, l) })
	}
	if s.lab != nil && s.lab.Err() != nil {
		err = s.lab.Err()
	}
	return errors.Join(err, s.close(context.WithoutCancel(ctx)))
}
