package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// List returns the objects of a kind: all of them if options has no limit, and none if it is not served.
func (c *Client) List(ctx context.Context, kind schema.GroupKind, namespace string, options metav1.ListOptions) ([]*unstructured.Unstructured, error) {
	r, err := c.anyVersion(ctx, kind.WithVersion("v1"))
	var list *unstructured.UnstructuredList
	if err == nil {
		list, err = c.at(r, namespace).List(ctx, options)
	}
	if absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// pageSize keeps a page of the largest objects within reason.
const pageSize = 250

// ForEach calls do with each object of a kind, in its storage version if that is served. It holds one page at a time.
func (c *Client) ForEach(ctx context.Context, kind schema.GroupKind, do func(*unstructured.Unstructured)) error {
	r, err := c.anyVersion(ctx, kind.WithVersion("-"))
	for options := (metav1.ListOptions{Limit: pageSize}); err == nil; {
		var page *unstructured.UnstructuredList
		page, err = c.at(r, "").List(ctx, options)
		// The server has compacted the list's snapshot away, and offers to go on from the present.
		if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) && expired.Status().Continue != "" {
			options.Continue, err = expired.Status().Continue, nil
			continue
		}
		if err != nil {
			break
		}
		for i := range page.Items {
			do(&page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			break
		}
	}
	if absent(err) {
		return nil
	}
	return err
}
