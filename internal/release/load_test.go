package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/changeover-project/changeover/internal/object"
)

type tree map[string]string

func (files tree) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (files tree) tar(t *testing.T) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := errors.Join(w.AddFS(os.DirFS(files.write(t))), w.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func zip(t *testing.T, content []byte) []byte {
	t.Helper()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(content); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	return zipped.Bytes()
}

func load(path string, opts Options) (*Release, error) {
	r, err := Load(path, opts)
	if err != nil {
		return nil, err
	}
	return r, Resolve("apps", r)
}

func mustLoad(t *testing.T, path string, opts Options) *Release {
	t.Helper()
	r, err := load(path, opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func fromText(t *testing.T, text string) *Release {
	t.Helper()
	return mustLoad(t, Stdin, Options{Stdin: strings.NewReader(text)})
}

func keys(objects []*Object) []string {
	var names []string
	for _, o := range objects {
		names = append(names, o.Key().String())
	}
	return names
}

const (
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: first\ndata:\n  text: |\n    één\n    ---x\n"
	second = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: second\n"

	firstJSON  = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "first"}, "data": {"text": "\u00e9én\n---x\n"}}`
	secondJSON = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"second\"}\n}"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := first + "---\n" + second
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	want := fromText(t, clean).Version
	for name, files := range map[string]tree{
		"CRLF":                {"a.yaml": strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":                  {"a.yaml": strings.ReplaceAll(clean, "\n", "\r")},
		"BOM":                 {"a.yaml": "\ufeff" + clean},
		"UTF-16":              {"a.yaml": wide},
		"empty documents":     {"a.yaml": "# a\n---\n---\n" + first + "--- # b\n# c\n---\nnull\n---\n" + second + "...\n---"},
		"directive":           {"a.yaml": "%YAML 1.1\n---\n" + clean},
		"other order":         {"a.yml": second, "deep/er/b.YAML": first},
		"JSON":                {"a.json": firstJSON, "b.json": "\ufeff" + secondJSON},
		"JSON stream":         {"a.json": firstJSON + "\n" + secondJSON},
		"JSON array":          {"a.json": "[" + firstJSON + "," + secondJSON + "]"},
		"JSON as documents":   {"a.yaml": firstJSON + "\n---\n" + secondJSON},
		"List":                {"a.yaml": "apiVersion: v1\nkind: List\nitems:\n- " + firstJSON + "\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: second}}"},
		"typed list":          {"a.yaml": first + "---\n{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: second}}]}"},
		"empty List":          {"a.yaml": clean + "---\n{apiVersion: v1, kind: List, items: null}"},
		"defined twice alike": {"a.yaml": clean, "b.json": firstJSON},
		"among other files": {
			"a.yaml": clean, "README.md": "{{", "values.yaml": "kind: Deployment\nreplicas: 2", "package.json": `{"name": "x"}`,
			"cluster.yaml": "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4", ".github/ci.yml": "{{", "._a.yaml": "\x00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if r := mustLoad(t, files.write(t), Options{}); r.Version != want {
				t.Errorf("read %v with digest %s, want the two ConfigMaps with %s", keys(r.Objects), r.Version, want)
			}
		})
	}
}

func TestSources(t *testing.T) {
	files := tree{"a.yaml": first, "sub/b.yaml": second, "notes.txt": "x"}
	dir := files.write(t)
	if err := os.Symlink(dir, filepath.Join(dir, "sub", "loop")); err != nil {
		t.Fatal(err)
	}
	want := mustLoad(t, dir, Options{})
	if got := keys(want.Objects); !slices.Equal(got, []string{"ConfigMap apps/first", "ConfigMap apps/second"}) || !want.Reusable {
		t.Fatalf("the directory gave %v, reusable %t", got, want.Reusable)
	}
	for name, content := range map[string][]byte{
		"tar": files.tar(t), "tgz": zip(t, files.tar(t)), "gz": zip(t, []byte(first+"---\n"+second)), "plain": []byte(first + "---\n" + second),
	} {
		t.Run(name, func(t *testing.T) {
			fromFile := mustLoad(t, filepath.Join(tree{"release": string(content)}.write(t), "release"), Options{})
			if fromFile.Version != want.Version || fromFile.Reusable != (name == "plain") {
				t.Errorf("the file gave %v, reusable %t", keys(fromFile.Objects), fromFile.Reusable)
			}
			in, out, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer in.Close()
			go func() { _, _ = out.Write(content); _ = out.Close() }()
			if piped := mustLoad(t, fmt.Sprintf("/dev/fd/%d", in.Fd()), Options{}); piped.Name != want.Version || piped.Reusable {
				t.Errorf("the pipe gave %v, named %s, reusable %t", keys(piped.Objects), piped.Name, piped.Reusable)
			}
		})
	}
}

func TestObjectsRememberTheirLines(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var lines []string
		want := map[string]int{}
		for i := range rapid.IntRange(1, 5).Draw(rt, "objects") {
			lines = append(lines, rapid.SliceOfN(rapid.SampledFrom([]string{"", "# comment", "---", "--- # x"}), 0, 4).Draw(rt, "noise")...)
			lines = append(lines, "---")
			indent := ""
			if rapid.Bool().Draw(rt, "listed") {
				lines, indent = append(lines, "kind: List", "items:", "-"), "  "
			}
			name := fmt.Sprint("object-", i)
			want[name] = len(lines) + 1
			for _, line := range []string{"apiVersion: v1", "kind: ConfigMap", "metadata:", "  name: " + name} {
				lines = append(lines, indent+line)
			}
		}
		r := fromText(t, strings.Join(lines, rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(rt, "line end")))
		got := map[string]int{}
		for _, o := range r.Objects {
			got[o.GetName()] = o.Source.Line
			if at := o.Source.At(object.Fields("metadata", "name", "absent")); at.Line != o.Source.Line+3 {
				rt.Errorf("the name of %s is placed at %s", o.GetName(), at)
			}
		}
		if !maps.Equal(got, want) {
			rt.Errorf("lines are %v, want %v", got, want)
		}
	})
}

func TestBadInput(t *testing.T) {
	archive := tree{"a.yaml": strings.Repeat("# filler\n", 200) + first}.tar(t)
	for name, c := range map[string]struct {
		files      tree
		path, want string
	}{
		"broken YAML":            {tree{"a.yaml": second + "---\n" + second + " oops: [\n"}, "", "a.yaml:9: broken YAML"},
		"tab":                    {tree{"a.yaml": "kind: ConfigMap\nmetadata:\n\tname: a\n"}, "", "a.yaml:3: broken YAML: found character that cannot start any token; indent with spaces"},
		"broken JSON":            {tree{"a.json": "{\n\"kind\": \"List\",\n}"}, "", "a.json:3: broken JSON"},
		"cut JSON":               {tree{"a.json": "{\n\"kind\":"}, "", "a.json:2: broken JSON"},
		"template":               {tree{"a.yaml": second + "data: {{ .Values.data }}"}, "", "render it first"},
		"no separator":           {tree{"a.yaml": first + second}, "", "a.yaml:10: a second `kind` in one document"},
		"defined twice":          {tree{"a.yaml": second, "b.yaml": "\n" + second + "  namespace: apps\n  labels: {a: b}"}, "", "b.yaml:2: ConfigMap apps/second is also defined at"},
		"no kind":                {tree{"a.yaml": "apiVersion: v1\nmetadata: {name: a}"}, "", "a.yaml:1: the object has no kind"},
		"no apiVersion":          {tree{"a.yaml": "kind: Pod\nmetadata: {name: a}"}, "", "a.yaml:1: the object has no apiVersion"},
		"no name":                {tree{"a.yaml": "apiVersion: v1\nkind: Pod\nspec: {}"}, "", "a.yaml:1: the object has no metadata.name"},
		"bad apiVersion":         {tree{"a.yaml": "kind: Pod\napiVersion: a/b/c\nmetadata: {name: a}"}, "", `a.yaml:2: "a/b/c" is no API version`},
		"apiVersion in capitals": {tree{"a.yaml": "kind: Pod\napiVersion: V1\nmetadata: {name: a}"}, "", `a.yaml:2: "V1" is no API version`},
		"no-break space":         {tree{"a.yaml": "kind: Pod\napiVersion:\u00a0v1\nmetadata: {name: a}"}, "", "no-break spaces"},
		"name is a path":         {tree{"a.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: ../a}"}, "", "a.yaml:3: metadata.name of Pod may not contain '/'"},
		"number as label":        {tree{"a.yaml": second + "  labels:\n    version: 1.10\n"}, "", "a.yaml:6: metadata.labels.version is not text"},
		"level is no number":     {tree{"a.yaml": second + "  annotations:\n    changeover.dev/level: early\n"}, "", `a.yaml:6: changeover.dev/level of ConfigMap second is "early"`},
		"secret as an alias":     {tree{"a.yaml": "kind: Secret\nstringData:\n  password: *hunter2\n"}, "", "broken YAML: unknown anchor; mend"},
		"secret as a number":     {tree{"a.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  pin: 4711\n"}, "", "a.yaml:5: stringData.pin is not text; put"},
		"missing path":           {tree{}, "absent", "absent: no such file or directory; check the path"},
		"nothing in it":          {tree{"values.yaml": "a: b"}, "", "holds no Kubernetes objects to apply (not manifests: "},
		"binary":                 {tree{"a.zip": "PK\x03\x04\x00"}, "a.zip", "neither text nor a tar archive"},
		"cut archive":            {tree{"a.tar": string(archive[:1000])}, "a.tar", "a.tar: it is cut off or damaged"},
		"cut gzip":               {tree{"a.tgz": string(zip(t, archive)[:100])}, "a.tgz", "a.tgz: it is cut off or damaged"},
		"fault in an archive":    {tree{"a.tar": string(tree{"x/a.yaml": "a: ["}.tar(t))}, "a.tar", "a.tar/x/a.yaml:1: broken YAML"},
		"chart":                  {tree{"Chart.yaml": "name: a", "templates/a.yaml": "{{ if }}"}, "", "render it: <(helm template NAME "},
		"kustomization":          {tree{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": second}, "", "render it: <(kubectl kustomize "},
		"OLM bundle":             {tree{"a.yaml": "{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: a}}"}, "", "this is an OLM bundle"},
		"large object":           {tree{"a.yaml": "\n" + second + "data: {a: " + strings.Repeat("x", maxObjectBytes) + "}"}, "", "a.yaml:2: ConfigMap second is larger than the limit of 3 MiB"},
		"many objects":           {tree{"a.yaml": strings.Repeat("---\n"+second, maxObjects+1)}, "", "more objects than the limit of 50,000"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(filepath.Join(c.files.write(t), c.path), Options{})
			if fault, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) || fault.Next == "" {
				t.Errorf("got %v, want an *Error with %q", err, c.want)
			}
		})
	}
}

func TestLimitOnSize(t *testing.T) {
	dir := tree{"a.yaml": "", "b.yaml": second}.write(t)
	if err := os.Truncate(filepath.Join(dir, "a.yaml"), maxReleaseBytes+1); err != nil {
		t.Fatal(err)
	}
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "blob.bin", Size: maxReleaseBytes + 1}); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, filepath.Join(dir, "a.yaml"), Stdin} {
		if _, err := Load(path, Options{Stdin: &header}); err == nil || !strings.Contains(err.Error(), "limit of 512 MiB") {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if _, err := io.ReadAll(&capped{Reader: strings.NewReader("ab"), read: maxReleaseBytes - 1}); !errors.Is(err, errTooLarge) {
		t.Errorf("a stream past the limit gave %v", err)
	}
}

func TestResolve(t *testing.T) {
	crds := fromText(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sites.example.com}, spec: {group: example.com, scope: Cluster, names: {kind: Site}}}`)
	r, err := Load(Stdin, Options{Stdin: strings.NewReader(`
{apiVersion: example.com/v1, kind: Site, metadata: {name: a, namespace: stray}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a, namespace: stray}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, labels: {app.kubernetes.io/version: "2.0", blank: null}}}
---
{apiVersion: v1, kind: Service, metadata: {name: a, namespace: other, labels: {app.kubernetes.io/version: "2.0"}}}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a, labels: {app.kubernetes.io/version: "1.0"}}, items: []}`)})
	if err != nil {
		t.Fatal(err)
	}
	if err := Resolve("apps", crds, r); err != nil {
		t.Fatal(err)
	}
	if got, want := keys(r.Objects), []string{"Site a", "ClusterRole a", "Service apps/a", "Service other/a", "AllowList apps/a"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if r.Version != "2.0" {
		t.Errorf("the version is %s, want the commonest label", r.Version)
	}
}

func TestHooks(t *testing.T) {
	hook := func(events string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {helm.sh/hook: %q, helm.sh/hook-weight: '-2'}}}\n", events)
	}
	r := fromText(t, hook("pre-install, post-upgrade")+hook("test")+hook("pre-delete")+"---\n{apiVersion: v1, kind: Secret, metadata: {name: a}}")
	if len(r.Objects) != 2 || *r.Objects[0].Hook != (Hook{Before: true, After: true, Weight: -2}) || r.Get(r.Objects[0].Key()) != r.Objects[1] {
		t.Errorf("got %v with hook %+v", keys(r.Objects), r.Objects[0].Hook)
	}
}

