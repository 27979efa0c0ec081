package rules

import (
	"fmt"
	"slices"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var replicaSetLoop = Rule{
	Name:    "replicaset-loop",
	Meaning: "ReplicaSets never match their Deployment's template, so its controller makes new ones without end.",
	Example: "A feature gate is switched off. The Deployment keeps the gated field that it had, and each new ReplicaSet loses it.",
	WayOut:  "Take the field out of the template, switch the gate on, or keep mutating admission away from ReplicaSets. spec.paused stops a storm.",
	Blocks:  "a dry run of the ReplicaSet comes back changed, which takes --live",
	observe: func(j *judgement) {
		for _, m := range j.Mismatches {
			changes := spell(m.Dropped, func(d object.Difference) string {
				if d.Got == nil {
					return "drops " + d.Path.String()
				}
				return "changes " + d.Path.String()
			})
			changes = append(changes, spell(m.Added, func(d object.Difference) string { return "adds " + d.Path.String() })...)
			j.report(finding.Finding{
				Severity: finding.Blocker, Object: m.Object.Ref(),
				Cause:    fmt.Sprintf("in each new ReplicaSet the server %s, so none ever matches the Deployment, and its controller makes them without end", series(changes, mostNamed)),
				Next:     "make the template what a ReplicaSet ends up with, switch the field's feature gate on, or keep mutating admission away from ReplicaSets",
				Evidence: []string{m.Object.Source.At(slices.Concat(m.Dropped, m.Added)[0].Path).String()},
			})
		}
	},
}
