package rules

import (
	"fmt"
	"slices"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var lockChanged = Rule{
	Name:    "lock-changed",
	Meaning: "The two releases of an operator use different leader locks, so both lead while their pods overlap.",
	Example: "The old release locks a ConfigMap and the new one a Lease. Each finds its own lock free.",
	WayOut:  "Ship one release that holds both locks, or set strategy: Recreate in both releases.",
	Blocks:  "a cluster shows which lock the running release holds",
	observe: func(j *judgement) {
		for _, h := range j.handovers() {
			if h.old.none != "" || h.new.none != "" || h.old.excludes(h.new) {
				continue
			}
			f := finding.Finding{
				Severity: finding.Warning, Object: h.object.Ref(), Evidence: j.places(h.object.Key(), object.Fields("spec", "template")),
				Cause: fmt.Sprintf("it leads by %s in %s and by %s in %s; a rolling update runs both side by side, and both lead", h.old, j.From.Name, h.new, j.To.Name),
				Next:  "hold both locks for one release, or set strategy: Recreate",
			}
			if (h.old.held || h.new.held) && (h.old.sharesKind(h.new) || !h.old.mayShareKind(h.new)) {
				f.Severity = finding.Blocker
			}
			j.report(f)
		}
	},
}

// excludes reports whether the two locks keep their holders apart, as far as can be told.
func (l lock) excludes(other lock) bool {
	return l.sharesKind(other) && !differ(l.name, other.name) && !differ(l.namespace, other.namespace)
}

func (l lock) sharesKind(other lock) bool {
	return l.kinds == nil || other.kinds == nil || slices.ContainsFunc(l.kinds, func(kind string) bool { return slices.Contains(other.kinds, kind) })
}

func (l lock) mayShareKind(other lock) bool {
	return l.sharesKind(other) || l.perhapsConfigMap && slices.Contains(other.kinds, "ConfigMap") || other.perhapsConfigMap && slices.Contains(l.kinds, "ConfigMap")
}

// differ is false where either is not known.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
