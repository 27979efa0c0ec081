package forecast

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// apply stores a manifest of a release, or returns the server's refusal.
func (m *move) apply(o *release.Object) *evidence.Answer {
	key, trial := o.Key(), m.Trials[o]
	was, previous := m.objects[key], m.applied[key]
	switch {
	case was != nil && o.CreateOnly:
		return nil
	case was != nil && trial == nil && object.BuiltIn(key.GroupKind) && reflect.DeepEqual(previous.Object, o.Object):
		return m.admit(was, was)
	}
	if answer := m.tried(o); answer != nil {
		return answer
	}
	u, manifest := o.Unstructured, o.Unstructured
	var answer *evidence.Answer
	switch {
	case !object.BuiltIn(key.GroupKind):
		// An update is ratcheted, and an install of the same release would not be.
		if u, answer = m.storeCustom(u, was); answer == nil && was != nil {
			_, anew := m.storeCustom(o.Unstructured, nil)
			m.refuse(evidence.Copy, o, anew, "")
		}
	case trial != nil && trial.Stored != nil:
		u = trial.Stored
		// With no manifests for the other side, like is compared with like: both as the server stores them.
		if trial.AgainstLive {
			manifest = u
		} else if key.GroupKind == object.Namespace && was != nil {
			u = withOthersLabels(u, was, previous)
		}
		write := trial.Write
		if kept := keptAddress(o.Unstructured, previous); kept != nil && !trial.AgainstLive {
			write.Fresh, manifest = o.Unstructured, kept
		}
		m.record.Writes = append(m.record.Writes, write)
	default:
		answer = m.checkBuiltIn(u, previous, m.Direction != finding.Upgrade)
		if kept := keptAddress(o.Unstructured, previous); kept != nil {
			m.record.Writes = append(m.record.Writes, evidence.Write{Object: o, Stored: kept, Fresh: o.Unstructured})
			manifest = kept
		}
		u = object.Intent(manifest, true)
	}
	if answer = m.admitUnlessRefused(answer, u, was); answer != nil {
		return answer
	}
	if was == nil && (trial == nil || trial.Stored == nil) {
		if why := m.overCount(u); why != "" {
			return new(evidence.AnswerIn(why))
		}
	}
	m.put(u, manifest)
	if object.Workload(key.GroupKind) {
		m.rolling = append(m.rolling, o)
	}
	return nil
}

// withOthersLabels returns u with the labels of was that its last manifest did not bring, and so does not take away.
func withOthersLabels(u, was, previous *unstructured.Unstructured) *unstructured.Unstructured {
	others := was.GetLabels()
	for name := range previous.GetLabels() {
		delete(others, name)
	}
	u = object.ShallowCopy(u)
	u.SetLabels(labels.Merge(others, u.GetLabels()))
	return u
}

// checkBuiltIn is the server's validation of a built-in kind, as far as libraries have it.
// previous is the manifest that is in force, or nil. proven is true for the release in use.
func (c *Cluster) checkBuiltIn(u, previous *unstructured.Unstructured, proven bool) *evidence.Answer {
	kind := u.GroupVersionKind()
	if life, known := object.LifecycleOf(kind); !known || !life.Spans(c.Minor) || life.OptIn && c.Trials == nil {
		return notServed(u)
	}
	if kind.GroupKind() == object.CRD {
		return c.checkCRD(u, proven)
	}
	if answer := checkShape(u); answer != nil {
		return answer
	}
	if previous == nil || previous.GetAPIVersion() != u.GetAPIVersion() {
		return nil
	}
	return checkImmutable(previous, u)
}

func notServed(u *unstructured.Unstructured) *evidence.Answer {
	return &evidence.Answer{Reason: evidence.NotServed, Message: fmt.Sprintf("no matches for kind %q in version %q", u.GetKind(), u.GetAPIVersion())}
}

// keptAddress returns a Service as it stays when its manifest stops asking for it to be headless, or nil for any other change.
func keptAddress(manifest, previous *unstructured.Unstructured) *unstructured.Unstructured {
	if object.KindOf(manifest) != object.Service || previous == nil || object.Text(previous, "spec", "clusterIP") != "None" ||
		object.Has(manifest, "spec", "clusterIP") || object.Text(manifest, "spec", "type") == "ExternalName" {
		return nil
	}
	kept := manifest.DeepCopy()
	_ = unstructured.SetNestedField(kept.Object, "None", "spec", "clusterIP") // Where spec is no map, the shape is refused.
	return kept
}

func sameSpec(a, b *unstructured.Unstructured) bool {
	return reflect.DeepEqual(a.Object["spec"], b.Object["spec"])
}
