// Package preflight says what would break on the way to a release and back, before anything is changed.
package preflight

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/forecast"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/report"
	"github.com/changeover-project/changeover/internal/schema"
)

// The reasons for which a check leaves something out.
const (
	gapServer     = "no server saw these, so its feature gates and most of its validation of built-in kinds are left out (use --live, or rehearse)"
	gapWebhooks   = "what these webhooks and mutating policies would refuse or change is not known"
	gapConversion = "these CRDs are converted by a webhook, so loss between their versions is not judged"
)

// Offline checks the input against Kubernetes 1.minor, with no cluster.
func Offline(in itinerary.Input, minor int) *report.Report {
	c := newCheck(in, minor)
	opts := forecast.Options{Minor: minor, Schemas: c.schemas, Assumed: in.AssumedServices(), Gaps: &c.ledger.Gaps}
	empty := forecast.New(opts, in.With.Set())
	// A forecast cannot fail.
	_ = itinerary.Travel(in, func(do func(itinerary.Player) error) error {
		return do(c.player(empty.Clone().Play))
	})
	for _, o := range in.To.Objects {
		if kind := o.Key().GroupKind; object.Workload(kind) || kind == object.Service {
			c.ledger.Gaps.Add(gapServer, o.Ref().String())
		}
	}
	return c.report(fmt.Sprintf("v1.%d", minor))
}

type check struct {
	itinerary.Input
	ledger  *itinerary.Ledger
	schemas *schema.Cache
}

func newCheck(in itinerary.Input, minor int) *check {
	c := &check{Input: in, ledger: itinerary.NewLedger(in), schemas: &schema.Cache{Minor: minor}}
	c.readChangedCRDs()
	return c
}

// readChangedCRDs does the slowest work ahead, on every core. The forecast itself runs on one.
func (c *check) readChangedCRDs() {
	var group sync.WaitGroup
	group.Go(forecast.Prepare)
	for _, crd := range c.To.Set().List(object.CRD, "") {
		was := c.From.Get(object.KeyOf(crd))
		if was != nil && reflect.DeepEqual(was.Object["spec"], crd.Object["spec"]) {
			continue
		}
		group.Go(func() { c.schemas.Read(crd).Faults(crd) })
		if was == nil {
			continue
		}
		group.Go(func() {
			for old, now := range c.schemas.Read(was.Unstructured).Successions(c.schemas.Read(crd)) {
				old.Compare(now)
				now.Compare(old)
			}
		})
	}
	group.Wait()
}

func (c *check) player(play func(itinerary.Leg) evidence.Record) itinerary.Player {
	return func(leg itinerary.Leg) (evidence.Record, error) {
		record := play(leg)
		c.ledger.Enter(leg, record, c.schemas)
		return record, nil
	}
}

func (c *check) report(kubernetes string) *report.Report {
	for _, o := range c.To.Objects {
		switch kind, hooks := o.Key().GroupKind, object.Webhooks(o.Unstructured); {
		case kind == object.CRD && len(hooks) > 0:
			c.ledger.Gaps.Add(gapConversion, o.GetName())
		case len(hooks) > 0, object.Mutates(kind):
			c.ledger.Gaps.Add(gapWebhooks, o.Ref().String())
		}
	}
	finding.Sort(c.ledger.Findings)
	return &report.Report{
		From: report.ReleaseOf(c.From), To: report.ReleaseOf(c.To), Kubernetes: kubernetes,
		Findings: c.ledger.Findings, NotExercised: c.ledger.Gaps,
	}
}
