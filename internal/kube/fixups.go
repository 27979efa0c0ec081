package kube

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/changeover-project/changeover/internal/object"
)

// Server-side apply removes only the fields that a manager owns, and nobody owns what the server
// filled in. This file holds the few places where such a field stands in a release's way.

// strategies says where each kind keeps a strategy whose rollingUpdate is defaulted, and forbidden with any other type.
var strategies = map[schema.GroupKind]string{
	object.Deployment:  "strategy",
	object.StatefulSet: "updateStrategy",
}

// fixUpManager writes fix-ups, and then gives up the fields that this made it own.
const fixUpManager = "changeover-fix-up"

// fixUp readies live for u, and returns what to apply.
func (c *Client) fixUp(ctx context.Context, u, live *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	if field, ok := strategies[object.KindOf(u)]; ok {
		sort := object.Text(u, "spec", field, "type")
		if sort != "" && sort != "RollingUpdate" && object.Has(live, "spec", field, "rollingUpdate") {
			if live, err = c.mergePatch(ctx, live, fixUpManager, map[string]any{"type": sort, "rollingUpdate": nil}, "spec", field); err != nil {
				return nil, err
			}
		}
	}
	if err := c.disown(ctx, live); err != nil {
		return nil, err
	}
	return dropServiceAccount(u, live)
}

// disown gives up the fields of a fix-up. One with a second owner would stay when a later release leaves it out.
func (c *Client) disown(ctx context.Context, live *unstructured.Unstructured) error {
	// Another manager's write reorders the entries, and the patch's test then fails.
	return retry.OnError(retry.DefaultRetry, apierrors.IsInvalid, func() error {
		if live == nil {
			return nil
		}
		patch := object.Disown(live, fixUpManager)
		if patch == nil {
			return nil
		}
		_, err := c.patch(ctx, live, fixUpManager, types.JSONPatchType, patch)
		if apierrors.IsInvalid(err) {
			if now, findErr := c.Find(ctx, live); findErr == nil {
				live = now
			}
		}
		return err
	})
}

// dropServiceAccount empties both spellings of a pod's account when the manifest names none: the server
// copied it to the deprecated one, and would copy it back. In the same write, so that pods roll once.
func dropServiceAccount(u, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	template, ok := object.TemplateFields(object.KindOf(u))
	if !ok || object.KindOf(u) == object.Pod {
		return u, nil
	}
	name, alias := slices.Concat(template, []string{"spec", "serviceAccountName"}), slices.Concat(template, []string{"spec", "serviceAccount"})
	if object.Text(u, name...) != "" || object.Text(u, alias...) != "" || object.Text(live, name...) == "" {
		return u, nil
	}
	u = u.DeepCopy()
	if err := unstructured.SetNestedField(u.Object, "", name...); err != nil {
		return nil, err
	}
	return u, unstructured.SetNestedField(u.Object, "", alias...)
}
