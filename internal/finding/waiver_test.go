package finding

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

var rules = []string{"pod-refused", "left-behind"}

// testdata/waivers-v1.yaml must open in every later release.
func TestVersion1(t *testing.T) {
	text, err := os.ReadFile("testdata/waivers-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := []Waiver{
		{Rule: "pod-refused", Object: Object{Kind: "Deployment", Namespace: "shop", Name: "web"}, Direction: Rollback, Reason: "we never roll back past 1.5", Source: "w:3"},
		{Rule: "left-behind", Object: Object{Kind: "ClusterRole", Name: "1.10"}, Reason: "removed by hand", Source: "w:7"},
	}
	for name, text := range map[string]string{
		"as it is":     string(text),
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n"),
		"documents":    string(text) + "---\n---\nwaivers: []\n---\nwaivers:\n",
	} {
		if got, err := ReadWaivers("w", []byte(text), rules); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadWaivers(t *testing.T) {
	const good = "rule: pod-refused, object: {kind: Pod, name: a}, reason: r"
	for text, want := range map[string]string{
		"waivers: [":                                          "w: broken YAML: line 1",
		"version: 2":                                          "w:1: version 2 of the format is not known",
		"waiver: []":                                          `w:1: "waiver" is no key here; use version, waivers`,
		"just text":                                           "w:1: this is no list of waivers",
		"- {" + good + "}\n- pod-refused":                     "w:2: this is no mapping",
		"- {" + good + ", directon: rollback}":                `"directon" is no key here`,
		"- {" + good + ", direction: back}":                   `"back" is no direction`,
		"- {" + good + ", reason: again}":                     `mapping key "reason" already defined`,
		"- {rule: pod-refuse, reason: r}":                     `there is no rule "pod-refuse"`,
		"- {rule: pod-refused, reason: r}":                    "the waiver names no object",
		"- {rule: pod-refused, object: Pod/a}":                "this is no mapping; write one with the keys kind, namespace, name",
		"- {rule: pod-refused, object: {kind: Pod, name: a}}": "the waiver has no reason",
	} {
		if _, err := ReadWaivers("w", []byte(text), rules); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestWaive(t *testing.T) {
	web := Object{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
	findings := []Finding{{Rule: "a", Object: web, Direction: Upgrade}, {Rule: "a", Object: web, Direction: Rollback}, {Rule: "b", Object: web}}
	web.APIVersion = ""
	elsewhere := Waiver{Rule: "b", Object: Object{Kind: "Deployment", Name: "web"}, Reason: "no namespace"}
	unused := Waive(findings, []Waiver{{Rule: "a", Object: web, Direction: Rollback, Reason: "why"}, elsewhere})
	if got := findings[0].Waived + "|" + findings[1].Waived + "|" + findings[2].Waived; got != "|why|" || !reflect.DeepEqual(unused, []Waiver{elsewhere}) {
		t.Errorf("waived %q, with %+v unused", got, unused)
	}
}
