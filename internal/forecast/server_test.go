package forecast

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/rules"
	"github.com/changeover-project/changeover/internal/schema"
)

const seeds = 160

// tree is a schema or a value, as JSON.
type tree = map[string]any

var fieldNames = []string{"a", "b", "c"}

func chance(t *rapid.T, in int) bool { return rapid.IntRange(1, in).Draw(t, "chance") == in }

func drawSchema(t *rapid.T, depth int) tree {
	sorts := []string{"string", "integer"}
	if depth > 0 {
		sorts = []string{"object", "object", "array", "map", "string", "integer"}
	}
	sort := rapid.SampledFrom(sorts).Draw(t, "sort")
	s := tree{"type": sort}
	switch sort {
	case "array":
		s["items"], s["maxItems"] = drawSchema(t, depth-1), 5
	case "map":
		s["type"], s["additionalProperties"], s["maxProperties"] = "object", drawSchema(t, depth-1), 5
	case "object":
		properties := tree{}
		for _, name := range fieldNames[:rapid.IntRange(1, 3).Draw(t, "fields")] {
			properties[name] = drawSchema(t, depth-1)
		}
		if s["properties"] = properties; chance(t, 5) {
			s["x-kubernetes-preserve-unknown-fields"] = true
		}
	}
	return s
}

// change returns s with random edits: fields that come and go, constraints, defaults and rules.
func change(t *rapid.T, s tree) tree {
	s = maps.Clone(s)
	for _, inner := range []string{"items", "additionalProperties"} {
		if child, ok := s[inner].(tree); ok {
			s[inner] = change(t, child)
		}
	}
	if was, ok := s["properties"].(tree); ok {
		properties := tree{}
		for _, name := range fieldNames {
			switch child, had := was[name].(tree); {
			case had && !chance(t, 6):
				properties[name] = change(t, child)
			case chance(t, 3):
				properties[name] = tree{"type": "string", "default": "new"}
			}
		}
		s["properties"] = properties
		delete(s, "required")
	}
	if !chance(t, 3) {
		return s
	}
	edits := map[any][]tree{
		"string":  {{"enum": []string{"x", "new"}}, {"maxLength": 1}, {"pattern": "^x"}, {"nullable": true}, {"format": "date"}},
		"integer": {{"minimum": 1}, {"maximum": 1}, {"x-kubernetes-validations": []tree{{"rule": "self % 2 == 0"}}}},
		"array":   {{"minItems": 2}, {"x-kubernetes-validations": []tree{{"rule": "size(self) < 2"}}}},
		"object":  {{"required": []string{"c"}}, {"minProperties": 2}, {"x-kubernetes-preserve-unknown-fields": nil}},
	}[s["type"]]
	if s["default"] == nil {
		maps.Copy(s, rapid.SampledFrom(edits).Draw(t, "edit"))
	}
	return s
}

func drawValue(t *rapid.T, s tree) any {
	switch s["type"] {
	case "string":
		return rapid.SampledFrom([]string{"x", "xy", "y"}).Draw(t, "text")
	case "integer":
		return rapid.IntRange(0, 3).Draw(t, "number")
	case "array":
		item, _ := s["items"].(tree)
		return []any{drawValue(t, item), drawValue(t, item)}[:rapid.IntRange(1, 2).Draw(t, "items")]
	}
	value := tree{}
	properties, _ := s["properties"].(tree)
	for _, name := range fieldNames {
		child, ok := properties[name].(tree)
		if !ok {
			child, ok = s["additionalProperties"].(tree)
		}
		if !ok && s["x-kubernetes-preserve-unknown-fields"] == true {
			child, ok = tree{"type": "string"}, true
		}
		if ok && !chance(t, 4) {
			value[name] = drawValue(t, child)
		}
	}
	return value
}

// experiment is two CRDs, and an object that is made under the first.
type experiment struct {
	seed     int
	from, to *release.Release
	objects  *release.Release
}

func newExperiment(t *testing.T, seed int) experiment {
	t.Helper()
	group := fmt.Sprintf("seed%d.example.com", seed)
	// The second version has a schema of its own, and may become the one that is stored.
	crd := func(name, storage string, specs map[string]tree) tree {
		var versions []tree
		for _, version := range slices.Sorted(maps.Keys(specs)) {
			versions = append(versions, tree{"name": version, "served": true, "storage": version == storage, "schema": tree{"openAPIV3Schema": tree{
				"type": "object", "properties": tree{"spec": specs[version], "marker": tree{"type": "string", "enum": []string{name}}},
			}}})
		}
		return tree{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": tree{"name": "things." + group},
			"spec": tree{"group": group, "scope": "Cluster", "names": tree{"kind": "Thing", "plural": "things"}, "versions": versions}}
	}
	drawn := rapid.Custom(func(t *rapid.T) []tree {
		spec := tree{"type": "object", "properties": tree{"a": drawSchema(t, 2), "b": drawSchema(t, 2)}}
		next, storage := map[string]tree{"v1": change(t, spec)}, "v1"
		if chance(t, 4) {
			next["v2"], storage = change(t, spec), "v2"
		}
		return []tree{
			crd("from", "v1", map[string]tree{"v1": spec}), crd("to", storage, next),
			{"apiVersion": group + "/v1", "kind": "Thing", "metadata": tree{"name": "one"}, "spec": drawValue(t, spec)},
		}
	}).Example(seed)
	read := func(content tree) *release.Release {
		text, err := json.Marshal(content)
		if err != nil {
			t.Fatal(err)
		}
		r := labtest.Release(t, "default", string(text))
		if content["kind"] == "Thing" {
			r.Objects[0].SetNamespace("")
			return release.Of("objects", r.Objects)
		}
		return r
	}
	return experiment{seed, read(drawn[0]), read(drawn[1]), read(drawn[2])}
}

