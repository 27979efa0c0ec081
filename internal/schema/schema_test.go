package schema

import (
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/changeover-project/changeover/internal/object"
)

func parse(t *testing.T, schema string) *Version {
	t.Helper()
	root := &props{}
	if err := yaml.Unmarshal([]byte(schema), root); err != nil {
		t.Fatal(err)
	}
	return newVersion(root, 34)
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
		for _, path := range parse(t, c.from).Compare(parse(t, c.to)).Removed {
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
		v := newVersion(&props{Type: "object", Properties: map[string]props{"a": drawSchema(t, 3)}}, 34)
		path, value := drawPath(t, v.root, nil)
		stored := runtime.DeepCopyJSONValue(value)
		pruning.Prune(stored, v.whole.structural(), true)
		if kept := path.In(stored) != nil; kept != v.Keeps(path) {
			t.Errorf("%s: the server keeps it: %t", path, kept)
		}
	})
}

func TestTightened(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"loosened":           {`{type: string, enum: [a], maxLength: 3, pattern: x}`, `{type: string, enum: [b, a], maxLength: 4}`, ""},
		"respelled":          {`{type: string, allOf: [{enum: [a, b]}, {enum: [b, a, c]}]}`, `{type: string, enum: [b, a]}`, ""},
		"wider number":       {`{type: integer}`, `{type: number}`, ""},
		"required, default":  {`{type: object}`, `{type: object, required: [a], properties: {a: {default: 1}}}`, ""},
		"within a new field": {`{type: object}`, `{type: object, properties: {a: {type: object, required: [b]}}}`, ""},
		"rule reflowed":      {`{x-kubernetes-validations: [{rule: "a &&\n b"}]}`, `{x-kubernetes-validations: [{rule: a && b, message: m}]}`, ""},
		"enum":               {`{enum: [a, b]}`, `{enum: [a]}`, `f no longer allows "b"`},
		"type":               {`{type: string}`, `{type: integer, minimum: 1}`, "f changes its type to integer"},
		"required":           {`{type: object}`, `{type: object, required: [a]}`, "f.a becomes required"},
		"in a list":          {`{type: array, items: {maximum: 5}}`, `{type: array, items: {maximum: 4}}`, "f[] has a lower maximum"},
		"a set":              {`{type: array}`, `{type: array, x-kubernetes-list-type: set}`, "f must have unique items"},
		"was free-form":      {`{type: object, x-kubernetes-preserve-unknown-fields: true}`, `{type: object, properties: {a: {type: string}}}`, "f.a changes its type to string"},
		"rule":               {`{}`, `{x-kubernetes-validations: [{rule: a}]}`, "f has a new validation rule"},
	} {
		var got []string
		for _, tightening := range parse(t, `{properties: {f: `+c.from+`}}`).Compare(parse(t, `{properties: {f: `+c.to+`}}`)).Tightened {
			got = append(got, tightening.Path.Shape()+" "+tightening.How)
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNumericFormatsCountFromTheirVersion(t *testing.T) {
	u := &unstructured.Unstructured{Object: map[string]any{"asn": int64(1) << 31}}
	root := &props{Type: "object", Properties: map[string]props{"asn": {Type: "integer", Format: "int32"}}}
	for minor, valid := range map[int]bool{35: true, 36: false} {
		if faults := newVersion(root, minor).Validate(u, nil); (len(faults) == 0) != valid {
			t.Errorf("1.%d: %v", minor, faults)
		}
	}
}
