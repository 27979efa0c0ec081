package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// defaultLevel is where OpenShift's release builder, too, puts a file that names no level.
const defaultLevel = "50"

// wave is an object's place in the order that follows from kinds and references.
type wave int

const (
	// foundations are what other objects live in, or are made of.
	foundations wave = iota
	// names are what other objects refer to, and admission looks up: accounts, roles, classes, claims, quotas.
	names
	settings
	workloads
	// gatekeepers come once their backends are up.
	gatekeepers
	// resources are of the release's own CRDs, and must pass its webhooks.
	resources
)

// order infers the order of a release's objects.
type order struct {
	defined map[schema.GroupKind]*unstructured.Unstructured
	// backends are the workloads that answer the release's webhooks.
	backends map[object.Key]bool
	// numeric is true when levels are numbers from annotations. Those of file names compare as text.
	numeric bool
}

func orderOf(r *release.Release) order {
	set := r.Set()
	o := order{defined: set.Definitions(), backends: map[object.Key]bool{}}
	for _, hook := range set.Webhooks() {
		for _, key := range set.Backends(hook) {
			o.backends[key] = true
		}
	}
	o.numeric = slices.ContainsFunc(r.Objects, func(m *release.Object) bool {
		return m.GetAnnotations()[release.LevelAnnotation] != ""
	})
	return o
}

func isFoundation(o *release.Object) bool {
	kind := o.Key().GroupKind
	return kind == object.Namespace || kind == object.CRD
}

func (o order) wave(m *release.Object) wave {
	switch kind := m.Key().GroupKind; {
	case isFoundation(m):
		return foundations
	case kind == object.ServiceAccount, kind == object.PVC, kind == object.ResourceQuota, kind == object.LimitRange,
		object.BuiltIn(kind) && (strings.HasSuffix(kind.Kind, "Role") || strings.HasSuffix(kind.Kind, "Class")):
		return names
	case object.Workload(kind):
		return workloads
	case object.Gatekeeper(kind):
		return gatekeepers
	case o.defined[kind] != nil:
		return resources
	}
	// Other projects' resources are settings: a Certificate makes the Secret that a pod mounts.
	return settings
}

// lane applies objects wave by wave.
func (o order) lane(objects []*release.Object) Lane {
	var lane Lane
	for _, group := range groups(objects, o.wave, cmp.Compare) {
		lane = append(lane, Step{Objects: group, Await: filter(group, o.neededAtOnce)})
	}
	return lane
}

// neededAtOnce reports whether later objects can be refused, or miscounted, until m is healthy.
func (o order) neededAtOnce(m *release.Object) bool {
	key := m.Key()
	return key.GroupKind == object.CRD || key.GroupKind == object.APIService || key.GroupKind == object.ResourceQuota || o.backends[key]
}

// levels returns a barrier for each level, or one open stage if the objects have no levels.
func (o order) levels(objects []*release.Object) Plan {
	if !slices.ContainsFunc(objects, func(m *release.Object) bool { return m.Level != "" }) {
		return Plan{{Lanes: []Lane{o.lane(objects)}}}
	}
	var p Plan
	for _, level := range groups(objects, o.level, o.compareLevels) {
		stage := Stage{Level: o.level(level[0]), Barrier: true}
		for _, component := range groups(level, func(m *release.Object) string { return m.Component }, cmp.Compare) {
			stage.Lanes = append(stage.Lanes, o.lane(component))
		}
		p = append(p, stage)
	}
	return p
}

func (o order) level(m *release.Object) string {
	level := cmp.Or(m.Level, defaultLevel)
	if o.numeric {
		return cmp.Or(strings.TrimLeft(level, "0"), "0")
	}
	return level
}

func (o order) compareLevels(a, b string) int {
	if o.numeric && len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return cmp.Compare(a, b)
}

// deletions deletes objects so that none is held up by one that went before it: gatekeepers before
// their backends, and custom resources while their converter and operator still run.
func deletions(objects []*release.Object) Lane {
	rank := func(m *release.Object) int {
		kind := m.Key().GroupKind
		return slices.Index([]bool{object.Gatekeeper(kind), !object.BuiltIn(kind), kind == object.CRD, object.Workload(kind), kind != object.Namespace, true}, true)
	}
	var lane Lane
	for _, group := range groups(objects, rank, cmp.Compare) {
		lane = append(lane, Step{Verb: Delete, Objects: group, Await: group})
	}
	return lane
}
