package release

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/object"
)

// Resolve settles the identity of every object in releases that are used together, since one may hold
// the CRD that gives the scope of another's objects. An object with no namespace gets namespace,
// and a cluster-scoped one loses any. An object that a release defines twice must be the same both times.
func Resolve(namespace string, releases ...*Release) error {
	shared := map[schema.GroupKind]bool{}
	for _, r := range releases {
		maps.Copy(shared, r.scopes())
	}
	for _, r := range releases {
		clusterScoped := maps.Clone(shared)
		maps.Copy(clusterScoped, r.scopes())
		for _, o := range slices.Concat(r.Objects, r.Removals) {
			if kind := object.KindOf(o.Unstructured); clusterScoped[kind] || object.ClusterScoped(kind) {
				o.SetNamespace("")
			} else {
				o.SetNamespace(cmp.Or(o.GetNamespace(), namespace))
			}
		}
		if err := r.index(); err != nil {
			return err
		}
		r.name()
	}
	return nil
}

// scopes says of each kind that the release defines whether it is cluster-scoped.
func (r *Release) scopes() map[schema.GroupKind]bool {
	scopes := map[schema.GroupKind]bool{}
	for _, o := range r.Objects {
		if object.KindOf(o.Unstructured) == object.CRD {
			scopes[object.Defines(o.Unstructured)] = object.Text(o.Unstructured, "spec", "scope") == "Cluster"
		}
	}
	return scopes
}

func (r *Release) index() error {
	// Charts give a hook the name of an ordinary object, or of a hook that runs at another time.
	type identity struct {
		object.Key
		hook string
	}
	seen := map[identity]*Object{}
	var unique []*Object
	r.byKey = map[object.Key]*Object{}
	for _, o := range r.Objects {
		id := identity{o.Key(), hookEvents(o)}
		if first := seen[id]; first != nil {
			if !reflect.DeepEqual(first.Object, o.Object) {
				return o.Source.fault(fmt.Sprintf("%s is also defined at %s, with different content", o.Ref(), first.Source), "keep one of them")
			}
			continue
		}
		seen[id] = o
		unique = append(unique, o)
		if r.byKey[id.Key] == nil || o.Hook == nil {
			r.byKey[id.Key] = o
		}
	}
	r.Objects = unique
	return nil
}

func (r *Release) name() {
	r.Version = cmp.Or(r.Version, r.labelledVersion())
	r.Name = r.Version
	// Users' objects have no path of their own, and need no name.
	if r.Version != "" || r.Path == "" {
		return
	}
	r.Version = r.digest()
	r.Name = r.Path
	if r.Path == Stdin || strings.HasPrefix(r.Path, "/dev/") || strings.HasPrefix(r.Path, "/proc/") {
		r.Name = r.Version
	}
}

// labelledVersion returns the commonest version label, since a release may bundle others' objects.
func (r *Release) labelledVersion() string {
	counts := map[string]int{}
	for _, o := range r.Objects {
		if version := o.GetLabels()["app.kubernetes.io/version"]; version != "" {
			counts[version]++
		}
	}
	commonest := ""
	for _, version := range slices.Sorted(maps.Keys(counts)) {
		if counts[version] > counts[commonest] {
			commonest = version
		}
	}
	return commonest
}

// digest depends on the objects alone, not on how they were spelled, ordered or packed.
func (r *Release) digest() string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	for _, key := range slices.SortedFunc(maps.Keys(r.byKey), object.Key.Compare) {
		_ = encoder.Encode(r.byKey[key].Object) // It was decoded from JSON.
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)[:6])
}
