// Package node stands in for a scheduler, a kubelet and a volume provisioner, in a cluster that has none.
// It runs no containers: a pod turns Ready or succeeds at once, and ends as soon as it is deleted.
package node

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	// Name is that of the stand-in's Node.
	Name = "changeover-lab"
	// SimulatedLabel marks the Node, so that a client can tell that its pods are not real.
	SimulatedLabel = "changeover.dev/simulated"

	workers = 4
)

// StandIn is the lab's one node.
type StandIn struct {
	client kubernetes.Interface
	queue  workqueue.TypedRateLimitingInterface[task]
	// addresses counts those that pods have been given.
	addresses atomic.Uint32
}

// task is an object to look at.
type task struct {
	duty *duty
	key  string
}

// duty is what the stand-in does about one kind.
type duty struct {
	store cache.Store
	do    func(context.Context, any) error
}

// New registers the Node and a default StorageClass. Start factory after it, and then call Run.
func New(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) (*StandIn, error) {
	s := &StandIn{
		client: client,
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[task](5*time.Millisecond, 250*time.Millisecond)),
	}
	if err := errors.Join(
		s.register(ctx),
		s.ensureClass(ctx, Name, true),
		follow(s, factory.Core().V1().Pods().Informer(), s.pod),
		follow(s, factory.Core().V1().PersistentVolumeClaims().Informer(), s.claim),
		follow(s, factory.Apps().V1().DaemonSets().Informer(), s.daemonSet),
	); err != nil {
		s.queue.ShutDown()
		return nil, fmt.Errorf("registering the lab's node: %w", err)
	}
	return s, nil
}

func follow[T any](s *StandIn, informer cache.SharedIndexInformer, do func(context.Context, *T) error) error {
	d := &duty{store: informer.GetStore(), do: func(ctx context.Context, item any) error {
		typed, _ := item.(*T)
		return do(ctx, typed)
	}}
	enqueue := func(item any) {
		if key, err := cache.MetaNamespaceKeyFunc(item); err == nil {
			s.queue.Add(task{d, key})
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, now any) { enqueue(now) }})
	return err
}

// Run does the stand-in's work until ctx ends. Like a kubelet, it tries a refused write for ever.
func (s *StandIn) Run(ctx context.Context) {
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for s.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	s.queue.ShutDown()
	group.Wait()
}

func (s *StandIn) next(ctx context.Context) bool {
	t, over := s.queue.Get()
	if over {
		return false
	}
	defer s.queue.Done(t)
	if item, exists, _ := t.duty.store.GetByKey(t.key); exists && t.duty.do(ctx, item) != nil {
		s.queue.AddRateLimited(t)
	} else {
		s.queue.Forget(t)
	}
	return true
}

// register makes the Node. It has no address, so nothing tries to reach a kubelet, and it stays Ready
// without heartbeats, since the lab runs no controller that would miss them.
func (s *StandIn) register(ctx context.Context) error {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1k"),
		corev1.ResourceMemory: resource.MustParse("1Ti"),
		corev1.ResourcePods:   resource.MustParse("100k"),
	}
	_, err := s.client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: Name, Labels: map[string]string{
			SimulatedLabel: "true", corev1.LabelHostname: Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		}},
		Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity, Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "StandIn", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		}}},
	}, metav1.CreateOptions{})
	return err
}

// daemonSet gives the Node the labels that a DaemonSet selects, since its controller, unlike the
// stand-in, heeds them. Of two that want different values, the first keeps the node.
func (s *StandIn) daemonSet(ctx context.Context, d *appsv1.DaemonSet) error {
	if len(d.Spec.Template.Spec.NodeSelector) == 0 {
		return nil
	}
	node, err := s.client.CoreV1().Nodes().Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	known := len(node.Labels)
	node.Labels = labels.Merge(d.Spec.Template.Spec.NodeSelector, node.Labels)
	if len(node.Labels) > known {
		_, err = s.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	}
	return err
}
