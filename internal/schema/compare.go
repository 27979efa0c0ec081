package schema

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/changeover-project/changeover/internal/object"
)

// anyKey stands in a path for every key of a map, or every field that a schema does not name.
const anyKey = "*"

// Comparison is how one version of a schema differs from another.
type Comparison struct {
	// Removed are the fields that the first keeps and the second prunes. A removed subtree is one field.
	Removed []object.Path
	// Tightened is where the second may refuse what the first takes. Two patterns or rules are not
	// compared for what they match, so one that changes is listed even if it only became looser.
	Tightened []Tightening
}

// Compare compares v with to, once.
func (v *Version) Compare(to *Version) Comparison {
	entry, _ := v.comparisons.LoadOrStore(to, sync.OnceValue(func() Comparison {
		return Comparison{removed(nil, v.root, to.root), tightened(nil, v.root, to.root)}
	}))
	compare, _ := entry.(func() Comparison)
	return compare()
}

// Successions pairs each version that c serves with the one of that name in to, where there is one.
func (c *CRD) Successions(to *CRD) iter.Seq2[*Version, *Version] {
	return func(yield func(was, now *Version) bool) {
		for _, was := range c.Versions {
			if now := to.Version(was.Name); was.Served && now != nil && !yield(was, now) {
				return
			}
		}
	}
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
	if s.Type != "object" && s.Type != "" {
		return nil
	}
	var list []object.Step
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		list = append(list, object.Step{Field: name})
	}
	return append(list, object.Step{Field: anyKey})
}
