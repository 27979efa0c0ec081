package rules

import (
	"fmt"
	"strings"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var immutableField = Rule{
	Name:    "immutable-field",
	Meaning: "The server refuses to make this change in place.",
	Example: "A Deployment's selector gains a label, or a Job's image changes.",
	WayOut:  "Leave the field as it is, give the object a new name, or delete it just before the change.",
	Blocks:  "nothing deletes the object first, as a Job's time to live or Flux's force annotation does",
	observe: func(j *judgement) {
		for _, r := range j.claim(func(r *evidence.Refusal) bool { return r.Reason == evidence.Immutable && r.Act == evidence.Apply }) {
			key := r.Object.Key()
			f := finding.Finding{
				Severity: finding.Blocker, Object: r.Object.Ref(), Evidence: j.places(key, firstField(r)),
				Cause: fmt.Sprintf("it cannot be changed in place to what %s has: %s", j.To.Name, quote(r.Message)),
				Next:  "leave the field as it was, or give the object a new name, or delete it just before the " + string(j.Direction),
			}
			switch was := j.Before[key]; {
			case r.Object.Forced:
				f.Severity = finding.Warning
				f.Next = "it is annotated to be deleted and made anew; see that your deployer heeds that, and that it holds no state"
			case key.GroupKind == object.Job && was != nil && object.Has(was, "spec", "ttlSecondsAfterFinished"):
				f.Severity = finding.Warning
				f.Next = "wait until the finished Job's ttlSecondsAfterFinished has run out, or delete it first"
			case key.GroupKind == object.Job:
				f.Next = "delete the finished Job first, set its ttlSecondsAfterFinished, or put the version in its name"
			case strings.HasSuffix(firstField(r).String(), ".rollingUpdate"):
				f.Next = "first set the strategy's type and rollingUpdate: null with a merge patch: no apply removes what the server filled in"
			case object.HoldsData(key.GroupKind):
				f.Next = "leave the field as it is in the cluster: making this object anew would delete what it holds"
			}
			j.report(f)
		}
	},
}
