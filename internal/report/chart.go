package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
)

// chart is a timeline laid out for a page. Positions are in percent of its width.
type chart struct {
	Legs []span
	// Rows are the objects with findings, pods, refusals or probes, and Quiet the rest.
	Rows, Quiet []*row

	ids map[finding.Object]int
}

// span is a leg's stretch of the chart. Time runs evenly within one, and the time between two is left out.
type span struct {
	evidence.Leg
	Left, Width float64
	Took        string
}

// row is one object.
type row struct {
	ID     int
	Object finding.Object
	Marks  []mark
	// Lanes hold pods that do not overlap.
	Lanes [][]*bar
	Flags []flag
}

type mark struct {
	evidence.Moment
	Left float64
	When string
}

// bar is the life of a pod.
type bar struct {
	Pod, Image  string
	Left, Width float64
	// Shade tells the workload's images apart.
	Shade int
}

// flag points at a finding from the leg that it is blamed on.
type flag struct {
	Number   int
	Severity finding.Severity
	Rule     string
	// Right is the distance from the chart's right edge, and Shift counts the flags before it there.
	Right float64
	Shift int
}

const (
	// shortestLeg is the least share of the time that a leg is drawn with, so that its label fits.
	shortestLeg = 0.12
	// margin keeps marks off the edges of their leg.
	margin = 0.8
	shades = 3
)

// identity is the same for an object in every API version.
func identity(o finding.Object) finding.Object {
	o.APIVersion = ""
	return o
}

func chartOf(r *Report) *chart {
	c := &chart{Legs: spansOf(r.Legs), ids: map[finding.Object]int{}}
	var rows []*row
	rowOf := func(o finding.Object) *row {
		if c.ids[identity(o)] == 0 {
			rows = append(rows, &row{ID: len(rows) + 1, Object: o})
			c.ids[identity(o)] = len(rows)
		}
		return rows[c.ids[identity(o)]-1]
	}
	for i, f := range r.Findings {
		if at := slices.IndexFunc(c.Legs, func(s span) bool { return s.Direction == f.Direction }); at >= 0 {
			rowOf(f.Object).flag(i+1, f, round(100-c.Legs[at].Left-c.Legs[at].Width))
		}
	}
	for _, m := range r.Timeline {
		row := rowOf(m.Object)
		row.Marks = append(row.Marks, c.place(m))
	}
	for _, row := range rows {
		row.layPods()
		notable := slices.ContainsFunc(row.Marks, func(m mark) bool { return m.What == evidence.Refused || m.What == evidence.Probed })
		if len(row.Flags) > 0 || len(row.Lanes) > 0 || notable {
			c.Rows = append(c.Rows, row)
		} else {
			c.Quiet = append(c.Quiet, row)
		}
	}
	slices.SortFunc(c.Quiet, func(a, b *row) int { return cmp.Compare(a.Object.String(), b.Object.String()) })
	return c
}

func spansOf(legs []evidence.Leg) []span {
	var total, drawn float64
	for _, leg := range legs {
		total += leg.End.Sub(leg.Start).Seconds()
	}
	spans := make([]span, len(legs))
	for i, leg := range legs {
		took := leg.End.Sub(leg.Start).Seconds()
		spans[i] = span{Leg: leg, Left: drawn, Width: max(took, shortestLeg*total, 0.001), Took: fmt.Sprintf("%.1f s", took)}
		drawn += spans[i].Width
	}
	for i, s := range spans {
		spans[i].Left, spans[i].Width = round(100*s.Left/drawn), round(100*s.Width/drawn)
	}
	return spans
}

// place puts a moment in the last leg that had started by then.
func (c *chart) place(m evidence.Moment) mark {
	if len(c.Legs) == 0 {
		return mark{Moment: m}
	}
	s := c.Legs[0]
	for _, later := range c.Legs[1:] {
		if !m.At.Before(later.Start) {
			s = later
		}
	}
	into := m.At.Sub(s.Start)
	share := min(max(float64(into)/float64(max(s.End.Sub(s.Start), time.Nanosecond)), 0), 1)
	return mark{Moment: m, Left: round(s.Left + margin + share*(s.Width-2*margin)), When: fmt.Sprintf("%s %+.2f s", s.Name, into.Seconds())}
}

func (r *row) flag(number int, f finding.Finding, right float64) {
	added := flag{Number: number, Severity: f.Severity, Rule: f.Rule, Right: right}
	for _, other := range r.Flags {
		if other.Right == right {
			added.Shift++
		}
	}
	r.Flags = append(r.Flags, added)
}

// layPods turns the row's pod moments into bars, each in the first lane that is free by then.
func (r *row) layPods() {
	var images []string
	open := map[string]*bar{}
	for _, m := range r.Marks {
		switch b := open[m.Pod]; {
		case m.What == evidence.PodCreated:
			if !slices.Contains(images, m.Detail) {
				images = append(images, m.Detail)
			}
			b = &bar{Pod: m.Pod, Image: m.Detail, Left: m.Left, Width: round(100 - m.Left), Shade: slices.Index(images, m.Detail) % shades}
			open[m.Pod] = b
			free := slices.IndexFunc(r.Lanes, func(lane []*bar) bool { last := lane[len(lane)-1]; return open[last.Pod] != last })
			if free < 0 {
				free, r.Lanes = len(r.Lanes), append(r.Lanes, nil)
			}
			r.Lanes[free] = append(r.Lanes[free], b)
		case m.What == evidence.PodEnded && b != nil:
			b.Width = round(m.Left - b.Left)
			delete(open, m.Pod)
		}
	}
}

func round(percent float64) float64 { return math.Round(100*max(percent, 0)) / 100 }
