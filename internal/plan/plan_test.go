package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/changeover-project/changeover/internal/release"
)

func load(t *testing.T, files map[string]string) *release.Release {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r, err := release.Load(dir, release.Options{})
	if err == nil {
		err = release.Resolve("ns", r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func manifest(apiVersion, kind, name, annotations, rest string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, annotations: {%s}}, %s}\n", apiVersion, kind, name, annotations, rest)
}

func config(name, annotations string) string {
	return manifest("v1", "ConfigMap", name, annotations, "")
}

// spell writes a step as its names (* awaited, - deleted, ! replaced), a lane as steps joined by >,
// a stage as lanes joined by &, and a barrier as |.
func spell(p Plan) string {
	var stages []string
	for _, stage := range p {
		var lanes []string
		for _, lane := range stage.Lanes {
			var steps []string
			for _, step := range lane {
				var names []string
				for _, o := range step.Objects {
					name := map[Verb]string{Delete: "-", Replace: "!"}[step.Verb] + o.GetName()
					if slices.Contains(step.Await, o) && step.Verb != Delete {
						name += "*"
					}
					names = append(names, name)
				}
				slices.Sort(names)
				steps = append(steps, strings.Join(names, ","))
			}
			lanes = append(lanes, strings.Join(steps, ">"))
		}
		if stages = append(stages, strings.Join(lanes, " & ")); stage.Barrier {
			stages = append(stages, "|")
		}
	}
	return strings.Join(strings.Fields(strings.Join(stages, " ")), " ")
}

var operator = []string{
	manifest("v1", "Namespace", "ns", "", ""),
	manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "crd", "", "spec: {group: example.com, names: {kind: Widget}}"),
	manifest("v1", "ServiceAccount", "account", "", ""),
	manifest("cert-manager.io/v1", "Certificate", "cert", "", ""),
	manifest("v1", "Service", "service", "", "spec: {selector: {app: a}, ports: [{port: 443}]}"),
	manifest("apps/v1", "Deployment", "backend", "", "spec: {template: {metadata: {labels: {app: a}}}}"),
	manifest("apps/v1", "Deployment", "other", "", ""),
	manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hook", "", "webhooks: [{clientConfig: {service: {namespace: ns, name: service}}}]"),
	manifest("example.com/v1", "Widget", "widget", "", ""),
}

func TestOrderFollowsFromKindsAndReferences(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		r := load(t, map[string]string{"all.yaml": strings.Join(rapid.Permutation(operator).Draw(rt, "order"), "")})
		if got, want := spell(Plain(nil, r)), "crd*,ns account>cert,service>backend*,other>hook>widget |"; got != want {
			rt.Errorf("install: got %s, want %s", got, want)
		}
		if got, want := spell(Remove(r.Objects)), "-hook>-cert,-widget>-crd>-backend,-other>-account,-service>-ns |"; got != want {
			rt.Errorf("removal: got %s, want %s", got, want)
		}
	})
}

func TestPlain(t *testing.T) {
	const included = `include.release.openshift.io/self-managed-high-availability: "true", `
	payload := map[string]string{
		"release-metadata":       `{"version": "4.1.0"}`,
		"0000_10_a_1.yaml":       config("a2", included) + config("gone", included+`release.openshift.io/delete: "true"`) + config("a1", included),
		"0000_10_b_1.yaml":       config("b", included),
		"0000_20_a_1.yaml":       config("before", included) + manifest("batch/v1", "Job", "job", included, "") + config("after", included),
		"0000_25_unmatched.yaml": config("serial", included),
		"0000_3_a_1.yaml":        config("last", included),
	}
	from := map[string]string{"a.yaml": config("old", "") + config("kept", "helm.sh/resource-policy: keep") + config("hook", "helm.sh/hook: pre-install")}
	for name, c := range map[string]struct {
		from, to map[string]string
		want     string
	}{
		"pruning comes before the wait": {from, map[string]string{"a.yaml": config("new", "")}, "new -old |"},
		"levels from file names": {from, map[string]string{
			"0000_10_a_x.yaml": config("a", ""), "0000_10_b-c_x.yaml": config("b", ""), "0000_9_a_x.yaml": config("last", ""),
			"rest.yaml": config("middle", "") + operator[0],
		}, "ns a & b | middle | last | -old |"},
		"levels from annotations": {nil, map[string]string{
			"a.yaml": config("ten", `changeover.dev/level: "10"`) + config("nine", `changeover.dev/level: "09"`),
		}, "nine | ten | |"},
		"hooks": {nil, map[string]string{"a.yaml": config("rest", "") + operator[0] +
			config("both", `helm.sh/hook: "pre-upgrade,post-upgrade"`) + config("early", `helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"`),
		}, "ns !early | !both | rest | !both |"},
		"payload update":  {from, payload, "a2>-gone>a1 & b | before | job | after | serial | last |"},
		"payload install": {nil, payload, "a1,a2,b,before | job | after,last,serial |"},
	} {
		t.Run(name, func(t *testing.T) {
			var from *release.Release
			if c.from != nil {
				from = load(t, c.from)
			}
			if got := spell(Plain(from, load(t, c.to))); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
