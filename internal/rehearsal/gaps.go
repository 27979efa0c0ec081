package rehearsal

import (
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/object"
)

// The reasons for which a rehearsal does not exercise something.
const (
	gapPods       = "pods were simulated, so no program ran and no image was pulled"
	gapAdmission  = "webhooks and aggregated APIs were simulated: they admitted everything, with the lab's caBundle"
	gapConversion = "conversion was simulated: it only relabelled, so loss between versions is not judged"
	gapStatus     = "no operator ran, so their status was assumed to be healthy"
	gapLagging    = "the server could not be seen to act on these changes before the next step"
)

func (s *stage) noteGaps(l itinerary.Leg) {
	gaps := &s.ledger.Gaps
	for _, what := range s.catchUp.missed() {
		gaps.Add(gapLagging, what)
	}
	for _, o := range l.To.Objects {
		switch kind, hooks := o.Key().GroupKind, object.Webhooks(o.Unstructured); {
		case s.live[o.Key()] == nil || !s.engine.Simulated:
		case object.Workload(kind):
			gaps.Add(gapPods, o.Ref().String())
		case len(hooks) > 0 && kind == object.CRD:
			gaps.Add(gapConversion, o.GetName())
		case len(hooks) > 0:
			gaps.Add(gapAdmission, o.Ref().String())
		case !object.BuiltIn(kind):
			gaps.Add(gapStatus, o.Ref().String())
		}
	}
}
