package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/changeover-project/changeover/internal/object"
)

// Cache follows objects through watches, which it starts as they are asked for.
// The objects that it returns are shared, and CRDs among them have no spec.
type Cache struct {
	client *Client
	// OnChange, if set before the first Watch, hears of each object that comes (old is nil), changes, or goes (now is nil).
	OnChange func(old, now *unstructured.Unstructured)

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	watches    map[scope]*watched
	objects    object.Set
	dependents map[types.UID]object.Set
	gone       map[types.UID]*unstructured.Unstructured
	changed    chan struct{}
}

type scope struct {
	kind      schema.GroupKind
	namespace string
}

type watched struct {
	synced <-chan struct{}
	denied chan error
}

// NewCache returns an empty cache. Close it when done.
func NewCache(client *Client) *Cache {
	life, stop := context.WithCancel(context.Background())
	return &Cache{
		client: client, life: life, stop: stop,
		watches: map[scope]*watched{}, objects: object.Set{},
		dependents: map[types.UID]object.Set{}, gone: map[types.UID]*unstructured.Unstructured{},
		changed: make(chan struct{}),
	}
}

// Close ends the watches.
func (c *Cache) Close() {
	c.stop()
	c.running.Wait()
}

// Watch follows a kind in a namespace, and returns once the cache holds what is there.
func (c *Cache) Watch(ctx context.Context, kind schema.GroupVersionKind, namespace string) error {
	r, err := c.client.anyVersion(ctx, kind)
	if err != nil {
		return err
	}
	w, err := c.start(scope{kind.GroupKind(), namespace}, r)
	if err != nil {
		return err
	}
	select {
	case <-w.synced:
		return nil
	case err := <-w.denied:
		w.denied <- err
		return fmt.Errorf("watching %s: %w", r.Resource, err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cache) start(s scope, r Resource) (*watched, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.watches[s]; w != nil {
		return w, nil
	}
	api := c.client.at(r, s.namespace)
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			// Not from the server's own cache, which may lack what was just written.
			o.ResourceVersion = ""
			return api.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) { return api.Watch(ctx, o) },
	}, &unstructured.Unstructured{}, 0)
	denied := make(chan error, 2)
	var once sync.Once
	if err := informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInternalError(err) {
			once.Do(func() { denied <- err })
		}
	}); err != nil {
		return nil, err
	}
	if err := informer.SetTransform(slim); err != nil {
		return nil, err
	}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(now any) { c.update(nil, unwrap(now)) },
		UpdateFunc: func(old, now any) { c.update(unwrap(old), unwrap(now)) },
		DeleteFunc: func(old any) { c.update(unwrap(old), nil) },
	})
	if err != nil {
		return nil, err
	}
	c.running.Go(func() { informer.RunWithContext(c.life) })
	c.watches[s] = &watched{synced: handler.HasSyncedChecker().Done(), denied: denied}
	return c.watches[s], nil
}

func slim(item any) (any, error) {
	if u := unwrap(item); u != nil {
		unstructured.RemoveNestedField(u.Object, "metadata", "managedFields")
		if object.KindOf(u) == object.CRD {
			delete(u.Object, "spec")
		}
	}
	return item, nil
}

func unwrap(item any) *unstructured.Unstructured {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	u, _ := item.(*unstructured.Unstructured)
	return u
}

func (c *Cache) update(old, now *unstructured.Unstructured) {
	c.mu.Lock()
	if old != nil {
		key := object.KeyOf(old)
		delete(c.objects, key)
		delete(c.dependents[ownerOf(old)], key)
		if key.GroupKind != object.Event && (now == nil || now.GetUID() != old.GetUID()) {
			c.gone[old.GetUID()] = old
		}
	}
	if now != nil {
		c.objects.Add(now)
		if owner := ownerOf(now); owner != "" {
			if c.dependents[owner] == nil {
				c.dependents[owner] = object.Set{}
			}
			c.dependents[owner].Add(now)
		}
	}
	close(c.changed)
	c.changed = make(chan struct{})
	c.mu.Unlock()
	if c.OnChange != nil {
		c.OnChange(old, now)
	}
}

func ownerOf(u *unstructured.Unstructured) types.UID {
	if owner := metav1.GetControllerOfNoCopy(u); owner != nil {
		return owner.UID
	}
	return types.UID(object.Text(u, "involvedObject", "uid"))
}

// Changed returns a channel that is closed at the next change. Take it before looking, so as to miss none.
func (c *Cache) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

// Get returns the object with the key, or nil.
func (c *Cache) Get(key object.Key) *unstructured.Unstructured {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects[key]
}

// Latest returns the newest known state of the object that u is, which is u until the watch has
// caught up with it. gone is true if the object has since been deleted.
func (c *Cache) Latest(u *unstructured.Unstructured) (latest *unstructured.Unstructured, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.gone[u.GetUID()]; last != nil {
		return last, true
	}
	if seen := c.objects[object.KeyOf(u)]; seen != nil && seen.GetUID() == u.GetUID() && seen.GetGeneration() >= u.GetGeneration() {
		return seen, false
	}
	return u, false
}

// Dependents returns the objects of a kind that owner controls, or the Events about it.
func (c *Cache) Dependents(owner types.UID, kind schema.GroupKind) []*unstructured.Unstructured {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dependents[owner].List(kind, "")
}

// Pods returns the pods of a workload, those of its ReplicaSets included.
func (c *Cache) Pods(workload *unstructured.Unstructured) []*unstructured.Unstructured {
	pods := c.Dependents(workload.GetUID(), object.Pod)
	for _, rs := range c.Dependents(workload.GetUID(), object.ReplicaSet) {
		pods = slices.Concat(pods, c.Dependents(rs.GetUID(), object.Pod))
	}
	return pods
}
