package kube

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Delete deletes the very object that live is, not a later one of its name. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, live *unstructured.Unstructured) error {
	r, err := c.anyVersion(ctx, live.GroupVersionKind())
	if err == nil {
		err = c.at(r, live.GetNamespace()).Delete(ctx, live.GetName(), metav1.DeleteOptions{
			Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	if absent(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// Annotate sets an annotation on u with a merge patch: the smallest write that makes the server store it anew.
func (c *Client) Annotate(ctx context.Context, u *unstructured.Unstructured, name, value string) (*unstructured.Unstructured, error) {
	return c.mergePatch(ctx, u, Manager, value, "metadata", "annotations", name)
}

func (c *Client) mergePatch(ctx context.Context, u *unstructured.Unstructured, manager string, value any, fields ...string) (*unstructured.Unstructured, error) {
	patch := map[string]any{}
	if err := unstructured.SetNestedField(patch, value, fields...); err != nil {
		return nil, err
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return c.patch(ctx, u, manager, types.MergePatchType, body)
}

func (c *Client) patch(ctx context.Context, u *unstructured.Unstructured, manager string, sort types.PatchType, body []byte) (*unstructured.Unstructured, error) {
	r, err := c.Resource(ctx, u.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return c.at(r, u.GetNamespace()).Patch(ctx, u.GetName(), sort, body, metav1.PatchOptions{FieldManager: manager})
}

// TryCreate asks what the server would store if u were new, and writes nothing. It returns nil and no
// error if an object of that name exists: the server finds that out only after validation and admission.
func (c *Client) TryCreate(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored, err := c.create(ctx, u, []string{metav1.DryRunAll})
	if apierrors.IsAlreadyExists(err) {
		return nil, nil
	}
	return stored, err
}

// TryReplace asks what the server would store if the object became just u, whoever owns its fields. It writes nothing.
func (c *Client) TryReplace(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	r, err := c.Resource(ctx, u.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	api := c.at(r, u.GetNamespace())
	live, err := api.Get(ctx, u.GetName(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	u = intent(u, r)
	u.SetResourceVersion(live.GetResourceVersion())
	return api.Update(ctx, u, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: Manager, FieldValidation: metav1.FieldValidationIgnore})
}

// Create creates u without the fields that its schema lacks, which Apply would refuse.
func (c *Client) Create(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return c.create(ctx, u, nil)
}

func (c *Client) create(ctx context.Context, u *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	r, err := c.Resource(ctx, u.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	options := metav1.CreateOptions{DryRun: dryRun, FieldManager: Manager, FieldValidation: metav1.FieldValidationIgnore}
	sent := intent(u, r)
	// An owner that does not exist gets a real object collected, and does a dry run no harm.
	if dryRun != nil {
		sent.SetOwnerReferences(u.GetOwnerReferences())
	}
	return c.at(r, u.GetNamespace()).Create(ctx, sent, options)
}
