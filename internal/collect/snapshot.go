// Package collect gathers evidence from a cluster: what it holds, and what it answers to writes and
// dry runs. It judges nothing.
package collect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
)

// sample bounds a list that only has to show that there is something in it.
const sample = 20

// Snapshot reads the live form of the manifests, and what they depend on: the ConfigMaps and Secrets
// of their pods, the backends of their webhooks, and the claims in
// their namespaces. An object that the server refuses to show is left out.
func Snapshot(ctx context.Context, client *kube.Client, manifests object.Set) (object.Set, error) {
	s := snapshot{client: client, live: object.Set{}}
	// CRDs come first, since reading one tells the client how its kind is served now.
	for _, crds := range []bool{true, false} {
		if err := s.find(ctx, manifests.Where(func(key object.Key) bool { return (key.GroupKind == object.CRD) == crds })); err != nil {
			return nil, err
		}
	}
	referred := object.Set{}
	lists := map[listing]bool{}
	for key, u := range s.live {
		for _, need := range object.Needs(u) {
			referred.Add(object.Stub(need.Key, "v1"))
		}
		for _, hook := range object.Webhooks(u) {
			if hook.Service.Name == "" {
				continue
			}
			referred.Add(object.Stub(hook.Service, "v1"))
			for _, kind := range []schema.GroupKind{object.Deployment, object.StatefulSet, object.DaemonSet} {
				lists[listing{kind: kind, namespace: hook.Service.Namespace}] = true
			}
		}
		if key.GroupKind == object.Namespace {
			lists[listing{kind: object.PVC, namespace: key.Name, limit: sample}] = true
		}
	}
	if err := s.find(ctx, referred.Where(func(key object.Key) bool { return manifests[key] == nil })); err != nil {
		return nil, err
	}
	return s.live, s.list(ctx, lists)
}

// Instances adds to live some objects of each of the CRDs, whoever made them.
func Instances(ctx context.Context, client *kube.Client, live object.Set, crds []*unstructured.Unstructured) error {
	s := snapshot{client: client, live: live}
	lists := map[listing]bool{}
	for _, crd := range crds {
		lists[listing{kind: object.Defines(crd), limit: sample}] = true
	}
	return s.list(ctx, lists)
}

type snapshot struct {
	client *kube.Client
	live   object.Set
}

type listing struct {
	kind      schema.GroupKind
	namespace string
	limit     int64
}

func (s *snapshot) find(ctx context.Context, manifests []*unstructured.Unstructured) error {
	found, err := kube.Each(ctx, manifests, func(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		live, err := s.client.Find(ctx, u)
		return live, unlessRefused(err, "reading "+object.Ref(u).String())
	})
	s.live.Add(slices.DeleteFunc(found, func(u *unstructured.Unstructured) bool { return u == nil })...)
	return err
}

func (s *snapshot) list(ctx context.Context, lists map[listing]bool) error {
	found, err := kube.Each(ctx, slices.Collect(maps.Keys(lists)), func(ctx context.Context, l listing) ([]*unstructured.Unstructured, error) {
		objects, err := s.client.List(ctx, l.kind, l.namespace, metav1.ListOptions{Limit: l.limit})
		return objects, unlessRefused(err, "listing "+l.kind.Kind)
	})
	for _, u := range slices.Concat(found...) {
		if s.live[object.KeyOf(u)] == nil {
			s.live.Add(u)
		}
	}
	return err
}

// unlessRefused drops the server's refusals, but not one of the client's rights: that object may well exist.
func unlessRefused(err error, doing string) error {
	if answer, ok := evidence.AnswerOf(err); err == nil || ok && answer.Reason != evidence.Unauthorized {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
