package rules

import (
	"fmt"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var noLeaderLock = Rule{
	Name:    "no-leader-lock",
	Meaning: "An operator (a Deployment that may write custom resources or status) overlaps itself in a rollout, with no lock.",
	Example: "The old and the new pod both write one status. Each undoes the other, and a conflict at start-up crashes the new one.",
	WayOut:  "Turn leader election on in both releases, or set strategy: Recreate. If it is safe to run twice, waive the finding.",
	Blocks:  "a cluster shows that the running release leads by a lock, and the other release has none",
	observe: func(j *judgement) {
		for _, h := range j.handovers() {
			f := finding.Finding{
				Severity: finding.Warning, Object: h.object.Ref(), Evidence: j.places(h.object.Key(), object.Fields("spec", "strategy")),
				Next: "set strategy: Recreate, or turn leader election on in both releases",
			}
			switch {
			case h.old.none != "" && h.new.none != "":
				f.Cause = "it has no leader lock: " + h.new.none
			case h.old.none != "":
				f.Cause = fmt.Sprintf("in %s it has no leader lock: %s", j.From.Name, h.old.none)
			case h.new.none != "":
				f.Cause = fmt.Sprintf("in %s it has no leader lock: %s", j.To.Name, h.new.none)
			default:
				continue
			}
			if h.old.held || h.new.held {
				f.Severity = finding.Blocker
			}
			f.Cause += "; a rolling update runs its old and new pods side by side, and both write"
			j.report(f)
		}
	},
}
