// Package kube talks to an API server about objects of any kind: discovery, apply and watches.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
