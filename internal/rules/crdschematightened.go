package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

var crdSchemaTightened = Rule{
	Name:    "crd-schema-tightened",
	Meaning: "Objects that were valid before are invalid after.",
	Example: "spec.owner becomes required. An object that lacks it can still be relabelled, since the server lets unchanged values through, but it cannot be edited there or restored from a backup.",
	WayOut:  "Mend the objects first, give the field a default, or loosen the schema. On the way back, leave the newer CRD in place.",
	Blocks:  "an object is seen to fail",
	observe: func(j *judgement) {
		for _, crd := range j.After.List(object.CRD, "") {
			if invalid := slices.Concat(j.refusedAsInvalid(crd), j.invalidStatuses(crd)); len(invalid) > 0 {
				j.reportInvalid(crd, invalid)
			}
		}
		for _, crd := range j.changedCRDs() {
			j.reportTightenings(crd)
		}
	},
}

// invalidity is why the new schema does not take a user's object.
type invalidity struct {
	object  *release.Object
	message string
	field   object.Path
}

func (j *judgement) refusedAsInvalid(crd *unstructured.Unstructured) []invalidity {
	var invalid []invalidity
	for _, r := range j.claim(func(r *evidence.Refusal) bool {
		return r.Object.Key().GroupKind == object.Defines(crd) && (r.Reason == evidence.Invalid || r.Reason == evidence.Immutable) &&
			(r.Act == evidence.Use || r.Act == evidence.Copy || r.Act == evidence.Restore)
	}) {
		// What is stored may be invalid through the simulated conversion. The copy is made from the file.
		if r.Act == evidence.Use && j.relabelled(object.Defines(crd)) {
			continue
		}
		invalid = append(invalid, invalidity{r.Object, r.Message, firstField(r)})
	}
	return invalid
}

func (j *judgement) invalidStatuses(crd *unstructured.Unstructured) []invalidity {
	var invalid []invalidity
	before := j.Before[object.KeyOf(crd)]
	for _, c := range j.Comparisons {
		if c.Object.Key().GroupKind != object.Defines(crd) || before == nil || !object.Has(c.Now, "status") {
			continue
		}
		version := c.Now.GroupVersionKind().Version
		was, now := j.crd(before).Version(version), j.crd(crd).Version(version)
		if was == nil || len(was.InvalidStatus(c.Held)) > 0 || j.relabelled(object.Defines(crd)) && now.Name != j.crd(crd).Storage().Name {
			continue
		}
		if faults := now.InvalidStatus(c.Now); len(faults) > 0 {
			field, _, _ := strings.Cut(faults[0], ":")
			invalid = append(invalid, invalidity{c.Object, strings.Join(faults, "; "), object.ParsePath(field)})
		}
	}
	return invalid
}

func (j *judgement) reportInvalid(crd *unstructured.Unstructured, invalid []invalidity) {
	f := finding.Finding{
		Severity: finding.Blocker, Object: object.Ref(crd),
		Next: j.either(
			"mend those objects before the upgrade, or loosen the schema; an update that leaves the field alone still passes, so the fault stays hidden until one is edited or restored",
			"leave the newer CRD in place when you roll back, or mend those objects first"),
	}
	var declared object.Path
	if version := j.crd(crd).Version(invalid[0].object.GroupVersionKind().Version); version != nil {
		declared = version.Declaration(invalid[0].field)
	}
	f.Evidence = j.places(object.KeyOf(crd), declared)
	// One object stands for all that fail in the same field.
	var fields, examples []string
	for _, i := range invalid {
		if !slices.Contains(fields, i.field.Shape()) && len(fields) < mostLost {
			fields = append(fields, i.field.Shape())
			examples = append(examples, fmt.Sprintf("%s (%s)", i.object.Ref(), quote(i.message)))
			f.Evidence = append(f.Evidence, i.object.Source.At(i.field).String())
		}
	}
	f.Cause = fmt.Sprintf("the schema of %s refuses %s", j.To.Name, series(examples, mostLost))
	f.Cause += j.tally(spell(invalid, func(i invalidity) *release.Object { return i.object }), len(examples))
	j.report(f)
}

// reportTightenings warns of what could make an object invalid, where none was seen to become so.
func (j *judgement) reportTightenings(crd *unstructured.Unstructured) {
	var changes []string
	var declared object.Path
	for was, now := range j.crd(j.Before[object.KeyOf(crd)]).Successions(j.crd(crd)) {
		for _, t := range was.Compare(now).Tightened {
			if changes = append(changes, cmp.Or(t.Path.Shape(), "the object")+" "+t.How); declared == nil {
				declared = now.Declaration(t.Path)
			}
		}
	}
	if len(changes) > 0 {
		j.report(finding.Finding{
			Severity: finding.Warning, Object: object.Ref(crd), Evidence: j.places(object.KeyOf(crd), declared),
			Cause: fmt.Sprintf("in %s, %s; an object that is valid now may not be then, though none was seen to fail", j.To.Name, series(changes, mostNamed)),
			Next:  "try your real objects, with --objects and --objects-after or with `changeover check --live`",
		})
	}
}

// firstField returns the first field that a refusal names, or nil.
func firstField(r *evidence.Refusal) object.Path {
	if len(r.Fields) == 0 {
		return nil
	}
	return object.ParsePath(r.Fields[0])
}
