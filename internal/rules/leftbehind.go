package rules

import (
	"fmt"
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
)

var leftBehind = Rule{
	Name:    "left-behind",
	Meaning: "An object of the other release stays in the cluster.",
	Example: "kubectl apply leaves the old release's webhook configuration in force.",
	WayOut:  "Delete it once nothing needs it, or use a deployer that prunes.",
	observe: func(j *judgement) {
		for _, o := range plan.Leaving(j.From, j.To) {
			refused := slices.ContainsFunc(j.Refusals, func(r *evidence.Refusal) bool { return r.Act == evidence.Prune && r.Object == o })
			if !j.stays(o.Key()) || refused || j.reported(dataRemoved.Name, o.Ref()) {
				continue
			}
			f := finding.Finding{
				Severity: finding.Info, Object: o.Ref(), Evidence: []string{o.Source.String()},
				Cause: fmt.Sprintf("it is in %s and not in %s, and stays in the cluster", j.From.Name, j.To.Name),
				Next:  "delete it once nothing needs it, or use a deployer that prunes",
			}
			switch {
			case j.To.Payload:
				f.Next = `delete it once nothing needs it, or ship it in ` + j.To.Name + ` annotated release.openshift.io/delete: "true"`
			case o.Keep:
				f.Next = "it asks not to be pruned; delete it by hand once nothing needs it"
			}
			if kind := o.Key().GroupKind; object.Gatekeeper(kind) || object.Workload(kind) && kind != object.Job {
				f.Severity = finding.Warning
				f.Cause += ", where it goes on working"
			}
			j.report(f)
		}
	},
}
