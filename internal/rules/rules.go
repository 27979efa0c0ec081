// Package rules judges a change between releases on the evidence of it. It does no I/O.
//
// A rule is one value in one file. To add one, write that file and put the value in All.
package rules

import (
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/schema"
)

// Rule finds one sort of fault.
type Rule struct {
	Name string
	// Meaning says in one sentence what a finding of it means.
	Meaning string
	// Example and WayOut are for the manual, in whole sentences.
	Example, WayOut string
	// Blocks completes "It is a blocker when". It is empty for a rule that never is.
	Blocks string
	// observe reports the faults that the evidence shows. It claims the refusals and stalls that it
	// explains, so that no later rule reports a symptom of the same cause.
	observe func(*judgement)
}

// All lists the rules in the order that they judge: causes before their symptoms, and those that
// take whatever is left unexplained last.
func All() []Rule {
	return []Rule{
		dataRemoved, leftBehind,
		crdVersionRemoved, crdFieldPruned, crdSchemaTightened,
		webhookDeadlock, missingReference, podRefused,
		immutableField, apiNotServed, fieldDropped,
		replicaSetLoop, noLeaderLock, lockChanged,
		applyRejected, rolloutStuck,
	}
}

// Change is one move between releases.
type Change struct {
	Direction finding.Direction
	// From is nil when To goes onto an empty cluster.
	From, To *release.Release
}

// Judge returns the findings that the record shows, at most one for each rule and object.
func Judge(change Change, record evidence.Record, schemas *schema.Cache) []finding.Finding {
	j := newJudgement(change, record, schemas)
	for _, rule := range All() {
		j.rule = rule.Name
		rule.observe(j)
	}
	return slices.Clip(j.findings)
}
