package object

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Step is one step of a Path: into a field, or into an item of a list.
type Step struct {
	Field string
	// Index counts from 0, and means something only when List is true.
	Index int
	List  bool
}

// Path leads to a value in an object. Its methods never change it.
type Path []Step

// Fields returns the path through the named fields.
func Fields(names ...string) Path {
	path := make(Path, len(names))
	for i, name := range names {
		path[i] = Step{Field: name}
	}
	return path
}

// ParsePath reads a field as a validation error spells it: spec.rules[0].name, or data[key].
func ParsePath(field string) Path {
	var path Path
	for _, match := range pathStep.FindAllStringSubmatch(field, -1) {
		if index, err := strconv.Atoi(match[1]); err == nil && index >= 0 {
			path = path.Item(index)
		} else {
			path = path.Field(match[1] + match[2])
		}
	}
	return path
}

var pathStep = regexp.MustCompile(`\[([^\]]*)\]|([^.\[]+)`)

// Field returns the path to a field of the value at p.
func (p Path) Field(name string) Path { return append(slices.Clip(p), Step{Field: name}) }

// Item returns the path to an item of the list at p.
func (p Path) Item(index int) Path { return append(slices.Clip(p), Step{Index: index, List: true}) }

// In returns the value at p, or nil.
func (p Path) In(value any) any {
	for _, step := range p {
		switch v := value.(type) {
		case map[string]any:
			if step.List {
				return nil
			}
			value = v[step.Field]
		case []any:
			if !step.List || step.Index >= len(v) {
				return nil
			}
			value = v[step.Index]
		default:
			return nil
		}
	}
	return value
}

// String spells p as the API server does: spec.rules[0].name.
func (p Path) String() string { return p.spell(strconv.Itoa) }

// Shape spells p for any item of its lists: spec.rules[].name.
func (p Path) Shape() string { return p.spell(func(int) string { return "" }) }

func (p Path) spell(index func(int) string) string {
	var b strings.Builder
	for i, step := range p {
		switch {
		case step.List:
			b.WriteString("[" + index(step.Index) + "]")
		case i > 0:
			b.WriteString("." + step.Field)
		default:
			b.WriteString(step.Field)
		}
	}
	return b.String()
}

// Pointer spells p as a JSON pointer (RFC 6901).
func (p Path) Pointer() string {
	escape := strings.NewReplacer("~", "~0", "/", "~1")
	var b strings.Builder
	for _, step := range p {
		if step.List {
			b.WriteString("/" + strconv.Itoa(step.Index))
		} else {
			b.WriteString("/" + escape.Replace(step.Field))
		}
	}
	return b.String()
}
