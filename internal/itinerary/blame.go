package itinerary

import (
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/finding"
)

// news returns the findings of a leg that earlier legs have not made already.
//
// A fault that the install had is not the fault of a later move. What only a second upgrade shows is
// blamed on the rollback, unless that has been blamed for the object already.
func news(known, found []finding.Finding, again bool) []finding.Finding {
	var fresh []finding.Finding
	for _, f := range found {
		repeats := slices.ContainsFunc(known, func(k finding.Finding) bool {
			if k.Object != f.Object || k.Severity.Compare(f.Severity) > 0 {
				return false
			}
			sameFault := k.Rule == f.Rule && (k.Direction == f.Direction || k.Direction == finding.Install && lastWords(k) == lastWords(f))
			return sameFault || again && k.Direction == finding.Rollback
		})
		if repeats {
			continue
		}
		if again {
			f.Direction, f.Cause = finding.Rollback, "on upgrading again after the rollback, "+f.Cause
		}
		fresh = append(fresh, f)
	}
	return fresh
}

// lastWords returns the end of what the server said, if the cause quotes it. An object can be refused for two reasons.
func lastWords(f finding.Finding) string {
	if i := strings.LastIndex(f.Cause, ": "); i >= 0 {
		return f.Cause[i:]
	}
	return ""
}
