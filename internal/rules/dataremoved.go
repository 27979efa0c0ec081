package rules

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
)

var dataRemoved = Rule{
	Name:    "data-removed",
	Meaning: "A CRD, Namespace or PersistentVolumeClaim leaves the release, and what it holds goes with it.",
	Example: "A rollback prunes the CRD that the new release brought, and every object that users have made of it since.",
	WayOut:  "Keep it in the release until its contents have moved, or mark it so that the deployer does not prune it (helm.sh/resource-policy: keep).",
	Blocks:  "it holds data and would be deleted",
	observe: func(j *judgement) {
		for _, o := range plan.Pruned(j.From, j.To) {
			if was := j.Before[o.Key()]; was != nil && object.HoldsData(o.Key().GroupKind) {
				j.judgeRemoval(o, was)
			}
		}
	},
}

func (j *judgement) judgeRemoval(o *release.Object, was *unstructured.Unstructured) {
	inside := func(key object.Key) bool {
		return key == o.Key() || key.GroupKind == object.Defines(was) || o.Key().GroupKind == object.Namespace && key.Namespace == o.GetName()
	}
	held := j.heldBy(was, inside)
	f := finding.Finding{Severity: finding.Warning, Object: o.Ref(), Evidence: []string{o.Source.String()}}
	f.Next = j.either(
		"keep it in "+j.To.Name+" until its contents have been moved, or annotate it helm.sh/resource-policy: keep in "+j.From.Name+" first",
		"leave it in place when you roll back: annotate it helm.sh/resource-policy: keep in "+j.From.Name+", or tell your deployer not to prune it")
	if j.To.Payload {
		f.Next = "move its contents first, or take the delete annotation off it"
	}
	switch {
	case j.stays(o.Key()) && held == "":
		return
	case j.stays(o.Key()):
		f.Cause = fmt.Sprintf("it is not in %s and holds %s; this deployer left it, but one that prunes deletes both", j.To.Name, held)
	case held == "":
		f.Cause = fmt.Sprintf("it is not in %s, and is deleted with whatever it holds; nothing was seen in it", j.To.Name)
	default:
		f.Severity = finding.Blocker
		f.Cause = fmt.Sprintf("it is not in %s, and is deleted with %s", j.To.Name, held)
		j.claim(func(r *evidence.Refusal) bool { return r.Act != evidence.Prune && inside(r.Object.Key()) })
		j.claimStalls(inside)
	}
	j.report(f)
}

// heldBy names the data in a CRD, Namespace or claim. Objects that leave the release with it are not data.
func (j *judgement) heldBy(holder *unstructured.Unstructured, inside func(object.Key) bool) string {
	if object.KindOf(holder) == object.PVC {
		if object.Text(holder, "status", "phase") == "Bound" {
			return "the data on its volume"
		}
		return ""
	}
	contents := slices.DeleteFunc(j.Before.Where(inside), func(u *unstructured.Unstructured) bool {
		key := object.KeyOf(u)
		leavesToo := j.previous(key) != nil && j.To.Get(key) == nil
		return u == holder || leavesToo || key.GroupKind == object.ConfigMap && key.Name == "kube-root-ca.crt"
	})
	return series(spell(contents, func(u *unstructured.Unstructured) string { return object.Ref(u).String() }), mostNamed) +
		j.tally(spell(contents, release.LiveObject), len(contents))
}

// stays reports whether the very object that was there before the change is still there, and not on its way out.
func (j *judgement) stays(key object.Key) bool {
	was, now := j.Before[key], j.After[key]
	return was != nil && now != nil && was.GetUID() == now.GetUID() && now.GetDeletionTimestamp() == nil
}
