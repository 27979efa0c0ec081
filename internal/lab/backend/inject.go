package backend

import (
	"context"
	"encoding/base64"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/changeover-project/changeover/internal/object"
)

const injector = "changeover-lab"

// Inject keeps ca in every caBundle until ctx ends, as cert-manager's injector would.
func Inject(ctx context.Context, client dynamic.Interface, ca []byte) {
	bundle := base64.StdEncoding.EncodeToString(ca)
	var running sync.WaitGroup
	for _, resource := range []schema.GroupVersionResource{
		{Group: object.MutatingWebhooks.Group, Version: "v1", Resource: "mutatingwebhookconfigurations"},
		{Group: object.ValidatingWebhooks.Group, Version: "v1", Resource: "validatingwebhookconfigurations"},
		{Group: object.CRD.Group, Version: "v1", Resource: "customresourcedefinitions"},
		{Group: object.APIService.Group, Version: "v1", Resource: "apiservices"},
	} {
		mend := func(item any) {
			u, _ := item.(*unstructured.Unstructured)
			if patch := nextPatch(u, bundle); patch != nil {
				// If the object has moved on, its next event follows.
				_, _ = client.Resource(resource).Patch(ctx, u.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: injector})
			}
		}
		informer := dynamicinformer.NewFilteredDynamicInformer(client, resource, "", 0, nil, nil).Informer()
		// Neither call fails on an informer that has not started.
		_ = informer.SetTransform(withoutSchemas)
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: mend, UpdateFunc: func(_, now any) { mend(now) }})
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Wait()
}

func withoutSchemas(item any) (any, error) {
	if u, ok := item.(*unstructured.Unstructured); ok && object.KindOf(u) == object.CRD {
		unstructured.RemoveNestedField(u.Object, "spec", "versions")
	}
	return item, nil
}

// nextPatch returns the JSON patch that u needs, or nil. The first sets the bundles, and the second
// gives up their ownership: a deployer must not meet a conflict that only the lab has caused.
func nextPatch(u *unstructured.Unstructured, bundle string) []byte {
	var fields []object.Path
	for _, hook := range object.Webhooks(u) {
		if hook.CABundle != nil {
			fields = append(fields, hook.CABundle)
		}
	}
	if patch := object.SetAll(u, fields, bundle); patch != nil {
		return patch
	}
	return object.Disown(u, injector)
}
