// Package collect gathers evidence from a cluster: what it holds, and what it answers to writes and
// dry runs. It judges nothing.
package collect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
)

// sample bounds a list that only has to show that there is something in it.
const sample = 20

// Snapshot is part of a cluster at one moment.
type Snapshot struct {
	Live object.Set
	// Denied holds a stub of each object that the client may not read. One with no name stands for a list.
	Denied object.Set

	client *kube.Client
	mu     sync.Mutex
}

// TakeSnapshot reads the live form of the manifests, and what they depend on: their namespaces, what their
// pods name, the backends of their webhooks, the parameters of their policies, and the claims in their Namespaces.
func TakeSnapshot(ctx context.Context, client *kube.Client, manifests object.Set) (*Snapshot, error) {
	s := &Snapshot{client: client, Live: object.Set{}, Denied: object.Set{}}
	// CRDs come first, since reading one tells the client how its kind is served now.
	for _, crds := range []bool{true, false} {
		if err := s.find(ctx, manifests.Where(func(key object.Key) bool { return (key.GroupKind == object.CRD) == crds })); err != nil {
			return nil, err
		}
	}
	d := dependencies{objects: object.Set{}, lists: map[listing]bool{}}
	for _, u := range slices.Concat(slices.Collect(maps.Values(manifests)), slices.Collect(maps.Values(s.Live))) {
		d.add(u)
	}
	if err := s.find(ctx, d.objects.Where(func(key object.Key) bool { return key.Name != "" && manifests[key] == nil })); err != nil {
		return nil, err
	}
	return s, s.list(ctx, d.lists)
}

type listing struct {
	kind      schema.GroupKind
	namespace string
	limit     int64
}

type dependencies struct {
	objects object.Set
	lists   map[listing]bool
}

func (d dependencies) add(u *unstructured.Unstructured) {
	keys := []object.Key{{GroupKind: object.Namespace, Name: u.GetNamespace()}}
	for _, need := range object.Needs(u) {
		keys = append(keys, need.Key)
	}
	for _, hook := range object.Webhooks(u) {
		keys = append(keys, hook.Service)
		for _, kind := range []schema.GroupKind{object.Deployment, object.StatefulSet, object.DaemonSet} {
			d.lists[listing{kind: kind, namespace: hook.Service.Namespace}] = hook.Service.Name != ""
		}
	}
	switch kind := object.KindOf(u); {
	case object.Workload(kind):
		account, priorityClass, runtimeClass := object.Presumptions(object.PodOf(u))
		keys = append(keys, account, priorityClass, runtimeClass)
	case kind == object.Namespace:
		d.lists[listing{kind: object.PVC, namespace: u.GetName(), limit: sample}] = true
	case kind == object.ValidatingPolicy:
		// Those of a built-in kind could be every ConfigMap in the cluster.
		params, _ := object.ParamKind(u)
		d.lists[listing{kind: params.GroupKind(), limit: sample}] = !object.BuiltIn(params.GroupKind())
	}
	for _, key := range keys {
		d.objects[key] = object.Stub(key, "v1")
	}
}

// Instances adds to live some objects of each of the CRDs, whoever made them.
func Instances(ctx context.Context, client *kube.Client, live object.Set, crds []*unstructured.Unstructured) error {
	lists := map[listing]bool{}
	for _, crd := range crds {
		lists[listing{kind: object.Defines(crd), limit: sample}] = true
	}
	return (&Snapshot{client: client, Live: live, Denied: object.Set{}}).list(ctx, lists)
}

func (s *Snapshot) find(ctx context.Context, manifests []*unstructured.Unstructured) error {
	found, err := kube.Each(ctx, manifests, func(ctx context.Context, u *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		live, err := s.client.Find(ctx, u)
		return live, s.note(err, object.KeyOf(u))
	})
	s.Live.Add(slices.DeleteFunc(found, func(u *unstructured.Unstructured) bool { return u == nil })...)
	return err
}

// list reads the listings that are marked true.
func (s *Snapshot) list(ctx context.Context, lists map[listing]bool) error {
	maps.DeleteFunc(lists, func(_ listing, wanted bool) bool { return !wanted })
	found, err := kube.Each(ctx, slices.Collect(maps.Keys(lists)), func(ctx context.Context, l listing) ([]*unstructured.Unstructured, error) {
		objects, err := s.client.List(ctx, l.kind, l.namespace, metav1.ListOptions{Limit: l.limit})
		return objects, s.note(err, object.Key{GroupKind: l.kind, Namespace: l.namespace})
	})
	for _, u := range slices.Concat(found...) {
		if s.Live[object.KeyOf(u)] == nil {
			s.Live.Add(u)
		}
	}
	return err
}

// note returns err only if the server gave no answer. An object that it cannot show, say for want of a converter, is left out.
func (s *Snapshot) note(err error, key object.Key) error {
	answer, answered := evidence.AnswerOf(err)
	switch {
	case err != nil && !answered:
		return fmt.Errorf("reading %s: %w", key, err)
	case answer.Reason == evidence.Unauthorized:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.Denied[key] = object.Stub(key, "v1")
	}
	return nil
}
