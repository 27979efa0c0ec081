package schema

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/changeover-project/changeover/internal/object"
)

// Tightening is a change to a schema that may make a valid object invalid.
type Tightening struct {
	Path object.Path
	// How completes a sentence about the field: "becomes required".
	How string
}

func tightened(path object.Path, from, to *props) []Tightening {
	if to == anything {
		return nil
	}
	var found []Tightening
	from, to = flatten(from), flatten(to)
	for _, how := range stricter(from, to) {
		found = append(found, Tightening{path, how})
	}
	for _, name := range to.Required {
		if field := below(to, object.Step{Field: name}); !slices.Contains(from.Required, name) && (field == nil || field.Default == nil) {
			found = append(found, Tightening{path.Field(name), "becomes required"})
		}
	}
	// What from did not name but kept may now have a type.
	for _, step := range steps(to) {
		was, now := below(from, step), below(to, step)
		if was != nil && now != nil && (len(path) > 0 || step.Field != "apiVersion" && step.Field != "kind") {
			found = append(found, tightened(append(slices.Clip(path), step), was, now)...)
		}
	}
	return found
}

// flatten folds allOf into s, as far as enums and required fields go: generators spell those either way.
func flatten(s *props) *props {
	if len(s.AllOf) == 0 {
		return s
	}
	flat := *s
	flat.AllOf, flat.Required = nil, slices.Clip(s.Required)
	for _, part := range s.AllOf {
		if flat.Enum == nil {
			flat.Enum = part.Enum
		} else if part.Enum != nil {
			flat.Enum = slices.DeleteFunc(slices.Clone(flat.Enum), func(value apiextensionsv1.JSON) bool { return !allows(part.Enum, value) })
		}
		flat.Required = append(flat.Required, part.Required...)
		if part.Enum, part.Required = nil, nil; !reflect.DeepEqual(part, props{}) {
			flat.AllOf = append(flat.AllOf, part)
		}
	}
	return &flat
}

func allows(enum []apiextensionsv1.JSON, value apiextensionsv1.JSON) bool {
	return slices.ContainsFunc(enum, func(allowed apiextensionsv1.JSON) bool { return string(allowed.Raw) == string(value.Raw) })
}

// stricter compares what two schemas ask of one value, leaving its fields and items aside.
func stricter(from, to *props) []string {
	var hows []string
	note := func(tighter bool, format string, args ...any) {
		if tighter {
			hows = append(hows, fmt.Sprintf(format, args...))
		}
	}
	if to.Type != "" && to.Type != from.Type && (from.Type != "integer" || to.Type != "number") {
		return []string{"changes its type to " + to.Type}
	}
	var dropped []string
	for _, value := range from.Enum {
		if len(to.Enum) > 0 && !allows(to.Enum, value) {
			dropped = append(dropped, string(value.Raw))
		}
	}
	note(len(dropped) > 0, "no longer allows %s", strings.Join(dropped, ", "))
	note(len(from.Enum) == 0 && len(to.Enum) > 0, "allows only listed values")
	note(to.Pattern != "" && to.Pattern != from.Pattern, "must match a new pattern")
	note(to.Format != "" && to.Format != from.Format && to.Type == "string", "must be a %s", to.Format)
	note(raised(from.Minimum, to.Minimum) || to.ExclusiveMinimum && !from.ExclusiveMinimum, "has a higher minimum")
	note(lowered(from.Maximum, to.Maximum) || to.ExclusiveMaximum && !from.ExclusiveMaximum, "has a lower maximum")
	note(to.MultipleOf != nil && !ptr.Equal(from.MultipleOf, to.MultipleOf), "must be a multiple of %v", ptr.Deref(to.MultipleOf, 0))
	note(longer(from.MinLength, to.MinLength) || longer(from.MinItems, to.MinItems) || longer(from.MinProperties, to.MinProperties), "must be longer")
	note(lowered(from.MaxLength, to.MaxLength) || lowered(from.MaxItems, to.MaxItems) || lowered(from.MaxProperties, to.MaxProperties), "must be shorter")
	note(ptr.Deref(to.XListType, "atomic") != "atomic" && (!ptr.Equal(from.XListType, to.XListType) || !slices.Equal(from.XListMapKeys, to.XListMapKeys)), "must have unique items")
	note(slices.ContainsFunc(to.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return !slices.ContainsFunc(from.XValidations, func(known apiextensionsv1.ValidationRule) bool {
			return slices.Equal(strings.Fields(known.Rule), strings.Fields(rule.Rule))
		})
	}), "has a new validation rule")
	note(!to.XIntOrString && (differs(from.AllOf, to.AllOf) || differs(from.AnyOf, to.AnyOf) || differs(from.OneOf, to.OneOf) ||
		to.Not != nil && !reflect.DeepEqual(from.Not, to.Not)), "has new conditions")
	return hows
}

func raised[T cmp.Ordered](from, to *T) bool  { return to != nil && (from == nil || *to > *from) }
func lowered[T cmp.Ordered](from, to *T) bool { return to != nil && (from == nil || *to < *from) }
func longer(from, to *int64) bool             { return ptr.Deref(to, 0) > ptr.Deref(from, 0) }
func differs(from, to []props) bool           { return len(to) > 0 && !reflect.DeepEqual(from, to) }
