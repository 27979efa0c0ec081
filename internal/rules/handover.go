package rules

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// handover is an operator whose old and new pods run side by side.
type handover struct {
	object   *release.Object
	old, new lock
}

// handovers lists the operators that the change rolls without first stopping them.
func (j *judgement) handovers() []handover {
	if j.From == nil {
		return nil
	}
	var found []handover
	var before, after map[object.Key]object.Rights
	for _, o := range j.To.Objects {
		was, now := j.Before[o.Key()], j.After[o.Key()]
		if was == nil || now == nil || !object.Overlaps(now) || object.Replicas(was) == 0 ||
			equality.Semantic.DeepEqual(object.Template(was), object.Template(now)) {
			continue
		}
		// One side may be as a server stored it, and differ from a manifest by no more than its defaults.
		if previous := j.previous(o.Key()); previous != nil && equality.Semantic.DeepEqual(object.Template(previous.Unstructured), object.Template(o.Unstructured)) {
			continue
		}
		if before == nil {
			before, after = j.Before.Rights(), j.After.Rights()
		}
		old, next := before[accountOf(was)], after[accountOf(now)]
		if !operates(old) || !operates(next) {
			continue
		}
		h := handover{o, lockOf(was, old), lockOf(now, next)}
		// What the cluster shows is of the release that it runs: FROM.
		if seen, ok := j.Locks[o.Key()]; ok && j.Direction == finding.Rollback {
			h.new, h.old = observed(seen, h.new, h.old)
		} else if ok {
			h.old, h.new = observed(seen, h.old, h.new)
		}
		found = append(found, h)
	}
	return found
}

// observed corrects the guess at one release's lock with the one that is held. The other release has the
// same in each respect in which nothing that could be seen of it differs.
func observed(held object.Key, own, other lock) (lock, lock) {
	seen := lock{kinds: []string{held.Kind}, namespace: held.Namespace, name: held.Name, perhapsConfigMap: own.perhapsConfigMap, held: true}
	if len(own.kinds) > 1 {
		seen.kinds = own.kinds
	}
	if own.none == other.none && slices.Equal(own.kinds, other.kinds) {
		other.none, other.kinds = "", seen.kinds
	}
	if own.name == other.name {
		other.name = seen.name
	}
	if own.namespace == other.namespace {
		other.namespace = seen.namespace
	}
	return seen, other
}

func accountOf(workload *unstructured.Unstructured) object.Key {
	spec := object.Template(workload).Spec
	return object.Key{GroupKind: object.ServiceAccount, Namespace: workload.GetNamespace(), Name: cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")}
}

// operates reports whether rights allow a write to custom resources, or to some status.
func operates(rights object.Rights) bool {
	return slices.ContainsFunc(rights.Writing(), func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(rule.APIGroups, func(group string) bool { return !object.BuiltIn(apischema.GroupKind{Group: group}) }) ||
			slices.ContainsFunc(rule.Resources, func(resource string) bool { return strings.HasSuffix(resource, "/status") })
	})
}
