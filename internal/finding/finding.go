// Package finding holds what every command reports: a fault, its cause and the way out.
//
// The JSON form of these types is a public contract. Fields may be added, never changed.
package finding

import (
	"cmp"
	"slices"
)

// Severity says how sure it is that a finding does harm.
type Severity string

const (
	// Blocker has evidence that something breaks or is lost.
	Blocker Severity = "blocker"
	// Warning could do harm, depending on what cannot be seen from here.
	Warning Severity = "warning"
	// Info is worth knowing and does no harm.
	Info Severity = "info"
)

// Direction is the move between releases that a finding is blamed on.
type Direction string

// The directions, in the order in which a cluster meets them.
const (
	Install  Direction = "install"
	Upgrade  Direction = "upgrade"
	Rollback Direction = "rollback"
)

// Directions lists every direction in the order of a report.
func Directions() []Direction { return []Direction{Install, Upgrade, Rollback} }

// Object names a Kubernetes object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Finding is one cause, however many symptoms it has.
type Finding struct {
	Rule      string    `json:"rule"`
	Severity  Severity  `json:"severity"`
	Direction Direction `json:"direction,omitempty"`
	// Object is what the user must change.
	Object Object `json:"object"`
	Cause  string `json:"cause"`
	Next   string `json:"next"`
	// Evidence holds places as "file:line", the one to edit first.
	Evidence []string `json:"evidence"`
	// Waived is the reason of the waiver that accepts it, if there is one.
	Waived string `json:"waived,omitempty"`
}

// Compare orders severities from the worst down.
func (s Severity) Compare(other Severity) int {
	order := []Severity{Blocker, Warning, Info}
	return cmp.Compare(slices.Index(order, s), slices.Index(order, other))
}

// Sort puts the worst findings first, in an order that does not depend on timing.
func Sort(findings []Finding) {
	directions := Directions()
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			a.Severity.Compare(b.Severity),
			cmp.Compare(slices.Index(directions, a.Direction), slices.Index(directions, b.Direction)),
			cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Object.String(), b.Object.String()),
		)
	})
}

// Count returns how many findings have the severity, and are not waived.
func Count(findings []Finding, severity Severity) int {
	n := 0
	for _, f := range findings {
		if f.Severity == severity && f.Waived == "" {
			n++
		}
	}
	return n
}
