package rules

import (
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var rolloutStuck = Rule{
	Name:    "rollout-stuck",
	Meaning: "An object never becomes healthy, or never goes, and no better cause is known.",
	Example: "A CRD is never established, since another has one of its names; or on a real cluster an image cannot be pulled.",
	WayOut:  "The cause says what it waits for. Mend that, or raise --timeout if it is only slow.",
	Blocks:  "it is found at all",
	observe: func(j *judgement) {
		for _, s := range j.claimStalls(func(object.Key) bool { return true }) {
			j.report(finding.Finding{
				Severity: finding.Blocker, Object: s.Object.Ref(), Evidence: []string{s.Object.Source.String()},
				Cause: j.stopsAt(s.Level) + quote(s.Message),
				Next:  "mend what it waits for, which its events on the timeline show; if it is only slow, raise --timeout",
			})
		}
	},
}
