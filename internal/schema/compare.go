package schema

import (
	"maps"
	"slices"

	"github.com/changeover-project/changeover/internal/object"
)

// anyKey stands in a path for every key of a map, or every field that a schema does not name.
const anyKey = "*"

// Removed lists the fields that from keeps and to prunes. A removed subtree is one field.
func Removed(from, to *Version) []object.Path {
	return removed(nil, from.root, to.root)
}

func removed(path object.Path, from, to *props) []object.Path {
	if to == nil {
		return []object.Path{path}
	}
	if to == anything {
		return nil
	}
	var found []object.Path
	for _, step := range steps(from) {
		if len(path) == 0 && isEnvelope(step.Field) {
			continue
		}
		if inner := below(from, step); inner != nil {
			found = append(found, removed(append(slices.Clip(path), step), inner, below(to, step))...)
		}
	}
	return found
}

// steps lists the ways down from s.
func steps(s *props) []object.Step {
	if s.Type == "array" {
		return []object.Step{{List: true}}
	}
	var list []object.Step
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		list = append(list, object.Step{Field: name})
	}
	return append(list, object.Step{Field: anyKey})
}
