package rollout

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Restart deletes all pods of the workloads at once, as the loss of their node would, and waits for
// them to come back. Running pods hide what would stop new ones.
func (e *Engine) Restart(ctx context.Context, workloads []*release.Object, live object.Set) (evidence.Record, error) {
	var pods []goal
	for _, o := range workloads {
		if u := live[o.Key()]; u != nil {
			for _, pod := range e.Cache.Pods(u) {
				pods = append(pods, goal{o, pod, true})
			}
		}
	}
	deleted, err := kube.Each(ctx, pods, func(ctx context.Context, g goal) (*unstructured.Unstructured, error) {
		// A pod that admission keeps from being deleted is not one that fails to come back.
		if answer, err := collect.Ask(ctx, 0, func() error { return e.Client.Delete(ctx, g.live) }); answer != nil || err != nil {
			return nil, err
		}
		return g.live, nil
	})
	if err != nil {
		return evidence.Record{}, err
	}
	// Until the cache has seen the deletions, the workloads look as healthy as before.
	for _, pod := range deleted {
		for pod != nil {
			changed := e.Cache.Changed()
			if latest, gone := e.Cache.Latest(pod); gone || latest.GetDeletionTimestamp() != nil {
				break
			}
			select {
			case <-ctx.Done():
				return evidence.Record{}, ctx.Err()
			case <-changed:
			}
		}
	}
	return e.Await(ctx, workloads, live)
}
