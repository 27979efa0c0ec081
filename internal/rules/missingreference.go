package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

var missingReference = Rule{
	Name:    "missing-reference",
	Meaning: "Pods need a ConfigMap or Secret, or a key of one, that only the other release has.",
	Example: "A ConfigMap is renamed, and the volume that mounts it is not. The old one is pruned, and the next pod never starts.",
	WayOut:  "Refer to what the release ships, keep shipping it, or mark the reference optional.",
	Blocks:  "it is gone, and nothing in the release names it as something to make",
	observe: func(j *judgement) {
		users := spell(j.Comparisons, func(c evidence.Comparison) *release.Object { return c.Object })
		for _, o := range slices.Concat(j.To.Objects, users) {
			// It has run before anything is pruned.
			if o.Hook != nil && !o.Hook.After {
				continue
			}
			if needs := slices.DeleteFunc(object.Needs(o.Unstructured), func(n object.Need) bool { return !j.onlyInOther(n) }); len(needs) > 0 {
				j.reportNeeds(o, needs)
			}
		}
	},
}

func (j *judgement) onlyInOther(need object.Need) bool {
	was, now := j.previous(need.Key), j.To.Get(need.Key)
	if was == nil || was.Hook != nil || !need.MetBy(was.Unstructured) {
		return false
	}
	return now == nil || !need.MetBy(now.Unstructured)
}

func (j *judgement) reportNeeds(workload *release.Object, needs []object.Need) {
	gone := slices.DeleteFunc(slices.Clone(needs), func(n object.Need) bool { return n.MetBy(j.After[n.Key]) })
	f := finding.Finding{
		Severity: finding.Warning, Object: workload.Ref(),
		Next:     "refer to what " + j.To.Name + " ships, ship it there too, or mark the reference optional",
		Evidence: []string{workload.Source.String(), j.previous(needs[0].Key).Source.String()},
	}
	if len(gone) > 0 {
		needs = gone
	}
	f.Cause = fmt.Sprintf("its pods need %s, which %s has and %s does not; ", series(spell(needs, object.Need.String), mostNamed), j.From.Name, j.To.Name)
	switch unmade := slices.IndexFunc(gone, func(n object.Need) bool { return j.maker(n) == nil }); {
	case len(gone) == 0:
		f.Cause += "they start only for as long as it is left behind"
	case len(j.claimStalls(func(key object.Key) bool { return key == workload.Key() })) > 0 || unmade >= 0:
		f.Severity = finding.Blocker
		f.Cause += "without it no new pod starts"
	case j.Simulated:
		f.Cause += fmt.Sprintf("no new pod starts unless %s, which names it, has it made", j.maker(gone[0]).Ref())
	default:
		return // Its pods did start.
	}
	j.report(f)
}

// maker returns an object of the target that may have the need made at run time: a Certificate, a Job, or an annotated Service.
func (j *judgement) maker(need object.Need) *release.Object {
	for _, o := range j.To.Objects {
		var where any
		switch kind := o.Key().GroupKind; {
		case !object.BuiltIn(kind):
			where = []any{o.Object["spec"], o.GetName()}
		case kind == object.Service:
			where = object.Fields("metadata", "annotations").In(o.Object)
		case kind == object.Job && !slices.Contains(object.Needs(o.Unstructured), need):
			where = object.Fields("spec", "template", "spec", "containers").In(o.Object)
		}
		if (o.GetNamespace() == need.Namespace || o.GetNamespace() == "") && mentions(where, need.Name) {
			return o
		}
	}
	return nil
}

// mentions reports whether name is a whole word of any text in value.
func mentions(value any, name string) bool {
	switch v := value.(type) {
	case string:
		return slices.Contains(strings.FieldsFunc(v, func(r rune) bool { return strings.ContainsRune(" \t\n=/,\"'", r) }), name)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return mentions(item, name) })
	case map[string]any:
		for _, inner := range v {
			if mentions(inner, name) {
				return true
			}
		}
	}
	return false
}
