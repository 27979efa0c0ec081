package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/finding"
)

const (
	// widest keeps lines readable on a wide terminal.
	widest = 110
	// mostSubjects bounds a list of what was not exercised. The other formats have all of it.
	mostSubjects = 3
)

// writeText ends with the verdict, which is then what stays on the screen.
func writeText(w io.Writer, r *Report) error {
	p := page{terminal: terminalOf(w)}
	for _, group := range alike(r.Findings) {
		p.findings(group)
	}
	if len(r.UnusedWaivers) > 0 {
		fmt.Fprintf(&p, "\n%s\n", p.paint(bold, "Unused waivers"))
	}
	for _, waiver := range r.UnusedWaivers {
		p.paragraph("  - ", unusedWaiver(waiver))
	}
	if len(r.NotExercised) > 0 {
		fmt.Fprintf(&p, "\n%s\n", p.paint(bold, r.GapsHeading()))
	}
	for _, gap := range r.NotExercised {
		subjects := strings.Join(gap.Subjects[:min(len(gap.Subjects), mostSubjects)], ", ")
		if more := len(gap.Subjects) - mostSubjects; more > 0 {
			subjects += fmt.Sprintf(" and %d more", more)
		}
		p.paragraph("  - ", gap.Reason+": "+subjects)
	}
	fmt.Fprintf(&p, "\n%s\n", p.paint(bold, oneLine(fmt.Sprintf("%s to %s, on Kubernetes %s", r.From.Name, r.To.Name, r.Kubernetes))))
	for _, v := range r.verdicts() {
		fmt.Fprintf(&p, "  %-9s %s", v.Direction, p.paint(styleOf(v.Worst), v.Word))
		if v.Tally != "" {
			fmt.Fprintf(&p, " (%s)", v.Tally)
		}
		p.WriteString("\n")
	}
	_, err := io.WriteString(w, p.String())
	return err
}

type page struct {
	strings.Builder
	terminal
}

// alike groups the findings that differ only in their object.
func alike(findings []finding.Finding) [][]finding.Finding {
	var groups [][]finding.Finding
	for _, f := range findings {
		i := slices.IndexFunc(groups, func(group []finding.Finding) bool {
			g := group[0]
			return g.Rule == f.Rule && g.Severity == f.Severity && g.Direction == f.Direction && g.Cause == f.Cause && g.Next == f.Next && g.Waived == f.Waived
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

func (p *page) findings(group []finding.Finding) {
	f := group[0]
	subject, places := f.Object.String(), f.Evidence
	if len(group) > 1 {
		subject, places = fmt.Sprintf("each of %d objects", len(group)), nil
		for _, member := range group {
			places = append(places, fmt.Sprintf("%s (%s)", strings.Join(member.Evidence[:min(len(member.Evidence), 1)], ""), member.Object))
		}
	}
	heading := strings.ToUpper(string(f.Severity)) + " on " + string(f.Direction)
	style, label, advice := styleOf(f.Severity), "  next   ", f.Next
	if waived(f) {
		heading, style, label, advice = "WAIVED "+string(f.Severity)+" on "+string(f.Direction), faint, "  reason ", f.Waived
	}
	fmt.Fprintf(p, "\n%s  %s  %s\n", p.paint(style, heading), p.paint(bold, f.Rule), oneLine(subject))
	p.paragraph("  cause  ", f.Cause)
	p.paragraph(label, advice)
	label = "  at     "
	for _, place := range places {
		fmt.Fprintf(p, "%s%s\n", p.paint(faint, label), oneLine(place))
		label = strings.Repeat(" ", len(label))
	}
}

// paragraph hangs text from a label. It wraps only on a terminal, and never inside a word, so that paths can be copied.
func (p *page) paragraph(label, text string) {
	indent := "\n" + strings.Repeat(" ", len(label))
	p.WriteString(p.paint(faint, label))
	column := len(label)
	for i, word := range strings.Fields(oneLine(text)) {
		width := len([]rune(word))
		switch {
		case i == 0:
		case p.width > 0 && column+1+width > min(p.width, widest):
			p.WriteString(indent)
			column = len(label)
		default:
			p.WriteString(" ")
			column++
		}
		p.WriteString(word)
		column += width
	}
	p.WriteString("\n")
}
