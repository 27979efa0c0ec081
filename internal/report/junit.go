package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/changeover-project/changeover/internal/finding"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Time  string      `xml:"time,attr,omitempty"`
	Cases []junitCase `xml:"testcase"`
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// writeJUnit gives each direction a suite and each finding a case. Those fail that fail the run.
func writeJUnit(w io.Writer, r *Report) error {
	all := junitSuites{Name: "changeover"}
	for _, direction := range finding.Directions() {
		all.add(r.suiteOf(direction))
	}
	gaps := junitSuite{Name: "not exercised"}
	for _, gap := range r.NotExercised {
		gaps.Cases = append(gaps.Cases, junitCase{Class: "changeover.not-exercised", Name: gap.Reason, Skipped: &junitMessage{Message: strings.Join(gap.Subjects, ", ")}})
	}
	for _, waiver := range r.UnusedWaivers {
		gaps.Cases = append(gaps.Cases, junitCase{Class: "changeover.unused-waiver", Name: waiver.Source, Skipped: &junitMessage{Message: unusedWaiver(waiver)}})
	}
	all.add(gaps)
	text, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func (r *Report) suiteOf(direction finding.Direction) junitSuite {
	var took time.Duration
	for _, leg := range r.Legs {
		if leg.Direction == direction {
			took += leg.End.Sub(leg.Start)
		}
	}
	suite := junitSuite{Name: string(direction), Time: fmt.Sprintf("%.3f", took.Seconds())}
	class, found := "changeover."+string(direction), r.findingsOf(direction)
	for _, f := range found {
		c := junitCase{Class: class, Name: f.Rule + ": " + f.Object.String()}
		text := fmt.Sprintf("%s: %s\nnext: %s\nat: %s", f.Severity, f.Cause, f.Next, strings.Join(f.Evidence, ", "))
		switch {
		case r.fails(f):
			c.Failure = &junitMessage{Message: f.Cause, Type: f.Rule, Text: text}
		case waived(f):
			c.Skipped = &junitMessage{Message: "waived: " + f.Waived, Text: text}
		default:
			c.Output = text
		}
		suite.Cases = append(suite.Cases, c)
	}
	if !slices.ContainsFunc(found, r.fails) {
		suite.Cases = append(suite.Cases, junitCase{Class: class, Name: "the " + string(direction) + " works"})
	}
	return suite
}

func (all *junitSuites) add(suite junitSuite) {
	for _, c := range suite.Cases {
		suite.count(c)
		all.count(c)
	}
	if len(suite.Cases) > 0 {
		all.Suites = append(all.Suites, suite)
	}
}

func (n *junitCounts) count(c junitCase) {
	n.Tests++
	if c.Failure != nil {
		n.Failures++
	}
	if c.Skipped != nil {
		n.Skipped++
	}
}
