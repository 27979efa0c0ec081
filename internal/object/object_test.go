package object

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatal(err)
	}
	return u
}

func TestMissing(t *testing.T) {
	for _, c := range []struct {
		name, want, got string
		missing         []string
	}{
		{"defaults are no difference", `{a: 1}`, `{a: 1, b: 2}`, nil},
		{"null asks for nothing", `{a: null}`, `{}`, nil},
		{"a subtree is one difference", `{a: {b: {c: 1, d: 2}}}`, `{a: {}}`, []string{"a.b"}},
		{"false is a value", `{a: false}`, `{}`, []string{"a"}},
		{"changed", `{a: x, b: [1], c: 1}`, `{a: z, b: 1, c: {d: 1}}`, []string{"a", "b", "c"}},
		{"quantities", `{a: 0.5, b: 1024Mi, c: 2}`, `{a: 500m, b: 1Gi, c: "2"}`, nil},
		{"by name", `{l: [{name: a, v: 1}, {name: b}]}`, `{l: [{name: x}, {name: a}]}`, []string{"l[0].v", "l[1]"}},
		{"by position", `{l: [{v: 1, w: 1}, {v: 2}]}`, `{l: [{v: 1}, {v: 2}]}`, []string{"l[0].w"}},
		{"names pruned", `{l: [{name: a, v: 1}]}`, `{l: [{v: 1}]}`, []string{"l[0].name"}},
		{"another's item in front", `{l: [{v: 1}]}`, `{l: [{v: 0}, {v: 1}]}`, nil},
	} {
		var got []string
		for _, d := range Missing(parse(t, c.want).Object, parse(t, c.got).Object) {
			got = append(got, d.Path.String())
		}
		if !slices.Equal(got, c.missing) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.missing)
		}
	}
}

func TestPathSpellings(t *testing.T) {
	path := ParsePath("spec.rules[2].labels[a/b]")
	if got, want := fmt.Sprint(path, " ", path.Shape(), " ", path.Pointer()), "spec.rules[2].labels.a/b spec.rules[].labels.a/b /spec/rules/2/labels/a~1b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	parent := path[:2]
	if a, b := parent.Field("a"), parent.Field("b"); a.String() != "spec.rules.a" || b.String() != "spec.rules.b" || path[2].Index != 2 {
		t.Errorf("siblings share their steps: %s, %s, %s", a, b, path)
	}
}

func TestNeeds(t *testing.T) {
	got := fmt.Sprint(Needs(parse(t, `
apiVersion: batch/v1
kind: CronJob
metadata: {namespace: ns}
spec: {jobTemplate: {spec: {template: {spec: {
  volumes: [{secret: {secretName: a, items: [{key: k}]}}, {configMap: {name: b, optional: true}}, {projected: {sources: [{configMap: {name: c}}]}}],
  initContainers: [{envFrom: [{secretRef: {name: d}}]}],
  containers: [{env: [{value: x}, {valueFrom: {configMapKeyRef: {name: e, key: k}}}], envFrom: [{secretRef: {name: d}}]}]}}}}}`)))
	if want := "[key k of Secret ns/a ConfigMap ns/c Secret ns/d key k of ConfigMap ns/e]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBackends(t *testing.T) {
	for name, c := range map[string]struct {
		service string
		backed  bool
	}{
		"by number":      {`selector: {app: a}, ports: [{port: 443, targetPort: 9443}]`, true},
		"by name":        {`selector: {app: a}, ports: [{port: 443, targetPort: hook}]`, true},
		"unknown name":   {`selector: {app: a}, ports: [{port: 443, targetPort: https}]`, false},
		"another port":   {`selector: {app: a}, ports: [{port: 8443}]`, false},
		"other pods":     {`selector: {app: b}, ports: [{port: 443}]`, false},
		"empty selector": {`ports: [{port: 443}]`, false},
	} {
		set := Set{}
		set.Add(
			parse(t, `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: ns}, spec: {`+c.service+`}}`),
			parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: ns}, spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{ports: [{name: hook}]}]}}}}`),
			parse(t, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.a}, spec: {service: {name: s, namespace: ns}}}`),
		)
		if got := set.Backends(set.Webhooks()[0]); (len(got) == 1) != c.backed {
			t.Errorf("%s: the backends are %v", name, got)
		}
	}
}
