// Package kube talks to an API server about objects of any kind: discovery, apply and watches.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/object"
)

// Concurrency is how many requests a caller should have under way at once.
const Concurrency = 16

// Client is safe for concurrent use. A kind that is not served is a *meta.NoKindMatchError.
type Client struct {
	dynamic dynamic.Interface
	rest    rest.Interface
	kinds   kinds
}

// NewClient returns a client that leaves rate limits to the server, and does not print its warnings.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	config.UserAgent = "changeover"
	// Compressing large CRDs costs both sides more than sending them.
	config.DisableCompression = true
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{dynamic: dynamicClient, rest: discoveryClient.RESTClient()}, nil
}

// Version returns the version of Kubernetes that the server is, or emulates: for people, and its minor number.
func (c *Client) Version(ctx context.Context) (text string, minor int, err error) {
	var info version.Info
	if err := c.getJSON(ctx, "/version", &info); err != nil {
		return "", 0, err
	}
	own, err := utilversion.ParseGeneric(info.GitVersion)
	if err != nil {
		return "", 0, err
	}
	if emulated, err := strconv.Atoi(info.EmulationMinor); err == nil && emulated != int(own.Minor()) {
		return fmt.Sprintf("v1.%d (emulated by %s)", emulated, info.GitVersion), emulated, nil
	}
	return info.GitVersion, int(own.Minor()), nil
}

func (c *Client) getJSON(ctx context.Context, path string, into any) error {
	result := c.rest.Get().AbsPath(path).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// Find returns the live form of u, or nil if there is none. It reads in u's version if that is served,
// and otherwise in one that is.
func (c *Client) Find(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	r, err := c.anyVersion(ctx, u.GroupVersionKind())
	var live *unstructured.Unstructured
	if err == nil {
		live, err = c.at(r, u.GetNamespace()).Get(ctx, u.GetName(), metav1.GetOptions{})
	}
	if absent(err) {
		c.kinds.forget(object.KeyOf(u))
		return nil, nil
	}
	return c.kinds.learn(live), err
}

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
	return c.at(r, u.GetNamespace()).Create(ctx, intent(u, r), options)
}

// Retirement returns a channel that is closed when the server drops the storage that serves a custom kind
// now, which it does a moment after the CRD changes. Until then, watches still see the old schema.
func (c *Client) Retirement(ctx context.Context, kind schema.GroupVersionKind) (<-chan struct{}, error) {
	r, err := c.Resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	w, err := c.at(r, "").Watch(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=-"})
	if err != nil {
		return nil, err
	}
	retired := make(chan struct{})
	go func() {
		defer close(retired)
		defer w.Stop()
		// Nothing has this name, so all that can come is the watch's end, or an error that ends it.
		<-w.ResultChan()
	}()
	return retired, nil
}

func (c *Client) at(r Resource, namespace string) dynamic.ResourceInterface {
	if !r.Namespaced {
		namespace = ""
	}
	return c.dynamic.Resource(r.GroupVersionResource).Namespace(namespace)
}

func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
