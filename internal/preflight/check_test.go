package preflight

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/report"
	"github.com/changeover-project/changeover/internal/scenario"
)

// offline checks the parts from, to, with, objects and objects-after.
func offline(parts ...*release.Release) *report.Report {
	return Offline(itinerary.Input{From: parts[0], To: parts[1], With: parts[2], Objects: parts[3], ObjectsAfter: parts[4]}, 34)
}

func summaries(findings []finding.Finding) []string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, scenario.Summary(f))
	}
	return lines
}

// The rehearsal's tests hold a real server to the same files.
func TestScenarios(t *testing.T) {
	for _, s := range scenario.All(t) {
		t.Run(s.Name, func(t *testing.T) {
			result := offline(scenario.Load(t, s.Dir, scenario.Namespace, "from", "to", "with", "objects", "objects-after")...)
			var shown bytes.Buffer
			for _, format := range report.Formats() {
				if err := format.Write(&shown, result); err != nil {
					t.Fatal(err)
				}
			}
			s.Check(t, "check", result.Findings, result.NotExercised, shown.String())
		})
	}
}

func TestCorpus(t *testing.T) {
	for _, pair := range slices.Concat(scenario.Pairs(t, "cases"), scenario.Pairs(t, "releases")) {
		t.Run(pair.Name, func(t *testing.T) {
			pair.Check(t, offline(scenario.Load(t, pair.Dir, "default", "from", "to", "with", "objects", "objects-to")...).Findings)
		})
	}
}

func TestOpenShiftLosesItsTopology(t *testing.T) {
	for objects, severity := range map[string]string{"objects": "blocker", "none": "warning"} {
		findings := offline(scenario.Load(t, scenario.Shared(t, "openshift"), "default", "4.7", "4.8", "none", "none", objects)...).Findings
		i := slices.Index(summaries(findings), severity+" rollback crd-field-pruned CustomResourceDefinition infrastructures.config.openshift.io")
		if i < 0 || !strings.Contains(findings[i].Cause, "status.controlPlaneTopology") || !strings.Contains(findings[i].Cause, "status.infrastructureTopology") {
			t.Errorf("with %s as objects, no %s names both fields in %+v", objects, severity, findings)
		}
	}
}

func TestBlockedRollbackExample(t *testing.T) {
	findings := offline(scenario.Load(t, filepath.Join(scenario.Root(t), "examples", "blocked-rollback"), "default", "from", "to", "with", "objects", "objects-after")...).Findings
	want := []string{"blocker rollback crd-field-pruned CustomResourceDefinition sites.platform.example.com", "blocker rollback pod-refused Deployment storage-operator"}
	if got := summaries(findings); !slices.Equal(got, want) || !strings.Contains(findings[1].Cause, "policy cpu-partitioning reads status.topology") {
		t.Errorf("found %+v", findings)
	}
}

func TestManyFieldsAreOneShortFinding(t *testing.T) {
	crd := func(fields int) *release.Release {
		var properties []string
		for i := range fields {
			properties = append(properties, fmt.Sprintf("field%03d: {type: string}", i))
		}
		return labtest.Release(t, "default", scenario.Render(t, `{{crd "" (version "v1" true "`+strings.Join(properties, ", ")+`")}}`))
	}
	findings := offline(crd(0), crd(300), release.Join(), release.Join(), release.Join()).Findings
	if len(findings) != 1 || !strings.Contains(findings[0].Cause, " and 294 more") {
		t.Errorf("found %+v", findings)
	}
}
