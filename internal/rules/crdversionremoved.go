package rules

import (
	"fmt"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

var crdVersionRemoved = Rule{
	Name:    "crd-version-removed",
	Meaning: "A version leaves a CRD while objects are stored in it, or while their managed fields name it.",
	Example: "The new release makes v1 the storage version. The old CRD has no v1, so the server refuses it on the way back.",
	WayOut:  "Add a version in one release and store in it only from the next. Before dropping one, rewrite every object and take the version out of status.storedVersions.",
	Blocks:  "the version is stored, or an object is seen to name it",
	observe: func(j *judgement) {
		j.storedVersionsRemoved()
		j.managedVersionsRemoved()
		j.otherVersionsRemoved()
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
			Cause: fmt.Sprintf("%s has no version %s, which the managed fields of %s name; the server then refuses a server-side apply to %s%s",
				j.To.Name, version, series(names, mostNamed), byCount(names, "it", "them"),
				j.tally(spell(refusals, func(r *evidence.Refusal) *release.Object { return r.Object }), len(names))),
			Next: fmt.Sprintf("keep %s in spec.versions (served: false will do), or first clear the managed fields that name it: "+
				`kubectl patch --type=merge -p '{"metadata":{"managedFields":[{}]}}'`, version),
			Evidence: append(j.places(object.KeyOf(crd), versionsField), refusals[0].Object.Source.String()),
		})
	}
}

// otherVersionsRemoved warns of a version that goes and was not seen to be in use.
func (j *judgement) otherVersionsRemoved() {
	for _, crd := range j.changedCRDs() {
		var gone []string
		for _, was := range j.crd(j.Before[object.KeyOf(crd)]).Versions {
			if was.Served && j.crd(crd).Version(was.Name) == nil {
				gone = append(gone, was.Name)
			}
		}
		if len(gone) > 0 {
			j.report(finding.Finding{
				Severity: finding.Warning, Object: object.Ref(crd), Evidence: j.places(object.KeyOf(crd), versionsField),
				Cause: fmt.Sprintf("%s has no version %s; that breaks wherever an object was once stored or written in it, though none was seen to be", j.To.Name, series(gone, mostNamed)),
				Next:  "keep it in spec.versions with served: false, or see that no client uses it and no cluster has it in status.storedVersions",
			})
		}
	}
}
