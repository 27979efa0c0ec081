package preflight

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/forecast"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/report"
)

const (
	gapDenied   = "you have no permission for these"
	gapBaseline = "with no FROM it is not known what leaves the release, or which fields the deployer would remove"
)

// Live checks the input against the cluster as it is. If in.From is nil, the cluster's present objects
// stand for it. It writes nothing, and what it may not read or try is listed as not checked.
func Live(ctx context.Context, client *kube.Client, in itinerary.Input) (*report.Report, error) {
	version, minor, err := client.Version(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the cluster: %w; check your kubeconfig and context", err)
	}
	l := &live{client: client, againstLive: in.From == nil}
	if l.againstLive {
		in.From = release.Of(running, nil)
	}
	if l.snapshot, err = collect.TakeSnapshot(ctx, client, in.Manifests()); err != nil {
		return nil, err
	}
	denied, err := l.try(ctx, in)
	if err != nil {
		return nil, err
	}
	if l.againstLive {
		in.From = l.baseline(in.To)
	}
	l.check = newCheck(in, minor)
	for _, what := range denied {
		l.ledger.Gaps.Add(gapDenied, what)
	}
	if err := l.gather(ctx, minor); err != nil {
		return nil, l.ledger.RedactError(err)
	}
	l.travel()
	return l.report(version), nil
}

// live is a check that has a cluster to ask.
type live struct {
	*check
	client      *kube.Client
	againstLive bool
	snapshot    *collect.Snapshot
	trials      map[*release.Object]*evidence.Trial
	options     forecast.Options
	locks       map[object.Key]object.Key
	alike       map[object.Key]int
}

func (l *live) gather(ctx context.Context, minor int) error {
	l.options = forecast.Options{Minor: minor, Schemas: l.schemas, Gaps: &l.ledger.Gaps, Trials: l.trials}
	if l.againstLive {
		l.ledger.Gaps.Add(gapBaseline, l.To.Name)
	}
	l.standIn()
	if err := l.findLocks(ctx); err != nil {
		return err
	}
	return l.sift(ctx)
}

// standIn fills the snapshot's holes. What may not be read is taken to be there, as the input describes it.
func (l *live) standIn() {
	for _, stub := range l.snapshot.Denied.Where(func(object.Key) bool { return true }) {
		key := object.KeyOf(stub)
		if key.Name == "" {
			l.ledger.Gaps.Add(gapDenied, strings.TrimSuffix("listing each "+key.Kind+" in "+key.Namespace, " in "))
			continue
		}
		l.ledger.Gaps.Add(gapDenied, "reading "+key.String())
		if was := l.From.Get(key); was != nil {
			l.snapshot.Live.Add(was.Unstructured)
		} else if l.To.Get(key) == nil {
			l.snapshot.Live.Add(stub)
		}
	}
	for key, u := range l.With.Set() {
		if l.snapshot.Live[key] == nil {
			l.snapshot.Live.Add(u)
		}
	}
	presumed := l.Input
	var present []*release.Object
	for _, u := range l.snapshot.Live {
		present = append(present, release.LiveObject(u))
	}
	presumed.With = release.Of("", present)
	l.options.Assumed = presumed.AssumedServices()
	// A backend that cannot be seen today is some other kind of thing, or somebody else's.
	for _, hook := range l.snapshot.Live.Webhooks() {
		if len(l.snapshot.Live.Backends(hook)) == 0 {
			l.options.Assumed = append(l.options.Assumed, hook.Service)
		}
	}
}

// try dry-runs each object that may change, and returns the dry runs that are forbidden.
func (l *live) try(ctx context.Context, in itinerary.Input) (denied []string, err error) {
	changed := slices.DeleteFunc(slices.Clone(in.To.Objects), func(o *release.Object) bool {
		was, live := in.From.Get(o.Key()), l.snapshot.Live[o.Key()]
		// A hook is deleted first, which no dry run can be.
		return live != nil && (o.Hook != nil || o.CreateOnly || was != nil && reflect.DeepEqual(was.Object, o.Object))
	})
	type result struct {
		trial  *evidence.Trial
		denied []string
	}
	results, err := kube.Each(ctx, changed, func(ctx context.Context, o *release.Object) (r result, err error) {
		r.trial, r.denied, err = collect.Try(ctx, l.client, o, l.snapshot.Live[o.Key()], l.againstLive)
		return r, err
	})
	l.trials = map[*release.Object]*evidence.Trial{}
	for i, r := range results {
		if denied = append(denied, r.denied...); r.trial != nil {
			l.trials[changed[i]] = r.trial
		}
	}
	return denied, err
}

func (l *live) findLocks(ctx context.Context) error {
	l.locks = map[object.Key]object.Key{}
	for _, o := range l.To.Objects {
		deployment := l.snapshot.Live[o.Key()]
		if deployment == nil || o.Key().GroupKind != object.Deployment {
			continue
		}
		lease, held, err := collect.HeldLease(ctx, l.client, deployment)
		if err := l.unlessDenied(err, "listing the pods and Leases in "+o.GetNamespace()); err != nil {
			return err
		}
		if held {
			l.locks[o.Key()] = lease
		}
	}
	return nil
}

// unlessDenied turns the server's refusal into a gap.
func (l *live) unlessDenied(err error, doing string) error {
	switch answer, answered := evidence.AnswerOf(err); {
	case answer.Reason == evidence.Unauthorized:
		l.ledger.Gaps.Add(gapDenied, doing)
	case answered:
		l.ledger.Gaps.Add("the server refused these: "+l.ledger.Redactor.Replace(answer.Message), doing)
	case err != nil:
		return fmt.Errorf("%s: %w", doing, err)
	}
	return nil
}

func (l *live) travel() {
	cluster := forecast.Live(l.options, l.snapshot.Live, l.From)
	fresh := cluster.Without(l.From, l.To, l.Objects)
	_ = itinerary.Travel(l.Input, func(do func(itinerary.Player) error) error {
		defer func() { cluster = fresh }()
		return do(l.player(func(leg itinerary.Leg) evidence.Record {
			play := cluster.Play
			if leg.Direction == finding.Install {
				play = cluster.Survey
			}
			record := play(leg)
			record.Locks, record.Alike = l.locks, l.alike
			return record
		}))
	})
	// What is wrong already is not this change's doing. It has been entered only so as not to be blamed on it.
	l.ledger.Findings = slices.DeleteFunc(l.ledger.Findings, func(f finding.Finding) bool {
		return f.Direction == finding.Install && l.Objects.Get(keyOf(f.Object)) == nil
	})
}

func keyOf(o finding.Object) object.Key {
	return object.Key{GroupKind: apischema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind(), Namespace: o.Namespace, Name: o.Name}
}
