package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
)

// hostile is text that would act in a page, a terminal or an XML file.
const hostile = "</code></title><img src=x onerror=alert(1)>\"'&]]>\x1b[2J\u202e\nBLOCKER"

func sample() *Report {
	start := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	at := func(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }
	operator := finding.Object{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "operator"}
	odd := finding.Object{APIVersion: "v1", Kind: "ConfigMap", Name: hostile}
	return &Report{
		From: Release{Version: "1.0", Name: "1.0"}, To: Release{Version: hostile, Name: hostile}, Kubernetes: "v1.34.3",
		Findings: []finding.Finding{
			{Rule: "pod-refused", Severity: finding.Blocker, Direction: finding.Rollback, Object: operator, Cause: hostile, Next: "mend it", Evidence: []string{"a.yaml:3"}},
			{Rule: "left-behind", Severity: finding.Warning, Direction: finding.Upgrade, Object: odd, Cause: "it stays", Next: hostile, Evidence: []string{hostile}},
		},
		NotExercised: finding.Gaps{{Reason: "pods were simulated", Subjects: []string{"a", "b", "c", hostile}}},
		Legs: []evidence.Leg{
			{Name: "install", Direction: finding.Install, Release: "1.0", Start: at(0), End: at(2)},
			{Name: "upgrade", Direction: finding.Upgrade, Release: hostile, Start: at(2), End: at(4)},
			{Name: "rollback", Direction: finding.Rollback, Release: "1.0", Start: at(9), End: at(11)},
		},
		Timeline: []evidence.Moment{
			{At: at(0.5), What: evidence.Created, Object: operator},
			{At: at(1), What: evidence.PodCreated, Object: operator, Pod: "old", Detail: "operator:1"},
			{At: at(2.5), What: evidence.PodCreated, Object: operator, Pod: "new", Detail: hostile},
			{At: at(3), What: evidence.PodEnded, Object: operator, Pod: "old"},
			{At: at(10), What: evidence.WarningEvent, Object: operator, Detail: "FailedCreate: " + hostile},
		},
	}
}

func render(t *testing.T, name string, r *Report) string {
	t.Helper()
	var out bytes.Buffer
	for _, format := range Formats() {
		if format.Name == name {
			if err := format.Write(&out, r); err != nil {
				t.Fatal(err)
			}
		}
	}
	return out.String()
}

func TestText(t *testing.T) {
	r := sample()
	r.To.Name = "2.0"
	r.Findings[1].Object.Name, r.Findings[1].Next, r.Findings[1].Evidence = "one", "delete it", []string{"a.yaml:1"}
	r.Findings = append(r.Findings, r.Findings[1])
	r.Findings[2].Object.Name, r.Findings[2].Evidence = "two", []string{"a.yaml:2"}
	const want = `
BLOCKER on rollback  pod-refused  Deployment shop/operator
  cause  </code></title><img src=x onerror=alert(1)>"'&]]>\x1b[2J\u202e BLOCKER
  next   mend it
  at     a.yaml:3

WARNING on upgrade  left-behind  each of 2 objects
  cause  it stays
  next   delete it
  at     a.yaml:1 (ConfigMap one)
         a.yaml:2 (ConfigMap two)

Not exercised
  - pods were simulated: a, b, c and 1 more

1.0 to 2.0, on Kubernetes v1.34.3
  upgrade   works (2 warnings)
  rollback  breaks (1 blocker)
`
	if got := render(t, "text", r); got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
	if got := render(t, "text", sample()); strings.ContainsAny(got, "\x1b\u202e") || strings.Count(got, "\nBLOCKER") != 1 {
		t.Errorf("hostile text acts on the terminal: %q", got)
	}
}

func TestJSON(t *testing.T) {
	var got struct {
		Findings []map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(render(t, "json", sample())), &got); err != nil {
		t.Fatal(err)
	}
	for field, want := range map[string]string{
		"rule": `"pod-refused"`, "severity": `"blocker"`, "direction": `"rollback"`, "next": `"mend it"`, "evidence": `["a.yaml:3"]`,
		"object": `{"apiVersion":"apps/v1","kind":"Deployment","namespace":"shop","name":"operator"}`,
	} {
		var value bytes.Buffer
		if err := json.Compact(&value, got.Findings[0][field]); err != nil || value.String() != want {
			t.Errorf("%s is %s, want %s", field, &value, want)
		}
	}
	if clean := render(t, "json", &Report{}); !strings.Contains(clean, `"findings": []`) {
		t.Errorf("a clean report has no empty list of findings: %s", clean)
	}
}

func TestJUnit(t *testing.T) {
	var got junitSuites
	if err := xml.Unmarshal([]byte(render(t, "junit", sample())), &got); err != nil {
		t.Fatal(err)
	}
	if want := (junitCounts{Tests: 5, Failures: 1, Skipped: 1}); got.junitCounts != want {
		t.Errorf("counted %+v, want %+v", got.junitCounts, want)
	}
	rollback := got.Suites[2]
	if c := rollback.Cases[0]; rollback.Name != "rollback" || c.Name != "pod-refused: Deployment shop/operator" || c.Failure.Message != strings.ReplaceAll(hostile, "\x1b", "\ufffd") {
		t.Errorf("the rollback's suite is %+v", rollback)
	}
}

func TestProgressInAPipe(t *testing.T) {
	var out bytes.Buffer
	p := NewProgress(&out)
	p.Begin("upgrade", "starting")
	p.End("2.0\x1b", sample().Findings)
	p.Close()
	if got := out.String(); !strings.HasPrefix(got, "upgrade  ") || !strings.HasSuffix(got, `s  2.0\x1b: 1 blocker, 1 warning`+"\n") {
		t.Errorf("got %q", got)
	}
}

func TestSARIF(t *testing.T) {
	r := sample()
	r.To.Path = "new release/"
	r.Findings[0].Cause, r.Findings[0].Evidence = "rules[0](x) {1}", []string{"old/a.yaml:3", "new release/a.yaml:7", "the cluster's Widget main"}
	r.Findings[1].Waived = "known"
	var got sarifLog
	if err := json.Unmarshal([]byte(render(t, "sarif", r)), &got); err != nil {
		t.Fatal(err)
	}
	first, second := got.Runs[0].Results[0], got.Runs[0].Results[1]
	if at := first.Locations[0].Physical; first.Level != "error" || at.Artifact.URI != "new%20release/a.yaml" || at.Region.StartLine != 7 || len(first.Related) != 1 {
		t.Errorf("the first result is %+v", first)
	}
	if want := `On rollback, Deployment shop/operator: rules\[0\](x) {{1}}. Next: mend it.`; first.Message.Text != want {
		t.Errorf("its message is %s, want %s", first.Message.Text, want)
	}
	if second.Level != "warning" || second.Suppressions[0].Justification != "known" {
		t.Errorf("the second result is %+v", second)
	}
}
