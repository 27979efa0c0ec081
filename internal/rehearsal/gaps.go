package rehearsal

import (
	"reflect"
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// The reasons for which something is not exercised.
const (
	gapForeign    = "their kinds are defined by no CRD here (give it with --with)"
	gapPods       = "pods were simulated, so no program ran and no image was pulled"
	gapAdmission  = "webhooks and aggregated APIs were simulated: they admitted everything, with the lab's caBundle"
	gapConversion = "conversion was simulated: it only relabelled, so loss between versions is not judged"
	gapAssumed    = "pods need these and no release ships them, so they were assumed to be made at run time"
	gapStatus     = "no operator ran, so their status was assumed to be healthy"
	gapUnused     = "these CRDs change and no object of theirs was given (use --objects and --objects-after)"
	gapLagging    = "the server could not be seen to act on these changes before the next step"
)

// noteGaps records what a leg did not exercise. The refusal of a foreign kind moves from the record to there.
func (s *stage) noteGaps(l leg, record *evidence.Record) {
	gaps := &s.report.NotExercised
	defined := s.manifests.Definitions()
	record.Refusals = slices.DeleteFunc(record.Refusals, func(r *evidence.Refusal) bool {
		kind := r.Object.Key().GroupKind
		foreign := r.Reason == evidence.NotServed && !object.BuiltIn(kind) && defined[kind] == nil
		if foreign {
			gaps.Add(gapForeign, r.Object.Ref().String())
			// A deployer that got all the rest in has failed on this alone.
			if record.Failure != nil && len(record.Failure.Unapplied) == 0 {
				record.Failure = nil
			}
		}
		return foreign
	})
	for _, what := range s.catchUp.missed() {
		gaps.Add(gapLagging, what)
	}
	for _, o := range l.To.Objects {
		if s.live[o.Key()] != nil && record.Simulated {
			s.noteSimulation(o)
		}
	}
	if l.Direction != finding.Rollback {
		return
	}
	for kind, crd := range l.To.Set().Definitions() {
		other := l.From.Get(object.KeyOf(crd))
		given := func(o *release.Object) bool { return o.Key().GroupKind == kind }
		if other != nil && !reflect.DeepEqual(other.Object["spec"], crd.Object["spec"]) && !slices.ContainsFunc(slices.Concat(s.Objects.Objects, s.ObjectsAfter.Objects), given) {
			gaps.Add(gapUnused, crd.GetName())
		}
	}
}

func (s *stage) noteSimulation(o *release.Object) {
	gaps, kind := &s.report.NotExercised, o.Key().GroupKind
	switch hooks := object.Webhooks(o.Unstructured); {
	case object.Workload(kind):
		gaps.Add(gapPods, o.Ref().String())
	case len(hooks) > 0 && kind == object.CRD:
		gaps.Add(gapConversion, o.GetName())
	case len(hooks) > 0:
		gaps.Add(gapAdmission, o.Ref().String())
	case !object.BuiltIn(kind):
		gaps.Add(gapStatus, o.Ref().String())
	}
	for _, need := range object.Needs(o.Unstructured) {
		shipped := func(r *release.Release) bool { m := r.Get(need.Key); return m != nil && need.MetBy(m.Unstructured) }
		if !need.MetBy(s.live[need.Key]) && !slices.ContainsFunc(s.all(), shipped) {
			gaps.Add(gapAssumed, need.String())
		}
	}
}
