package itinerary

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/rules"
	"github.com/changeover-project/changeover/internal/schema"
)

// The reasons for which neither a rehearsal nor a check can judge something.
const (
	GapForeign = "their kinds are defined by no CRD here (give it with --with)"
	gapAssumed = "pods need these and no release ships them, so they were assumed to be made at run time"
	gapNetwork = "these Services need addresses that the lab's network does not have"
	gapUnused  = "these CRDs change and no object of theirs was seen (use --objects and --objects-after)"
)

// Ledger is the account of the legs played so far.
type Ledger struct {
	Findings []finding.Finding
	Gaps     finding.Gaps
	// Redactor hides the input's Secret values. Findings have been through it.
	Redactor *strings.Replacer

	in      Input
	defined map[apischema.GroupKind]*unstructured.Unstructured
}

// NewLedger opens the account with what was left out of the input.
func NewLedger(in Input) *Ledger {
	l := &Ledger{in: in, Redactor: release.Redactor(in.All()...), defined: in.Manifests().Definitions()}
	for _, part := range in.All() {
		l.Gaps.Merge(part.Skipped)
	}
	return l
}

// Replace puts in the place of the input one that has more users' objects.
func (l *Ledger) Replace(in Input) { l.in = in }

// Enter judges a leg, and returns the findings that are new.
func (l *Ledger) Enter(leg Leg, record evidence.Record, schemas *schema.Cache) []finding.Finding {
	l.setAsideForeign(&record)
	l.redact(&record)
	if record.Simulated {
		l.noteAssumedNeeds(leg.To, record.After)
	}
	if leg.Direction == finding.Rollback {
		l.noteUnusedCRDs()
	}
	found := news(l.Findings, rules.Judge(leg.Change, record, schemas), leg.Again)
	l.Findings = append(l.Findings, found...)
	return found
}

// setAsideForeign turns into gaps the refusals that only say how this cluster differs from the user's.
func (l *Ledger) setAsideForeign(record *evidence.Record) {
	record.Refusals = slices.DeleteFunc(slices.Clone(record.Refusals), func(r *evidence.Refusal) bool {
		kind := r.Object.Key().GroupKind
		switch {
		case record.Live:
			return false
		case r.Reason == evidence.NotServed && !object.BuiltIn(kind) && l.defined[kind] == nil:
			l.Gaps.Add(GapForeign, r.Object.Ref().String())
		case r.Reason == evidence.Network && record.Simulated:
			l.Gaps.Add(gapNetwork, r.Object.Ref().String())
		default:
			return false
		}
		// A deployer that got all the rest in has failed on this alone.
		if record.Failure != nil && len(record.Failure.Unapplied) == 0 {
			record.Failure = nil
		}
		return true
	})
}

// redact hides Secret values in all that other programs said.
func (l *Ledger) redact(record *evidence.Record) {
	for _, r := range record.Refusals {
		r.Message = l.Redactor.Replace(r.Message)
	}
	for i, stall := range record.Stalls {
		record.Stalls[i].Message = l.Redactor.Replace(stall.Message)
	}
	if record.Failure != nil {
		record.Failure.Output = l.Redactor.Replace(record.Failure.Output)
	}
}

func (l *Ledger) noteAssumedNeeds(r *release.Release, live object.Set) {
	for _, o := range r.Objects {
		for _, need := range object.Needs(o.Unstructured) {
			shipped := func(r *release.Release) bool { m := r.Get(need.Key); return m != nil && need.MetBy(m.Unstructured) }
			if live[o.Key()] != nil && !need.MetBy(live[need.Key]) && !slices.ContainsFunc(l.in.All(), shipped) {
				l.Gaps.Add(gapAssumed, need.String())
			}
		}
	}
}

func (l *Ledger) noteUnusedCRDs() {
	given := map[apischema.GroupKind]bool{}
	for _, o := range slices.Concat(l.in.Objects.Objects, l.in.ObjectsAfter.Objects) {
		given[o.Key().GroupKind] = true
	}
	for kind, crd := range l.in.To.Set().Definitions() {
		if other := l.in.From.Get(object.KeyOf(crd)); other != nil && !given[kind] && !reflect.DeepEqual(other.Object["spec"], crd.Object["spec"]) {
			l.Gaps.Add(gapUnused, crd.GetName())
		}
	}
}

// RedactError returns err with the input's Secret values hidden in its text.
func (l *Ledger) RedactError(err error) error { return redacted{err, l.Redactor} }

type redacted struct {
	error
	redactor *strings.Replacer
}

func (e redacted) Error() string { return e.redactor.Replace(e.error.Error()) }
func (e redacted) Unwrap() error { return e.error }
