package object

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Difference is a value that one object has and another lacks, or has otherwise.
type Difference struct {
	Path Path
	Want any
	// Got is nil when the value is absent.
	Got any
}

// Content returns what u says, without its identity and metadata. It shares its values with u.
func Content(u *unstructured.Unstructured) map[string]any {
	content := maps.Clone(u.Object)
	delete(content, "apiVersion")
	delete(content, "kind")
	delete(content, "metadata")
	return content
}

// Missing lists what want holds and got does not; what only got holds is no difference. An absent
// subtree is one difference. List items are paired by name where each has one of its own, and
// otherwise by position. Quantities that are spelled differently are equal.
func Missing(want, got map[string]any) []Difference {
	return missing(nil, want, got)
}

func missing(path Path, want, got any) []Difference {
	if want == nil {
		return nil
	}
	var found []Difference
	switch w := want.(type) {
	case map[string]any:
		if g, ok := got.(map[string]any); ok {
			for _, name := range slices.Sorted(maps.Keys(w)) {
				found = append(found, missing(path.Field(name), w[name], g[name])...)
			}
			return found
		}
	case []any:
		if g, ok := got.([]any); ok {
			for i, partner := range pair(w, g) {
				found = append(found, missing(path.Item(i), w[i], partner)...)
			}
			return found
		}
	default:
		if sameScalar(want, got) {
			return nil
		}
	}
	return []Difference{{Path: path, Want: want, Got: got}}
}

// pair returns, for each item of want, the item of got that stands for it, or nil.
func pair(want, got []any) []any {
	partners := make([]any, len(want))
	if wanted, byName := named(want), named(got); wanted != nil && byName != nil {
		for i, item := range want {
			partners[i] = byName[nameOf(item)]
		}
		return partners
	}
	copy(partners, got)
	for i, item := range want {
		// Admission and other writers put their own items into lists, not always at the end.
		covers := func(other any) bool { return len(missing(nil, item, other)) == 0 }
		if len(got) > len(want) && !covers(partners[i]) {
			if j := slices.IndexFunc(got, covers); j >= 0 {
				partners[i] = got[j]
			}
		}
	}
	return partners
}

// named indexes items by name. It returns nil unless each has a name of its own.
func named(items []any) map[string]any {
	byName := make(map[string]any, len(items))
	for _, item := range items {
		name := nameOf(item)
		if name == "" || byName[name] != nil {
			return nil
		}
		byName[name] = item
	}
	return byName
}

func nameOf(item any) string {
	name, _ := Fields("name").In(item).(string)
	return name
}

func sameScalar(a, b any) bool {
	switch b.(type) {
	case nil, map[string]any, []any:
		return false
	}
	if a == b {
		return true
	}
	qa, errA := resource.ParseQuantity(fmt.Sprint(a))
	qb, errB := resource.ParseQuantity(fmt.Sprint(b))
	return errA == nil && errB == nil && qa.Cmp(qb) == 0
}

// Empty reports whether value holds nothing but zeros, which built-in kinds do not store.
func Empty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, inner := range v {
			if !Empty(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return value == nil || value == "" || value == false || value == int64(0)
}

// Overlaps reports whether one of the two differences is at or inside the other.
func (d Difference) Overlaps(other Difference) bool {
	n := min(len(d.Path), len(other.Path))
	return slices.Equal(d.Path[:n], other.Path[:n])
}
