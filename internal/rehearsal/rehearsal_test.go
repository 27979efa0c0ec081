package rehearsal

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/report"
	"github.com/changeover-project/changeover/internal/scenario"
)

// rehearse runs the parts from, to, with, objects and objects-after in a lab of their own.
// It also returns all that a user could be shown.
func rehearse(t *testing.T, namespace string, parts []*release.Release) (*report.Report, string) {
	t.Helper()
	var shown bytes.Buffer
	progress := report.NewProgress(&shown)
	result, err := Run(t.Context(),
		itinerary.Input{From: parts[0], To: parts[1], With: parts[2], Objects: parts[3], ObjectsAfter: parts[4]},
		Options{Programs: labtest.Programs(t), Namespace: namespace, Timeout: 2 * time.Minute, Progress: progress})
	progress.Close()
	t.Log("\n" + shown.String())
	if err != nil {
		t.Fatal(err)
	}
	for _, format := range report.Formats() {
		if err := format.Write(&shown, result); err != nil {
			t.Fatal(err)
		}
	}
	for _, gap := range result.NotExercised {
		if gap.Reason == gapLagging {
			t.Errorf("the canaries did not show for %v", gap.Subjects)
		}
	}
	for _, f := range result.Findings {
		if f.Cause == "" || f.Next == "" || len(f.Evidence) == 0 {
			t.Errorf("a finding lacks its cause, next step or evidence: %+v", f)
		}
	}
	return result, shown.String()
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, s := range scenario.All(t) {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			result, shown := rehearse(t, scenario.Namespace, scenario.Load(t, s.Dir, scenario.Namespace, "from", "to", "with", "objects", "objects-after"))
			s.Check(t, "rehearse", result.Findings, result.NotExercised, shown)
		})
	}
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	for _, pair := range slices.Concat(scenario.Pairs(t, "cases"), scenario.Pairs(t, "releases")) {
		t.Run(pair.Name, func(t *testing.T) {
			t.Parallel()
			result, shown := rehearse(t, "default", scenario.Load(t, pair.Dir, "default", "from", "to", "with", "objects", "objects-to"))
			// From 1.36 a server holds numbers to their format, whichever version it emulates.
			if strings.Contains(result.Kubernetes, "emulated") && strings.Contains(shown, "with format int32") {
				t.Skipf("%s refuses the pair's objects, which the version of its truth took", result.Kubernetes)
			}
			pair.Check(t, result.Findings)
		})
	}
}

func TestOpenShiftLosesItsTopology(t *testing.T) {
	t.Parallel()
	result, _ := rehearse(t, "default", scenario.Load(t, scenario.Shared(t, "openshift"), "default", "4.7", "4.8", "with", "none", "objects"))
	var blockers []finding.Finding
	for _, f := range result.Findings {
		if f.Severity == finding.Blocker && f.Direction == finding.Rollback {
			blockers = append(blockers, f)
		}
	}
	if len(blockers) != 1 || scenario.Summary(blockers[0]) != "blocker rollback crd-field-pruned CustomResourceDefinition infrastructures.config.openshift.io" ||
		!strings.Contains(blockers[0].Cause, "status.controlPlaneTopology and status.infrastructureTopology") {
		t.Errorf("the rollback's blockers are %+v", blockers)
	}
}

func TestBlockedRollbackExample(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(scenario.Root(t), "examples", "blocked-rollback")
	result, _ := rehearse(t, "default", scenario.Load(t, dir, "default", "from", "to", "with", "objects", "objects-after"))
	var got []string
	for _, f := range result.Findings {
		got = append(got, scenario.Summary(f))
	}
	want := []string{
		"blocker rollback crd-field-pruned CustomResourceDefinition sites.platform.example.com",
		"blocker rollback pod-refused Deployment storage-operator",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("found %q, want %q", got, want)
	}
	if cause := result.Findings[1].Cause; !strings.Contains(cause, "stops at level 20: policy cpu-partitioning reads status.topology") {
		t.Errorf("the refusal is not traced to the lost field: %s", cause)
	}
	if place, want := result.Findings[0].Evidence[2], filepath.Join(dir, "objects-after", "site.yaml:10"); place != want {
		t.Errorf("the lost value is placed at %s, want %s", place, want)
	}
	// The controller's own event shows that a real pod was refused, and not just a dry run.
	if !slices.ContainsFunc(result.Timeline, func(m evidence.Moment) bool {
		return m.What == evidence.WarningEvent && m.Object.Name == "storage-operator" && strings.HasPrefix(m.Detail, "FailedCreate")
	}) {
		t.Error("the timeline has no FailedCreate event for the operator")
	}
}
