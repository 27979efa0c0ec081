package rules

import (
	"fmt"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var crdVersionRemoved = Rule{
	Name:    "crd-version-removed",
	Meaning: "A version leaves a CRD while objects are stored in it, or while their managed fields name it.",
	observe: func(j *judgement) {
		j.storedVersionsRemoved()
		j.managedVersionsRemoved()
	},
}

var versionsField = object.Fields("spec", "versions")

func (j *judgement) storedVersionsRemoved() {
	for _, r := range j.claim(func(r *evidence.Refusal) bool { return r.Reason == evidence.StoredVersion }) {
		j.report(finding.Finding{
			Severity: finding.Blocker, Object: r.Object.Ref(), Evidence: j.places(r.Object.Key(), versionsField),
			Cause: fmt.Sprintf("%s has no version %s, which is in status.storedVersions, so the server refuses the CRD", j.To.Name, r.By),
			Next: j.either(
				fmt.Sprintf("keep %s in spec.versions (served: false will do) until every object has been rewritten in the new storage version and %[1]s is out of status.storedVersions", r.By),
				fmt.Sprintf("leave the CRD as it is when you roll back; or add %s in one release and make it the storage version only in the next", r.By)),
		})
	}
}

func (j *judgement) managedVersionsRemoved() {
	for _, crd := range j.After.List(object.CRD, "") {
		kind := object.Defines(crd)
		refusals := j.claim(func(r *evidence.Refusal) bool {
			return r.Reason == evidence.ManagedVersion && r.Object.Key().GroupKind == kind
		})
		if len(refusals) == 0 {
			continue
		}
		version := refusals[0].By
		names := spell(refusals, func(r *evidence.Refusal) string { return r.Object.Ref().String() })
		j.report(finding.Finding{
			Severity: finding.Blocker, Object: object.Ref(crd),
			Cause: fmt.Sprintf("%s has no version %s, which the managed fields of %s name; the server now refuses every server-side apply to %s",
				j.To.Name, version, series(names, mostNamed), byCount(names, "it", "them")),
			Next: fmt.Sprintf("keep %s in spec.versions (served: false will do), or first clear the managed fields that name it: "+
				`kubectl patch --type=merge -p '{"metadata":{"managedFields":[{}]}}'`, version),
			Evidence: append(j.places(object.KeyOf(crd), versionsField), refusals[0].Object.Source.String()),
		})
	}
}
