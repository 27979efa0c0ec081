package preflight

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/object"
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

func TestAnOldCRDServesItsObjectsOnAnOldKubernetes(t *testing.T) {
	r := labtest.Release(t, "default", scenario.Render(t, `{{widget "main" "spec: {size: 1}"}}`+
		`{{object "apiextensions.k8s.io/v1beta1" "CustomResourceDefinition" "widgets.example.com" "spec: {group: example.com, version: v1, names: {kind: Widget, plural: widgets}}"}}`))
	for minor, want := range map[int][]string{21: nil, 22: {"blocker install api-not-served CustomResourceDefinition widgets.example.com"}} {
		in := itinerary.Input{From: r, To: r, With: release.Join(), Objects: release.Join(), ObjectsAfter: release.Join()}
		if got := summaries(Offline(in, minor).Findings); !slices.Equal(got, want) {
			t.Errorf("1.%d: found %q, want %q", minor, got, want)
		}
	}
}

// mangle puts junk in the place of some value below v.
func mangle(t *rapid.T, v any) any {
	deeper := rapid.IntRange(0, 5).Draw(t, "deeper") > 0
	if m, ok := v.(map[string]any); ok && len(m) > 0 && deeper {
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(m))).Draw(t, "field")
		m[name] = mangle(t, m[name])
		return m
	}
	if l, ok := v.([]any); ok && len(l) > 0 && deeper {
		i := rapid.IntRange(0, len(l)-1).Draw(t, "item")
		l[i] = mangle(t, l[i])
		return l
	}
	return rapid.SampledFrom([]any{nil, "x", int64(-1), true, []any{}, []any{nil}, map[string]any{}, []any{map[string]any{}}}).Draw(t, "junk")
}

// No server stands between a manifest and the forecast, so that meets every shape that a typo can make.
func TestMangledManifestsGetAVerdict(t *testing.T) {
	scenarios := scenario.All(t)
	rapid.Check(t, func(rt *rapid.T) {
		s := rapid.SampledFrom(scenarios).Draw(rt, "scenario")
		parts := scenario.Load(t, s.Dir, scenario.Namespace, "from", "to", "with", "objects", "objects-after")
		for range 4 {
			o := rapid.SampledFrom(slices.Concat(parts[0].Objects, parts[1].Objects, parts[3].Objects)).Draw(rt, "object")
			for _, field := range slices.Sorted(maps.Keys(object.Content(o.Unstructured))) {
				o.Object[field] = runtime.DeepCopyJSONValue(mangle(rt, o.Object[field]))
			}
		}
		for _, f := range offline(parts...).Findings {
			if f.Cause == "" || f.Next == "" || f.Object.Name == "" {
				rt.Errorf("a finding is not whole: %+v", f)
			}
		}
	})
}