func TestPayload(t *testing.T) {
	manifest := func(name string, annotations ...string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}}\n", name, strings.Join(annotations, ", "))
	}
	const included = `include.release.openshift.io/self-managed-high-availability: "true"`
	files := tree{
		"release-manifests/release-metadata": `{"version": "4.20.1"}`,
		"release-manifests/image-references": "{{",
		"release-manifests/sub/ignored.yaml": "{{",
		"manifests/0000_90_cvo_own.yaml":     manifest("own", `"include.release.openshift.io/{{.ClusterProfile}}": "true"`),
		"release-manifests/0000_10_config-operator_01_all.yaml": manifest("plain", included) +
			manifest("single", `include.release.openshift.io/single-node: "true"`) +
			manifest("hosted", included, `exclude.release.openshift.io/hosted: "true"`) +
			manifest("preview", included, `release.openshift.io/feature-set: TechPreviewNoUpgrade`) +
			manifest("misspelt", included, `release.openshift.io/feature-set: "Default,Typo"`) +
			manifest("console", included, `capability.openshift.io/name: Console+Build`) +
			manifest("retired", included, `release.openshift.io/delete: "true"`),
	}
	dir := files.write(t)
	for want, cluster := range map[string]Cluster{
		"own plain hosted console":         {},
		"own single":                       {Profile: "single-node"},
		"own plain console":                {ExcludeID: "hosted"},
		"own plain hosted preview console": {FeatureSet: "TechPreviewNoUpgrade"},
		"own plain hosted":                 {Capabilities: []string{"Console"}},
	} {
		r := mustLoad(t, dir, Options{Cluster: cluster})
		if got := strings.ReplaceAll(strings.Join(keys(r.Objects), " "), "ConfigMap apps/", ""); got != want {
			t.Errorf("%+v has %q, want %q", cluster, got, want)
		}
	}
	r := mustLoad(t, Stdin, Options{Stdin: bytes.NewReader(files.tar(t))})
	if o := r.Objects[1]; !r.Payload || r.Version != "4.20.1" || o.Level != "10" || o.Component != "config-operator" || len(r.Removals) != 1 {
		t.Errorf("got version %s, level %s, component %s and removals %v", r.Version, o.Level, o.Component, keys(r.Removals))
	}
	files["release-manifests/z.yaml"] = manifest("z", included, `release.openshift.io/delete: "yes"`)
	if _, err := Load(files.write(t), Options{}); err == nil || !strings.Contains(err.Error(), `z.yaml:2: release.openshift.io/delete of ConfigMap z is "yes"`) {
		t.Errorf("got %v", err)
	}
}

func TestRedactor(t *testing.T) {
	r := fromText(t, `{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: aHVudGVyMg==}, stringData: {b: "line-one\nline-two", c: hunter2-long, d: "on"}}`)
	got := Redactor(r).Replace(`aHVudGVyMg== hunter2 hunter2-long "line-one\nline-two" line-two on`)
	if want := `(hidden) (hidden) (hidden) "(hidden)" (hidden) on`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
