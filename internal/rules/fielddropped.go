package rules

import (
	"fmt"
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

var fieldDropped = Rule{
	Name:    "field-dropped",
	Meaning: "The server accepted a field, or its removal, and stored something else.",
	Example: "A Service's manifest loses clusterIP: None. The apply succeeds, and the Service stays headless.",
	WayOut:  "Set the field to the value that you want, recreate the object, or switch the field's feature gate on.",
	Blocks:  "the change brings the difference in, and it is more than a changed value",
	observe: func(j *judgement) {
		for _, w := range j.Writes {
			j.judgeRemovals(w)
			// The release in use has lived with its own, which an install has reported.
			j.judgeUnmet(w.Object, w.Unmet(), "the server accepts it and then ", j.Direction == finding.Upgrade && j.From != nil)
		}
		for _, c := range j.Comparisons {
			key := c.Object.Key()
			// Others have a hand in these: a real operator, a built-in controller, a release, a converter.
			if !j.Simulated || object.BuiltIn(key.GroupKind) || j.To.Get(key) != nil || j.previous(key) != nil || j.relabelled(key.GroupKind) {
				continue
			}
			changed := object.Missing(object.Content(c.Held), object.Content(c.Now))
			changed = slices.DeleteFunc(changed, func(d object.Difference) bool { return j.pruned(c, d) })
			j.judgeUnmet(c.Object, changed, "at a write that does not touch them, the server ", true)
		}
	},
}

func (j *judgement) judgeUnmet(o *release.Object, unmet []object.Difference, preamble string, blames bool) {
	if len(unmet) == 0 {
		return
	}
	f := finding.Finding{
		Severity: finding.Warning, Object: o.Ref(), Evidence: []string{o.Source.At(unmet[0].Path).String()},
		Next: "see whether a feature gate is off in this Kubernetes version, or mutating admission rewrites the field; then remove it, or rehearse on your cluster's version with --kube-version",
	}
	f.Cause = preamble + series(spell(unmet, func(d object.Difference) string {
		if d.Got == nil {
			return "drops " + d.Path.String()
		}
		return fmt.Sprintf("stores %s in %s", valueOf(o, d.Got), d.Path)
	}), mostNamed)
	// A changed value is usually what someone's admission intends.
	was := j.previous(o.Key())
	if blames && slices.ContainsFunc(unmet, func(d object.Difference) bool { return d.Got == nil && (was == nil || d.Path.In(was.Object) == nil) }) {
		f.Severity = finding.Blocker
	}
	j.report(f)
}

// judgeRemovals reports the fields that left a manifest and stay in the object, though a new one would not have them.
func (j *judgement) judgeRemovals(w evidence.Write) {
	was := j.previous(w.Object.Key())
	if was == nil || w.Fresh == nil {
		return
	}
	notFresh := object.Missing(was.Object, w.Fresh.Object)
	stuck := slices.DeleteFunc(w.Lingering(was), func(d object.Difference) bool {
		return !slices.ContainsFunc(notFresh, d.Overlaps) || allocated(w.Object, d)
	})
	if len(stuck) == 0 {
		return
	}
	fields := spell(stuck, func(d object.Difference) string { return fmt.Sprintf("%s (%s)", d.Path, valueOf(was, d.Want)) })
	f := finding.Finding{
		Severity: finding.Blocker, Object: w.Object.Ref(), Evidence: j.places(w.Object.Key(), stuck[0].Path),
		Cause: fmt.Sprintf("%s no longer sets %s; the server accepts that and keeps the old value, so the object is not what a fresh install makes", j.To.Name, series(fields, mostNamed)),
		Next:  "set the field to the value you want, remove it with a merge patch, or delete the object just before the " + string(j.Direction),
	}
	if !j.Simulated {
		f.Severity = finding.Warning // An operator or an autoscaler may own the field too.
	}
	j.report(f)
}

// allocated reports whether a field is one that the server would otherwise fill with any free value.
func allocated(o *release.Object, d object.Difference) bool {
	if o.Key().GroupKind != object.Service || d.Want == "None" {
		return false
	}
	return slices.Contains([]string{"spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort", "spec.ports[].nodePort"}, d.Path.Shape())
}

func valueOf(o *release.Object, value any) string {
	if o.Key().GroupKind == object.Secret {
		return "a hidden value"
	}
	return show(value)
}
