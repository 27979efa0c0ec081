package rules

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/schema"
)

var crdFieldPruned = Rule{
	Name:    "crd-field-pruned",
	Meaning: "The target schema lacks a field, so an object loses what it holds there at its next write.",
	Example: "The new release adds status.topology, and an object holds SingleReplica there. The old CRD comes back, the object is written once, and the value is gone for good.",
	WayOut:  "Leave the newer CRD in place when you roll back. When removing a field, keep it as deprecated until no object uses it.",
	Blocks:  "an object holds a value there, other than the default; or a policy reads the field",
	observe: func(j *judgement) {
		for _, crd := range j.changedCRDs() {
			if losses := j.losses(crd); len(losses) > 0 {
				j.reportLosses(crd, losses)
			} else if fields := j.removedFields(crd); len(fields) > 0 {
				j.reportRemovedFields(crd, fields)
			}
		}
	},
}

// removal is a field that a version of a CRD had before the change, and lacks after it.
type removal struct {
	path object.Path
	was  *schema.Version
}

// loss is a value that an object held in such a field.
type loss struct {
	removal
	holder *release.Object
	value  any
	// harmless is true for the old schema's default or an empty list, unless a policy reads the field.
	harmless bool
}

// losses lists what objects of a CRD lost to its new schema, the harmful first.
func (j *judgement) losses(crd *unstructured.Unstructured) []loss {
	var harmful, harmless []loss
	for _, c := range j.Comparisons {
		was := j.crd(j.Before[object.KeyOf(crd)]).Version(c.Held.GroupVersionKind().Version)
		if c.Object.Key().GroupKind != object.Defines(crd) || was == nil {
			continue
		}
		for _, d := range object.Missing(object.Content(c.Held), object.Content(c.Now)) {
			switch l := (loss{removal: removal{d.Path, was}, holder: c.Object, value: d.Want}); {
			case !j.pruned(c, d):
			case (reflect.DeepEqual(was.Default(d.Path), d.Want) || reflect.DeepEqual(d.Want, []any{})) && !j.policyReads(crd, d.Path):
				l.harmless = true
				harmless = append(harmless, l)
			default:
				harmful = append(harmful, l)
			}
		}
	}
	return append(harmful, harmless...)
}

// pruned reports whether an object lost a value because its CRD's schema lacks the field.
func (j *judgement) pruned(c evidence.Comparison, d object.Difference) bool {
	crd := j.crd(j.definitions[c.Object.Key().GroupKind])
	if crd == nil || d.Got != nil {
		return false
	}
	version := crd.Version(c.Now.GroupVersionKind().Version)
	if crd.Converts() {
		// Where the value belongs in another version is the converter's secret.
		return c.Held.GetAPIVersion() == c.Now.GetAPIVersion() && !version.Keeps(d.Path)
	}
	return !version.Keeps(d.Path) || !crd.Storage().Keeps(d.Path)
}

// removedFields compares the schemas of the versions that a CRD served before the change and still has.
func (j *judgement) removedFields(crd *unstructured.Unstructured) []removal {
	before, after := j.crd(j.Before[object.KeyOf(crd)]), j.crd(crd)
	if before == nil {
		return nil
	}
	var removed []removal
	for was, now := range before.Successions(after) {
		for _, path := range was.Compare(now).Removed {
			removed = append(removed, removal{path, was})
		}
	}
	return removed
}

func (j *judgement) reportLosses(crd *unstructured.Unstructured, losses []loss) {
	f := j.prunedFinding(crd, losses[0].removal)
	if !losses[0].harmless {
		f.Severity = finding.Blocker
		losses = slices.DeleteFunc(losses, func(l loss) bool { return l.harmless })
	}
	// One holder stands for all that lose the same field.
	var fields, holders []string
	values := map[string][]string{}
	for _, l := range losses {
		if slices.Contains(fields, l.path.Shape()) {
			continue
		}
		if fields = append(fields, l.path.Shape()); len(fields) <= mostLost {
			holder := l.holder.Ref().String()
			holders, values[holder] = append(holders, holder), append(values[holder], show(l.value))
			f.Evidence = append(f.Evidence, l.holder.Source.At(l.path).String())
		}
	}
	holdings := spell(distinct(holders), func(holder string) string { return holder + " holds " + series(values[holder], mostNamed) })
	f.Cause = fmt.Sprintf("%s has no %s; %s there%s at its next write", j.To.Name, series(fields, mostLost),
		series(holdings, mostNamed), byCount(holders, " and loses "+byCount(fields, "it", "them"), ", and each loses that"))
	f.Cause += j.tally(spell(losses, func(l loss) *release.Object { return l.holder }), len(holdings))
	first := losses[0]
	switch fallback := first.was.Default(first.path); {
	case first.harmless:
		f.Cause += "; that is only the default, or empty"
	case fallback != nil && !reflect.DeepEqual(fallback, first.value):
		f.Cause += fmt.Sprintf("; under %s again, %s reads as the default %s", j.From.Name, first.path, show(fallback))
	}
	j.report(f)
}

func (j *judgement) reportRemovedFields(crd *unstructured.Unstructured, removed []removal) {
	f := j.prunedFinding(crd, removed[0])
	fields := spell(removed, func(r removal) string { return r.path.Shape() })
	f.Cause = fmt.Sprintf("%s has no %s; an object that holds a value there loses it at its next write, though none was seen to",
		j.To.Name, series(fields, 2*mostNamed))
	j.report(f)
}

func (j *judgement) prunedFinding(crd *unstructured.Unstructured, first removal) finding.Finding {
	return finding.Finding{
		Severity: finding.Warning, Object: object.Ref(crd),
		Evidence: j.places(object.KeyOf(crd), first.was.Declaration(first.path)),
		Next: j.either(
			"keep the field in the CRD, as deprecated, until every object has moved its value elsewhere",
			"leave the newer CRD in place when you roll back, or ship the field in a release before the one that uses it"),
	}
}
