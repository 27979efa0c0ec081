package rules

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
	"github.com/changeover-project/changeover/internal/schema"
)

// judgement is what a rule works on: the change, its evidence, and what earlier rules left unexplained.
type judgement struct {
	Change
	evidence.Record
	// definitions are the CRDs that are live after the change.
	definitions map[apischema.GroupKind]*unstructured.Unstructured

	rule     string
	findings []finding.Finding
	// unexplained and stalled shrink as rules claim them.
	unexplained []*evidence.Refusal
	stalled     []evidence.Stall
	schemas     *schema.Cache
}

func newJudgement(change Change, record evidence.Record, schemas *schema.Cache) *judgement {
	j := &judgement{
		Change: change, Record: record, definitions: record.After.Definitions(),
		unexplained: slices.Clone(record.Refusals), stalled: slices.Clone(record.Stalls),
		schemas: schemas,
	}
	j.claimConsequences()
	return j
}

// claimConsequences claims what was refused only because its CRD, Namespace or account did not get in.
func (j *judgement) claimConsequences() {
	failed := object.Set{}
	for _, r := range j.Refusals {
		if r.Act == evidence.Apply {
			failed.Add(r.Object.Unstructured)
		}
	}
	for _, s := range j.Stalls {
		failed.Add(s.Object.Unstructured)
	}
	if j.Failure != nil {
		for _, o := range j.Failure.Unapplied {
			failed.Add(o.Unstructured)
		}
	}
	// The last leg's deletion of it has not ended, and has its own finding.
	j.claimStalls(func(key object.Key) bool { return j.Before[key] != nil && j.Before[key].GetDeletionTimestamp() != nil })
	kinds := failed.Definitions()
	j.claim(func(r *evidence.Refusal) bool {
		switch key := r.Object.Key(); {
		case r.Reason == evidence.NoNamespace:
			return failed[object.Key{GroupKind: object.Namespace, Name: key.Namespace}] != nil
		case r.Act == evidence.StartPod:
			lacked, ok := r.Lacks(key.Namespace)
			return ok && failed[lacked] != nil
		default:
			return kinds[key.GroupKind] != nil && r.Act != evidence.Copy && r.Reason != evidence.WebhookDown && r.Reason != evidence.ManagedVersion
		}
	})
}

// claim returns the unexplained refusals that match, and marks them explained.
func (j *judgement) claim(match func(*evidence.Refusal) bool) []*evidence.Refusal {
	return extract(&j.unexplained, match)
}

// claimStalls does the same for stalls.
func (j *judgement) claimStalls(match func(object.Key) bool) []evidence.Stall {
	return extract(&j.stalled, func(s evidence.Stall) bool { return match(s.Object.Key()) })
}

func extract[T any](from *[]T, match func(T) bool) []T {
	var taken []T
	*from = slices.DeleteFunc(*from, func(item T) bool {
		if !match(item) {
			return false
		}
		taken = append(taken, item)
		return true
	})
	return taken
}

// report adds f under the rule that is judging, unless that has a finding on the object already.
func (j *judgement) report(f finding.Finding) {
	if j.reported(j.rule, f.Object) {
		return
	}
	f.Rule, f.Direction, f.Evidence = j.rule, j.Direction, distinct(f.Evidence)
	j.findings = append(j.findings, f)
}

func (j *judgement) reported(rule string, o finding.Object) bool {
	return slices.ContainsFunc(j.findings, func(f finding.Finding) bool { return f.Rule == rule && f.Object == o })
}

// previous returns the manifest that the release being left has for a key, or nil.
func (j *judgement) previous(key object.Key) *release.Object {
	if j.From == nil {
		return nil
	}
	return j.From.Get(key)
}

// places returns where the releases define an object, or the given field of it: the target first.
func (j *judgement) places(key object.Key, field object.Path) []string {
	var places []string
	for _, o := range []*release.Object{j.To.Get(key), j.previous(key)} {
		if o != nil {
			places = append(places, o.Source.At(field).String())
		}
	}
	return places
}

// crd reads a live CRD. It returns nil for nil.
func (j *judgement) crd(u *unstructured.Unstructured) *schema.CRD { return j.schemas.Read(u) }

// changedCRDs lists the live CRDs whose spec the change replaced.
func (j *judgement) changedCRDs() []*unstructured.Unstructured {
	return slices.DeleteFunc(j.After.List(object.CRD, ""), func(u *unstructured.Unstructured) bool {
		was := j.Before[object.KeyOf(u)]
		return was == nil || was.GetGeneration() == u.GetGeneration()
	})
}

// relabelled reports whether objects of a kind went through a conversion that only changed their label.
func (j *judgement) relabelled(kind apischema.GroupKind) bool {
	now := j.definitions[kind]
	if now == nil || !j.Simulated {
		return false
	}
	was := j.crd(j.Before[object.KeyOf(now)])
	return j.crd(now).Converts() || was != nil && was.Converts()
}

// severityOf is that of a refusal that no better rule explains. A user's object that was never
// accepted may be a faulty sample, and is no evidence against the release.
func severityOf(r *evidence.Refusal) finding.Severity {
	if r.Act == evidence.Create || r.Unsure {
		return finding.Warning
	}
	return finding.Blocker
}

// tally counts the objects that these stand for, and says so if they are more than those that a cause names.
func (j *judgement) tally(objects []*release.Object, named int) string {
	total, seen := 0, map[object.Key]bool{}
	for _, o := range objects {
		if !seen[o.Key()] {
			seen[o.Key()], total = true, total+max(1, j.Alike[o.Key()])
		}
	}
	if total <= named {
		return ""
	}
	return fmt.Sprintf(" (%d objects in all)", total)
}
