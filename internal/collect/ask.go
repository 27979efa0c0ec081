package collect

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/changeover-project/changeover/internal/evidence"
)

// shortestCatchUp is what even an impatient caller allows for a conflict, or for a cache that lags.
const shortestCatchUp = 3 * time.Second

// Ask sends a request until the server accepts it or means its refusal. Refusals that pass by
// themselves, such as that of a webhook whose pod has only just started, are tried again for as long
// as patience. It returns nil for a request that was accepted, and an error only if there was no answer.
func Ask(ctx context.Context, patience time.Duration, request func() error) (*evidence.Answer, error) {
	start := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := request()
		if err == nil {
			return nil, nil
		}
		answer, ok := evidence.AnswerOf(err)
		if !ok {
			return nil, fmt.Errorf("no answer from the API server: %w", err)
		}
		limit := time.Duration(0)
		switch {
		case answer.Reason == evidence.NotYet:
			limit = max(15*patience, shortestCatchUp)
		case answer.Reason == evidence.WebhookDown, apierrors.IsNotFound(err), apierrors.IsServiceUnavailable(err):
			limit = patience
		}
		if time.Since(start) >= limit {
			return &answer, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
