package preflight

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/forecast"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/rules"
)

const (
	// mostFates bounds the objects that are kept of one kind.
	mostFates = 200
	gapFates  = "objects of these CRDs go wrong in more ways than are reported"
)

// sift adds the cluster's custom resources to the users' objects. It reads them a page at a time, and keeps
// one of all that share a fate, so that memory does not grow with their number.
func (l *live) sift(ctx context.Context) error {
	clusters := l.sketch()
	objects := slices.Clone(l.Objects.Objects)
	l.alike = map[object.Key]int{}
	for _, crd := range l.snapshot.Live.List(object.CRD, "") {
		if !l.affects(crd) {
			continue
		}
		kept := map[string]object.Key{}
		err := l.client.ForEach(ctx, object.Defines(crd), func(u *unstructured.Unstructured) {
			key := object.KeyOf(u)
			if l.From.Get(key) != nil || l.To.Get(key) != nil || l.Objects.Get(key) != nil {
				return
			}
			fate := forecast.Fate(release.LiveObject(u), clusters...)
			switch first, known := kept[fate]; {
			case known:
				l.alike[first]++
			case len(kept) < mostFates:
				// A copy, so as not to hold on to its page.
				kept[fate], l.alike[key] = key, 1
				objects = append(objects, release.LiveObject(u.DeepCopy()))
			default:
				l.ledger.Gaps.Add(gapFates, crd.GetName())
			}
		})
		if err := l.unlessDenied(err, "listing "+crd.GetName()); err != nil {
			return err
		}
	}
	l.Objects = release.Of("", objects)
	l.ledger.Replace(l.Input)
	return nil
}

// sketch returns the cluster as it is, after the upgrade, and after the rollback.
func (l *live) sketch() []*forecast.Cluster {
	now := forecast.Live(l.options, l.snapshot.Live, l.From)
	upgraded := now.Clone()
	upgraded.Play(itinerary.Leg{Change: rules.Change{Direction: finding.Upgrade, From: l.From, To: l.To}})
	rolledBack := upgraded.Clone()
	rolledBack.Play(itinerary.Leg{Change: rules.Change{Direction: finding.Rollback, From: l.To, To: l.From}})
	return []*forecast.Cluster{now, upgraded, rolledBack}
}

// affects reports whether the change can do anything to a CRD's objects: it changes or leaves, or admission changes.
func (l *live) affects(crd *unstructured.Unstructured) bool {
	differs := func(key object.Key) bool {
		was, now := l.From.Get(key), l.To.Get(key)
		return (was == nil) != (now == nil) || was != nil && !reflect.DeepEqual(was.Object, now.Object)
	}
	return differs(object.KeyOf(crd)) || slices.ContainsFunc(slices.Concat(l.From.Objects, l.To.Objects, l.To.Removals), func(o *release.Object) bool {
		return o.Key() == object.KeyOf(crd) && slices.Contains(l.To.Removals, o) || object.Gatekeeper(o.Key().GroupKind) && differs(o.Key())
	})
}
