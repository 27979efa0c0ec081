package kube

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each calls do for the items, Concurrency at a time, and returns the results in their order.
// The first error cancels the rest.
func Each[T, R any](ctx context.Context, items []T, do func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Concurrency)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}
