package rehearsal

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
)

// presume puts in place what the releases take for granted.
func (s *stage) presume(ctx context.Context) error {
	if s.lab != nil {
		s.assumed = s.AssumedServices()
		s.lab.Backends.Assume(s.assumed)
	}
	// What the user's cluster has of it already is left as it is.
	with := release.Join(s.With)
	with.Objects = slices.DeleteFunc(with.Objects, func(o *release.Object) bool { return s.made[o.Key()] == nil })
	if len(with.Objects) == 0 {
		return nil
	}
	if err := release.Resolve(s.Namespace, with); err != nil {
		return err
	}
	s.Progress.Begin("with", "applying what the releases presume")
	if err := s.prepare(ctx, with); err != nil {
		return err
	}
	record, err := s.engine.Run(ctx, plan.Plain(nil, with))
	if err != nil {
		return err
	}
	for _, r := range record.Refusals {
		if r.Reason != evidence.NotServed || object.BuiltIn(r.Object.Key().GroupKind) {
			return fmt.Errorf("%s: the server refuses %s, given by --with: %s; mend it or leave it out", r.Object.Source, r.Object.Ref(), r.Message)
		}
		s.ledger.Gaps.Add(itinerary.GapForeign, r.Object.Ref().String())
	}
	for _, stall := range record.Stalls {
		return fmt.Errorf("%s: %s, given by --with, does not become healthy: %s; mend it or leave it out", stall.Object.Source, stall.Object.Ref(), stall.Message)
	}
	s.Progress.End(fmt.Sprintf("%d objects", len(record.Writes)), nil)
	return nil
}

// prepare makes the namespaces and webhook Services that r uses and does not define.
func (s *stage) prepare(ctx context.Context, r *release.Release, more ...string) error {
	names := map[string]bool{}
	for _, name := range more {
		names[name] = true
	}
	for _, o := range r.Objects {
		names[o.GetNamespace()] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if key := (object.Key{GroupKind: object.Namespace, Name: name}); name != "" && r.Get(key) == nil {
			if err := s.ensure(ctx, object.Stub(key, "v1")); err != nil {
				return err
			}
		}
	}
	return s.assumeServices(ctx, r)
}

// ensure makes u unless it exists. If that is refused, so is what needs it, in the server's own words.
func (s *stage) ensure(ctx context.Context, u *unstructured.Unstructured) error {
	_, err := collect.Ask(ctx, s.engine.Limits.Patience, func() error {
		live, err := s.client.Find(ctx, u)
		if live != nil || err != nil {
			return err
		}
		s.made.Add(u)
		_, err = s.client.Apply(ctx, u, kube.ApplyOptions{Manager: "changeover-presumed"})
		return err
	})
	return err
}

// assumeServices makes the Services behind which the lab plays a backend that no release brings.
func (s *stage) assumeServices(ctx context.Context, r *release.Release) error {
	for _, hook := range r.Set().Webhooks() {
		if !slices.Contains(s.assumed, hook.Service) || s.manifests[hook.Service] != nil {
			continue
		}
		service := object.Stub(hook.Service, "v1")
		service.Object["spec"] = map[string]any{"ports": []any{map[string]any{"port": int64(hook.Port)}}}
		for _, u := range []*unstructured.Unstructured{object.Stub(object.Key{GroupKind: object.Namespace, Name: hook.Service.Namespace}, "v1"), service} {
			if err := s.ensure(ctx, u); err != nil {
				return err
			}
		}
	}
	return nil
}
