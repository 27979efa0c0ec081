// Package report shows findings and timelines: as text, JSON, JUnit and HTML.
//
// Text from manifests and clusters stays text in each of them.
package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/release"
)

// Report is the result of a run. Its JSON form is a public contract.
type Report struct {
	From         Release           `json:"from"`
	To           Release           `json:"to"`
	Kubernetes   string            `json:"kubernetes"`
	Findings     []finding.Finding `json:"findings"`
	NotExercised finding.Gaps      `json:"notExercised"`
	Legs         []evidence.Leg    `json:"legs"`
	Timeline     []evidence.Moment `json:"timeline"`
	// UnusedWaivers match no finding.
	UnusedWaivers []finding.Waiver `json:"unusedWaivers,omitempty"`
	// FailOn is the least severity that fails the run. Empty means a blocker.
	FailOn finding.Severity `json:"-"`
}

// Release names one side of a change.
type Release struct {
	Path    string `json:"path"`
	Version string `json:"version"`
	// Name is what people are shown.
	Name string `json:"-"`
}

// ReleaseOf names r.
func ReleaseOf(r *release.Release) Release {
	return Release{Path: r.Path, Version: r.Version, Name: r.Name}
}

// Failed reports whether any finding fails the run.
func (r *Report) Failed() bool { return slices.ContainsFunc(r.Findings, r.fails) }

func (r *Report) fails(f finding.Finding) bool {
	return f.Waived == "" && f.Severity.Compare(cmp.Or(r.FailOn, finding.Blocker)) <= 0
}

// Rehearsed is true if the legs were really run, and false for a check.
func (r *Report) Rehearsed() bool { return len(r.Legs) > 0 }

// GapsHeading is the title of what was left out.
func (r *Report) GapsHeading() string {
	if r.Rehearsed() {
		return "Not exercised"
	}
	return "Not checked"
}

func unusedWaiver(w finding.Waiver) string {
	return fmt.Sprintf("%s: the waiver of %s for %s matches no finding; remove it, or mend its rule or object", w.Source, w.Rule, w.Object)
}

// Format is one way to show a report.
type Format struct {
	Name string
	// File is its name in a report directory.
	File   string
	render func(io.Writer, *Report) error
}

// Formats lists them, the default first.
func Formats() []Format {
	return []Format{
		{"text", "report.txt", writeText},
		{"json", "report.json", writeJSON},
		{"junit", "junit.xml", writeJUnit},
		{"html", "report.html", writeHTML},
		{"sarif", "report.sarif", writeSARIF},
	}
}

// Write shows r on w.
func (f Format) Write(w io.Writer, r *Report) error { return f.render(w, r) }

// Save writes r to dir, which must exist, in every format.
func Save(dir string, r *Report) error {
	for _, format := range Formats() {
		var content bytes.Buffer
		if err := format.Write(&content, r); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, format.File), content.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func writeJSON(w io.Writer, r *Report) error {
	// A script that loops over a list should not meet null.
	whole := *r
	whole.Findings = append([]finding.Finding{}, r.Findings...)
	whole.NotExercised = append(finding.Gaps{}, r.NotExercised...)
	whole.Timeline = append([]evidence.Moment{}, r.Timeline...)
	whole.Legs = append([]evidence.Leg{}, r.Legs...)
	return encodeJSON(w, whole)
}

func encodeJSON(w io.Writer, content any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(content)
}

// verdict is the answer for one direction.
type verdict struct {
	Direction finding.Direction
	// Worst is the severity of its worst finding, or "".
	Worst finding.Severity
	// Word is the verdict itself, and Tally counts the findings.
	Word, Tally string
}

// verdicts leaves out an install that has no finding: nobody asked about it.
func (r *Report) verdicts() []verdict {
	var all []verdict
	for _, direction := range finding.Directions() {
		found := r.findingsOf(direction)
		v := verdict{Direction: direction, Worst: worst(found), Word: "works", Tally: tally(found)}
		switch {
		case v.Worst == finding.Blocker:
			v.Word = "breaks"
		case slices.ContainsFunc(found, r.fails):
			v.Word = "fails"
		case !r.Rehearsed():
			v.Word = "passes"
		}
		if direction != finding.Install || len(found) > 0 {
			all = append(all, v)
		}
	}
	return all
}

func (r *Report) findingsOf(direction finding.Direction) []finding.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f finding.Finding) bool { return f.Direction != direction })
}

// worst leaves out what is waived.
func worst(findings []finding.Finding) finding.Severity {
	findings = slices.DeleteFunc(slices.Clone(findings), waived)
	if len(findings) == 0 {
		return ""
	}
	return slices.MinFunc(findings, func(a, b finding.Finding) int { return a.Severity.Compare(b.Severity) }).Severity
}

// tally spells "2 blockers, 1 warning", or "" for no findings.
func tally(findings []finding.Finding) string {
	var parts []string
	for _, sort := range []struct {
		severity finding.Severity
		word     string
	}{{finding.Blocker, "blocker"}, {finding.Warning, "warning"}, {finding.Info, "note"}} {
		if n := finding.Count(findings, sort.severity); n > 0 {
			parts = append(parts, count(n, sort.word))
		}
	}
	if n := len(findings) - len(slices.DeleteFunc(slices.Clone(findings), waived)); n > 0 {
		parts = append(parts, fmt.Sprintf("%d waived", n))
	}
	return strings.Join(parts, ", ")
}

func waived(f finding.Finding) bool { return f.Waived != "" }

func count(n int, word string) string {
	if n == 1 {
		return "1 " + word
	}
	return fmt.Sprintf("%d %ss", n, word)
}
