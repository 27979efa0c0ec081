package schema

import (
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/changeover-project/changeover/internal/object"
)

func version(t *testing.T, schema string) *Version {
	t.Helper()
	root := &props{}
	if err := yaml.Unmarshal([]byte(schema), root); err != nil {
		t.Fatal(err)
	}
	return newVersion(root)
}

func TestRemoved(t *testing.T) {
	const open = "x-kubernetes-preserve-unknown-fields: true"
	for name, c := range map[string]struct {
		from, to string
		want     []string
	}{
		"added":               {`{properties: {a: {}}}`, `{properties: {a: {}, b: {}}}`, nil},
		"subtree":             {`{properties: {a: {properties: {b: {}, c: {}}}}}`, `{}`, []string{"a"}},
		"in a list":           {`{properties: {a: {type: array, items: {properties: {b: {}}}}}}`, `{properties: {a: {type: array, items: {}}}}`, []string{"a[].b"}},
		"in a map":            {`{properties: {a: {additionalProperties: {properties: {b: {}}}}}}`, `{properties: {a: {additionalProperties: {}}}}`, []string{"a.*.b"}},
		"now preserved":       {`{properties: {a: {properties: {b: {}}}}}`, `{properties: {a: {` + open + `}}}`, nil},
		"no more preserved":   {`{properties: {a: {` + open + `}}}`, `{properties: {a: {properties: {b: {type: string}}}}}`, []string{"a.*"}},
		"now a map":           {`{properties: {a: {properties: {b: {}}}}}`, `{properties: {a: {additionalProperties: {}}}}`, nil},
		"envelope is no loss": {`{properties: {kind: {}, metadata: {}}}`, `{}`, nil},
	} {
		var got []string
		for _, path := range Removed(version(t, c.from), version(t, c.to)) {
			got = append(got, path.Shape())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

var fieldNames = []string{"a", "b", "c"}

func drawSchema(t *rapid.T, depth int) props {
	s := props{Type: "object"}
	switch sort := rapid.IntRange(0, min(depth, 1)*4).Draw(t, "sort"); sort {
	case 0:
		s.Type = "string"
	case 1:
		s.Type, s.Items = "array", &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(drawSchema(t, depth-1))}
	case 2:
		s.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(drawSchema(t, depth-1))}
	default:
		s.Properties = map[string]props{}
		for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom(fieldNames), rapid.ID).Draw(t, "fields") {
			s.Properties[name] = drawSchema(t, depth-1)
		}
	}
	if s.Type != "string" && s.AdditionalProperties == nil && rapid.IntRange(0, 3).Draw(t, "preserves") == 0 {
		s.XPreserveUnknownFields = new(true)
	}
	return s
}

// drawPath returns a path that follows the types of s as far as s goes, and a value that holds text there.
func drawPath(t *rapid.T, s *props, path object.Path) (object.Path, any) {
	if s != nil && s.Type == "string" || len(path) > 5 {
		return path, "text"
	}
	if s != nil && s.Type == "array" {
		path, value := drawPath(t, s.Items.Schema, path.Item(0))
		return path, []any{value}
	}
	name := rapid.SampledFrom(fieldNames).Draw(t, "field")
	if s != nil {
		s = below(s, object.Step{Field: name})
	}
	path, value := drawPath(t, s, path.Field(name))
	return path, map[string]any{name: value}
}

func TestKeepsAgreesWithTheServersPruning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := newVersion(&props{Type: "object", Properties: map[string]props{"a": drawSchema(t, 3)}})
		path, value := drawPath(t, v.root, nil)
		stored := runtime.DeepCopyJSONValue(value)
		pruning.Prune(stored, v.whole.structural(), true)
		if kept := path.In(stored) != nil; kept != v.Keeps(path) {
			t.Errorf("%s: the server keeps it: %t", path, kept)
		}
	})
}
