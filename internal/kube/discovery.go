package kube

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/object"
)

// Resource is where the server serves one version of a kind.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
	// HasStatus is true when status is written through a subresource.
	HasStatus bool
}

// Resource looks a kind up. It asks about that one group version, so a broken aggregated API
// elsewhere does not matter.
func (c *Client) Resource(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	r, found, final := c.kinds.lookup(kind)
	if !found && !final {
		var list metav1.APIResourceList
		if err := c.getJSON(ctx, groupPath(kind.Group, kind.Version), &list); err != nil && !apierrors.IsNotFound(err) {
			return Resource{}, err
		}
		c.kinds.discover(kind.GroupVersion(), list.APIResources)
		r, found, _ = c.kinds.lookup(kind)
	}
	if !found {
		return Resource{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	return r, nil
}

// anyVersion is Resource, but settles for another version of the kind.
func (c *Client) anyVersion(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	r, miss := c.Resource(ctx, kind)
	if !meta.IsNoMatchError(miss) {
		return r, miss
	}
	versions, err := c.versions(ctx, kind.GroupKind())
	if err != nil {
		return Resource{}, err
	}
	for _, version := range versions {
		if r, err := c.Resource(ctx, kind.GroupKind().WithVersion(version)); !meta.IsNoMatchError(err) {
			return r, err
		}
	}
	return Resource{}, miss
}

func (c *Client) versions(ctx context.Context, kind schema.GroupKind) ([]string, error) {
	if versions, found := c.kinds.versions(kind); found {
		return versions, nil
	}
	if kind.Group == "" {
		return []string{"v1"}, nil
	}
	var group metav1.APIGroup
	if err := c.getJSON(ctx, groupPath(kind.Group, ""), &group); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	var versions []string
	for _, v := range group.Versions {
		versions = append(versions, v.Version)
	}
	return versions, nil
}

func groupPath(group, version string) string {
	if group == "" {
		return path.Join("/api", version)
	}
	return path.Join("/apis", group, version)
}

// kinds remembers what is served. Discovery lags behind a change to a CRD and gives no sign of
// catching up, so each CRD that passes through the client overrules it.
type kinds struct {
	mu         sync.Mutex
	discovered map[schema.GroupVersionKind]Resource
	// defined has the storage version first.
	defined map[schema.GroupKind][]Resource
	crds    map[string]schema.GroupKind
}

// lookup returns what is known of kind. When final is true, asking the server would add nothing.
func (k *kinds) lookup(kind schema.GroupVersionKind) (r Resource, found, final bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	served, defined := k.defined[kind.GroupKind()]
	if !defined {
		r, found = k.discovered[kind]
		return r, found, false
	}
	if i := slices.IndexFunc(served, func(r Resource) bool { return r.Version == kind.Version }); i >= 0 {
		return served[i], true, true
	}
	return Resource{}, false, true
}

func (k *kinds) versions(kind schema.GroupKind) ([]string, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	served, defined := k.defined[kind]
	var versions []string
	for _, r := range served {
		versions = append(versions, r.Version)
	}
	return versions, defined
}

func (k *kinds) discover(in schema.GroupVersion, resources []metav1.APIResource) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.discovered == nil {
		k.discovered = map[schema.GroupVersionKind]Resource{}
	}
	for _, r := range resources {
		if !strings.Contains(r.Name, "/") {
			hasStatus := slices.ContainsFunc(resources, func(sub metav1.APIResource) bool { return sub.Name == r.Name+"/status" })
			k.discovered[in.WithKind(r.Kind)] = Resource{in.WithResource(r.Name), r.Namespaced, hasStatus}
		}
	}
}

// learn notes what u defines if it is a live CRD, and returns it.
func (k *kinds) learn(u *unstructured.Unstructured) *unstructured.Unstructured {
	if u == nil || object.KindOf(u) != object.CRD {
		return u
	}
	kind := object.Defines(u)
	var served []Resource
	versions, _ := object.Fields("spec", "versions").In(u.Object).([]any)
	for _, item := range versions {
		content, _ := item.(map[string]any)
		v := &unstructured.Unstructured{Object: content}
		if content["served"] != true {
			continue
		}
		served = append(served, Resource{
			GroupVersionResource: schema.GroupVersionResource{Group: kind.Group, Version: object.Text(v, "name"), Resource: object.Text(u, "spec", "names", "plural")},
			Namespaced:           object.Text(u, "spec", "scope") != "Cluster",
			HasStatus:            object.Has(v, "subresources", "status") || object.Has(u, "spec", "subresources", "status"),
		})
		if last := len(served) - 1; content["storage"] == true {
			served[0], served[last] = served[last], served[0]
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.defined == nil {
		k.defined, k.crds = map[schema.GroupKind][]Resource{}, map[string]schema.GroupKind{}
	}
	k.defined[kind], k.crds[u.GetName()] = served, kind
	return u
}

// forget notes that an object is gone. If it was a CRD, its kind is no longer served.
func (k *kinds) forget(key object.Key) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if kind, found := k.crds[key.Name]; found && key.GroupKind == object.CRD {
		k.defined[kind] = nil
		delete(k.crds, key.Name)
	}
}