func (e experiment) forecast(minor int) evidence.Record {
	c := New(Options{Minor: minor, Schemas: &schema.Cache{Minor: minor}, Gaps: &finding.Gaps{}}, nil)
	record := c.Play(itinerary.Leg{Change: rules.Change{Direction: finding.Install, To: e.from}, Create: e.objects})
	record.Add(c.Play(itinerary.Leg{Change: rules.Change{Direction: finding.Upgrade, From: e.from, To: e.to}}))
	return record
}

func (e experiment) observe(ctx context.Context, client *kube.Client) (evidence.Record, error) {
	thing := e.objects.Objects[0]
	// The server has a CRD in force once it refuses an object for the marker of that one.
	deploy := func(r *release.Release, name string) error {
		if _, err := client.Apply(ctx, r.Objects[0].Unstructured, kube.ApplyOptions{}); err != nil {
			return err
		}
		probe := object.Stub(object.Key{GroupKind: thing.Key().GroupKind, Name: "probe"}, "v1")
		probe.Object["marker"] = "neither"
		return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
			_, err := client.Apply(ctx, probe, kube.ApplyOptions{DryRun: true})
			return err != nil && strings.Contains(err.Error(), `supported values: "`+name+`"`), nil
		})
	}
	prober := collect.Prober{Client: client, Timeline: &evidence.Timeline{}, Patience: 5 * time.Second}
	if err := deploy(e.from, "from"); err != nil {
		return evidence.Record{}, err
	}
	sample, refusal, err := prober.Create(ctx, thing, evidence.Create)
	if refusal != nil || err != nil {
		return evidence.Record{}, fmt.Errorf("seed %d: the object is not made: %+v, %w", e.seed, refusal, err)
	}
	if err := deploy(e.to, "to"); err != nil {
		return evidence.Record{}, err
	}
	return prober.Probe(ctx, sample, "probed")
}

// outcome is what the object holds in the end, and the fields for which a copy of it is refused.
func outcome(record evidence.Record) (spec any, refused []string) {
	for _, r := range record.Refusals {
		if r.Act == evidence.Copy || r.Act == evidence.Apply {
			refused = append(refused, r.Fields...)
		}
	}
	return record.Comparisons[0].Now.Object["spec"], refused
}

func TestTheForecastOfSchemaChangesAgreesWithTheServer(t *testing.T) {
	client := labtest.Client(t)
	_, minor, err := client.Version(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var experiments []experiment
	for seed := range seeds {
		experiments = append(experiments, newExperiment(t, seed))
	}
	observed, err := kube.Each(t.Context(), experiments, func(ctx context.Context, e experiment) (evidence.Record, error) { return e.observe(ctx, client) })
	if err != nil {
		t.Fatal(err)
	}
	var pruned, invalid, untouched int
	for i, e := range experiments {
		spec, refused := outcome(observed[i])
		gotSpec, gotRefused := outcome(e.forecast(minor))
		if !reflect.DeepEqual(gotSpec, spec) || !slices.Equal(gotRefused, refused) {
			t.Errorf("seed %d: the server holds %v and refuses %v; the forecast holds %v and refuses %v, under %v", e.seed, spec, refused, gotSpec, gotRefused, e.to.Objects[0].Object["spec"])
		}
		// Without the object, the schemas alone must have given a warning.
		var schemas schema.Cache
		lost := object.Missing(object.Content(e.objects.Objects[0].Unstructured), tree{"spec": spec})
		to := schemas.Read(e.to.Objects[0].Unstructured)
		compared := schemas.Read(e.from.Objects[0].Unstructured).Version("v1").Compare(to.Version("v1"))
		if len(to.Versions) == 1 && (len(lost) > 0 && len(compared.Removed) == 0 || len(refused) > 0 && len(compared.Tightened)+len(compared.Removed) == 0) {
			t.Errorf("seed %d: the server loses %v and refuses %v, and the comparison is %+v", e.seed, lost, refused, compared)
		}
		pruned, invalid, untouched = pruned+min(len(lost), 1), invalid+min(len(refused), 1), untouched+1-min(len(lost)+len(refused), 1)
	}
	t.Logf("of %d objects, %d were pruned, %d became invalid and %d were untouched", seeds, pruned, invalid, untouched)
	if min(pruned, invalid, untouched) < seeds/10 {
		t.Error("the seeds do not cover each outcome")
	}
}

func TestTheForecastOfServedAPIsAgreesWithTheServer(t *testing.T) {
	client := labtest.Client(t)
	_, minor, err := client.Version(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var compared int
	for kind := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(kind)
		// The rest are the bodies of subresources and of internal requests, which no release holds.
		if _, isObject := typed.(metav1.Object); !isObject || slices.Contains([]string{"Scale", "Eviction", "TokenRequest", "RangeAllocation", "PodStatusResult"}, kind.Kind) {
			continue
		}
		_, err := client.Resource(t.Context(), kind)
		life, _ := object.LifecycleOf(kind)
		if served := life.Spans(minor) && !life.OptIn; served == meta.IsNoMatchError(err) {
			t.Errorf("%s has the lifecycle %+v, and 1.%d answers %v", kind, life, minor, err)
		}
		compared++
	}
	if compared < 100 {
		t.Errorf("only %d kinds were compared", compared)
	}
}
