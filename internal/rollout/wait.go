package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/health"
)

// wait decides when to stop waiting, from the verdicts seen and a given time.
type wait struct {
	open []*pending
	// moved is when any goal last got somewhere, or its obstacle changed.
	start, moved time.Time
}

// pending is a goal that is not met.
type pending struct {
	goal
	verdict health.Verdict
	// answer is what admission last said to a dry run of the missing pod. It is nil for yes.
	answer *evidence.Answer
	// prompted is true once the controller has been woken from its back-off.
	prompted bool
	seen     standing
}

// standing is the part of a pending goal whose change counts as movement.
type standing struct {
	state    health.State
	progress string
	refused  bool
}

// update takes fresh verdicts, and returns the goals that are now met.
func (w *wait) update(now time.Time, assess func(goal) health.Verdict) (met []goal) {
	w.open = slices.DeleteFunc(w.open, func(p *pending) bool {
		if p.verdict = assess(p.goal); p.verdict.State != health.Short {
			p.answer, p.prompted = nil, false
		}
		s := standing{state: p.verdict.State, refused: p.answer != nil}
		// A failing pod goes round several messages without getting anywhere.
		if s.state != health.Failed {
			s.progress = p.verdict.Message
		}
		if s != p.seen {
			p.seen, w.moved = s, now
		}
		if s.state == health.Done {
			met = append(met, p.goal)
		}
		return s.state == health.Done
	})
	return met
}

// over reports whether it is time to give up. While one goal is on its way none is hopeless,
// since that one may be what the others lack: the backend of a webhook, say.
func (w *wait) over(now time.Time, limits Limits) bool {
	var needed time.Duration
	for _, p := range w.open {
		needed = max(needed, p.patience(limits))
	}
	return now.Sub(w.moved) >= needed || now.Sub(w.start) >= limits.Timeout
}

// patience is how long nothing must move before p is given up.
func (p *pending) patience(limits Limits) time.Duration {
	switch {
	case p.verdict.State == health.Failed:
		return limits.Patience
	case p.answer == nil, p.answer.Reason == evidence.NotYet, p.answer.Reason == evidence.Unauthorized:
		return limits.Silence
	case p.answer.Reason == evidence.OverQuota && p.verdict.Ending:
		return limits.Silence
	case p.answer.Reason == evidence.OverQuota:
		return 3 * limits.Patience // A controller has yet to take deleted pods off the count.
	}
	return limits.Patience
}

// cause returns the refusal that holds p up, if there is one.
func (p *pending) cause() *evidence.Answer {
	switch {
	case p.answer != nil && p.answer.Reason != evidence.Unauthorized:
		return p.answer
	case p.verdict.Refusal != "":
		return new(evidence.AnswerIn(p.verdict.Refusal))
	}
	return nil
}

// describe says what the wait is for, and why.
func (w *wait) describe() string {
	p := w.open[0]
	why := p.verdict.Message
	if p.answer != nil {
		why = p.answer.Message
	}
	if len(w.open) > 1 {
		return fmt.Sprintf("waiting for %s and %d more: %s", p.object.Ref(), len(w.open)-1, why)
	}
	return fmt.Sprintf("waiting for %s: %s", p.object.Ref(), why)
}
