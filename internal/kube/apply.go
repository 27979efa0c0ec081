package kube

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/object"
)

// Manager is the field manager of changeover's writes.
const Manager = "changeover"

// ApplyOptions vary an apply. The zero value writes the object as Manager.
type ApplyOptions struct {
	Manager string
	DryRun  bool
	// Live is the object as it is now. Without it, no fix-up is made.
	Live *unstructured.Unstructured
}

func (o ApplyOptions) request() metav1.ApplyOptions {
	options := metav1.ApplyOptions{FieldManager: cmp.Or(o.Manager, Manager), Force: true}
	if o.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

// Apply is a forced server-side apply of a manifest. It returns what the server stored.
func (c *Client) Apply(ctx context.Context, manifest *unstructured.Unstructured, options ApplyOptions) (*unstructured.Unstructured, error) {
	r, err := c.Resource(ctx, manifest.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	u := intent(manifest, r)
	if options.Live != nil && !options.DryRun {
		if u, err = c.fixUp(ctx, u, options.Live); err != nil {
			return nil, err
		}
	}
	stored, err := c.at(r, u.GetNamespace()).Apply(ctx, u.GetName(), u, options.request())
	if err != nil || options.DryRun {
		return stored, err
	}
	return c.kinds.learn(stored), nil
}

// ApplyStatus writes a manifest's status through the subresource. It returns nil if the manifest has no
// status, or the kind no such subresource, in which case Apply has written it.
func (c *Client) ApplyStatus(ctx context.Context, manifest *unstructured.Unstructured, options ApplyOptions) (*unstructured.Unstructured, error) {
	r, err := c.Resource(ctx, manifest.GroupVersionKind())
	if err != nil || !r.HasStatus || !object.Has(manifest, "status") {
		return nil, err
	}
	u := object.Stub(object.KeyOf(manifest), r.Version)
	u.Object["status"] = manifest.Object["status"]
	return c.at(r, u.GetNamespace()).ApplyStatus(ctx, u.GetName(), intent(u, Resource{Namespaced: r.Namespaced}), options.request())
}

// intent returns what to send for a manifest.
func intent(manifest *unstructured.Unstructured, r Resource) *unstructured.Unstructured {
	u := object.Intent(manifest, r.HasStatus)
	if !r.Namespaced {
		u.SetNamespace("")
	}
	return u
}
