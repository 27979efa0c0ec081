package rollout

import (
	"testing"
	"time"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/health"
)

func TestWhenAWaitGivesUp(t *testing.T) {
	limits := Limits{Patience: time.Second, Silence: 20 * time.Second, Timeout: time.Minute}
	short := func(reason evidence.Reason, ending bool) *pending {
		return &pending{verdict: health.Verdict{State: health.Short, Ending: ending}, answer: &evidence.Answer{Reason: reason}}
	}
	failed, waiting := &pending{verdict: health.Verdict{State: health.Failed}}, &pending{verdict: health.Verdict{State: health.Waiting}}
	for name, c := range map[string]struct {
		open []*pending
		want time.Duration
	}{
		"failed":                       {[]*pending{failed}, time.Second},
		"refused":                      {[]*pending{short(evidence.PolicyDenied, false), failed}, time.Second},
		"refused while another starts": {[]*pending{short(evidence.WebhookDown, false), waiting}, 20 * time.Second},
		"no default account yet":       {[]*pending{short(evidence.NotYet, false)}, 20 * time.Second},
		"over quota":                   {[]*pending{short(evidence.OverQuota, false)}, 3 * time.Second},
		"over quota while pods end":    {[]*pending{short(evidence.OverQuota, true)}, 20 * time.Second},
	} {
		var start time.Time
		w := wait{open: c.open}
		if w.over(start.Add(c.want-1), limits) || !w.over(start.Add(c.want), limits) {
			t.Errorf("%s: the wait does not end after %s", name, c.want)
		}
	}
}

func TestProgressPutsOffAllButTheTimeout(t *testing.T) {
	limits := Limits{Patience: time.Second, Silence: 20 * time.Second, Timeout: time.Minute}
	for state, want := range map[health.State]time.Duration{health.Waiting: time.Minute, health.Failed: 2 * time.Second} {
		w := wait{open: []*pending{{}}}
		now := w.start
		for !w.over(now, limits) {
			now = now.Add(time.Second)
			w.update(now, func(goal) health.Verdict { return health.Verdict{State: state, Message: now.String()} })
		}
		if got := now.Sub(w.start); got != want {
			t.Errorf("in state %d, with a new message each second, the wait took %s, want %s", state, got, want)
		}
	}
}
