package kube_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/object"
)

func apply(t *testing.T, client *kube.Client, manifest string) *unstructured.Unstructured {
	t.Helper()
	u := labtest.Object(t, "default", manifest)
	live, err := client.Find(t.Context(), u)
	if err == nil {
		live, err = client.Apply(t.Context(), u, kube.ApplyOptions{Live: live})
	}
	if err != nil {
		t.Fatal(err)
	}
	return live
}

func TestTheTableOfScopesAgreesWithTheServer(t *testing.T) {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(labtest.Shared(t).Config).ServerPreferredResources()
	if err != nil || len(lists) < 15 {
		t.Fatalf("discovered %d groups: %v", len(lists), err)
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind).GroupKind()
			if !strings.HasSuffix(kind.Group, "example.com") && (!object.BuiltIn(kind) || object.ClusterScoped(kind) == r.Namespaced) {
				t.Errorf("%s: built in %t, cluster-scoped %t; the server has namespaced %t", kind, object.BuiltIn(kind), object.ClusterScoped(kind), r.Namespaced)
			}
		}
	}
}

func TestFixUpsWorkBothWays(t *testing.T) {
	client := labtest.Client(t)
	deployment := func(spec, pod string) string {
		return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: fix-ups}, spec: {replicas: 0, selector: {matchLabels: {a: b}}, ` + spec +
			` template: {metadata: {labels: {a: b}}, spec: {` + pod + ` containers: [{name: c, image: c}]}}}}`
	}
	// The Deployment's controller writes in between, at a different moment each time.
	for range 30 {
		plain := apply(t, client, deployment("", ""))
		if strategy, account := object.Text(plain, "spec", "strategy", "type"), object.Text(plain, "spec", "template", "spec", "serviceAccountName"); strategy != "RollingUpdate" || account != "" {
			t.Fatalf("the plain manifest left strategy %q and account %q", strategy, account)
		}
		other := apply(t, client, deployment("strategy: {type: Recreate},", "serviceAccountName: robot,"))
		if strategy := object.Text(other, "spec", "strategy", "type"); strategy != "Recreate" {
			t.Fatalf("the strategy is %s", strategy)
		}
	}
}

func TestAKeyThatLeavesStringDataLeavesTheSecret(t *testing.T) {
	client := labtest.Client(t)
	apply(t, client, `{apiVersion: v1, kind: Secret, metadata: {name: folded}, stringData: {old: a}}`)
	stored := apply(t, client, `{apiVersion: v1, kind: Secret, metadata: {name: folded}, data: {new: eA==}, stringData: {new: b}}`)
	if object.Has(stored, "data", "old") || object.Text(stored, "data", "new") != "Yg==" {
		t.Errorf("stored %v", stored.Object["data"])
	}
}

func TestTheClientFollowsACRDWithoutDiscovery(t *testing.T) {
	client := labtest.Client(t)
	crd := func(served string) string {
		return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pins.kube.example.com}, spec: {group: kube.example.com, scope: Cluster,
			names: {kind: Pin, plural: pins}, versions: [{name: v1, served: ` + served + `, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	}
	kind := schema.GroupVersionKind{Group: "kube.example.com", Version: "v1", Kind: "Pin"}
	apply(t, client, strings.ReplaceAll(crd("true"), "\t", " "))
	if r, err := client.Resource(t.Context(), kind); err != nil || r.Resource != "pins" || r.Namespaced {
		t.Errorf("got %+v, %v", r, err)
	}
	apply(t, client, strings.ReplaceAll(crd("false"), "\t", " "))
	if _, err := client.Resource(t.Context(), kind); !meta.IsNoMatchError(err) {
		t.Errorf("a version that is no longer served gave %v", err)
	}
}
