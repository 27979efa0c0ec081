package forecast

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
)

// checkCRD validates a CRD. Compiling its rules is the slowest part of a check, so one that is
// proven in use is taken to be valid, and so is one whose spec is in force already.
func (c *Cluster) checkCRD(u *unstructured.Unstructured, proven bool) *evidence.Answer {
	was := c.objects[object.KeyOf(u)]
	if u.GroupVersionKind().Version != "v1" || was != nil && sameSpec(was, u) {
		return nil
	}
	if was != nil {
		if answer := checkImmutable(was, u); answer != nil {
			return answer
		}
		for i, version := range storedVersions(nil, was) {
			if name, _ := version.(string); c.Schemas.Read(u).Version(name) == nil {
				return new(evidence.AnswerIn(fmt.Sprintf("status.storedVersions[%d]: Invalid value: %q: missing from spec.versions", i, name)))
			}
		}
	}
	if proven {
		return nil
	}
	return evidence.Invalidity(u, c.Schemas.Read(u).Faults(u))
}

// storedVersions returns the versions that objects may be stored in once u has replaced was, which may be nil.
func storedVersions(was, u *unstructured.Unstructured) []any {
	field := object.Fields("status", "storedVersions")
	var stored []any
	switch {
	case was != nil:
		stored, _ = field.In(was.Object).([]any)
	case u.GetUID() != "": // A manifest's own status counts for nothing.
		stored, _ = field.In(u.Object).([]any)
	}
	versions, _ := object.Fields("spec", "versions").In(u.Object).([]any)
	for _, v := range versions {
		if name, _ := object.Fields("name").In(v).(string); object.Fields("storage").In(v) == true && !slices.Contains(stored, any(name)) {
			stored = append(slices.Clip(stored), name)
		}
	}
	return stored
}

// noteNameClashes records the new CRDs that will not be established, since an older one of their group has one of their names.
func (m *move) noteNameClashes() {
	taken := map[[2]string]bool{}
	for _, isNew := range []bool{false, true} {
		for _, crd := range m.objects.List(object.CRD, "") {
			if key := object.KeyOf(crd); (m.record.Before[key] == nil) != isNew {
				continue
			}
			for _, name := range namesOf(crd) {
				inGroup := [2]string{object.Defines(crd).Group, name}
				if o := m.To.Get(object.KeyOf(crd)); isNew && taken[inGroup] && o != nil {
					m.record.Stalls = append(m.record.Stalls, evidence.Stall{Object: o, Message: fmt.Sprintf("its names are not accepted: %q is already in use", name)})
				}
				taken[inGroup] = true
			}
		}
	}
}

func namesOf(crd *unstructured.Unstructured) []string {
	kind := object.Defines(crd).Kind
	names, _, _ := unstructured.NestedStringSlice(crd.Object, "spec", "names", "shortNames")
	return append(names, kind, cmp.Or(object.Text(crd, "spec", "names", "listKind"), kind+"List"))
}
