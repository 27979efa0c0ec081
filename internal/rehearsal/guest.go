package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
)

// On the user's own cluster a rehearsal is a guest: it touches only what it made, and takes that away again.

// claim notes what the rehearsal will make. It refuses a cluster of the user's that has any of it already,
// except for what the releases only presume.
func (s *stage) claim(ctx context.Context) error {
	manifests := s.manifests.Where(func(object.Key) bool { return true })
	if s.lab != nil {
		s.made.Add(manifests...)
		return nil
	}
	found, err := kube.Each(ctx, manifests, func(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		live, err := s.client.Find(ctx, u)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether the cluster has %s: %w; rehearse as a cluster administrator", object.Ref(u), err)
		}
		return live, nil
	})
	if err != nil {
		return err
	}
	var present []string
	for i, u := range manifests {
		switch key := object.KeyOf(u); {
		case found[i] == nil:
			s.made.Add(u)
		case !s.onlyPresumed(key):
			present = append(present, key.String())
		}
	}
	if len(present) > 0 {
		return fmt.Errorf("the cluster already has %s; a rehearsal would overwrite and delete what it did not make, so use an empty cluster, or leave out --kubeconfig", firstOf(present))
	}
	return nil
}

func (s *stage) onlyPresumed(key object.Key) bool {
	return !slices.ContainsFunc([]*release.Release{s.From, s.To, s.Objects, s.ObjectsAfter}, func(r *release.Release) bool {
		return r.Get(key) != nil || slices.ContainsFunc(r.Removals, func(o *release.Object) bool { return o.Key() == key })
	})
}

// tearDown deletes what the rehearsal made. Its context must outlive an interrupt.
func (s *stage) tearDown(ctx context.Context) error {
	s.Progress.Begin("clean up", "deleting what the rehearsal made")
	ctx, cancel := context.WithTimeout(ctx, 2*s.Timeout)
	defer cancel()
	var objects []*release.Object
	for _, u := range slices.Concat(s.made.Where(func(object.Key) bool { return true }), s.catchUp.canaries()) {
		objects = append(objects, &release.Object{Unstructured: u})
	}
	engine := *s.engine
	engine.Timeline = &evidence.Timeline{}
	engine.Changed = func(context.Context, []object.Key) error { return nil }
	record, err := engine.Run(ctx, plan.Remove(objects))
	if err != nil {
		return fmt.Errorf("cleaning up: %w; delete the releases' objects from the cluster by hand", err)
	}
	var left []string
	for _, r := range record.Refusals {
		left = append(left, r.Object.Ref().String())
	}
	for _, stall := range record.Stalls {
		left = append(left, stall.Object.Ref().String())
	}
	if len(left) > 0 {
		// The verdict stands all the same.
		s.Progress.End("could not delete "+firstOf(left)+"; delete by hand", nil)
		return nil
	}
	s.Progress.End("deleted what the rehearsal made", nil)
	return nil
}

func firstOf(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
