package kube

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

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
	// A field with a second owner would stay when a later release leaves it out.
	if patch := object.Disown(live, fixUpManager); patch != nil {
		if _, err := c.patch(ctx, live, fixUpManager, types.JSONPatchType, patch); err != nil {
			return nil, err
		}
	}
	return dropServiceAccount(u, live)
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
