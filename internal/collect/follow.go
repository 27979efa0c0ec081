package collect

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
)

// Follow puts on the timeline the pods and events that cache comes to see, as far as they belong to
// one of the manifests. Call it before the cache watches anything.
func Follow(cache *kube.Cache, manifests object.Set, timeline *evidence.Timeline) {
	f := follower{cache, manifests, timeline}
	cache.OnChange = func(old, now *unstructured.Unstructured) {
		switch {
		case now == nil && object.KindOf(old) == object.Pod && !object.Finished(object.As[corev1.Pod](old)):
			f.add(old, evidence.Moment{What: evidence.PodEnded, Pod: old.GetName()})
		case now == nil:
		case object.KindOf(now) == object.Pod:
			f.pod(old, now)
		case object.KindOf(now) == object.Event:
			f.event(old, object.As[corev1.Event](now))
		}
	}
}

type follower struct {
	cache     *kube.Cache
	manifests object.Set
	timeline  *evidence.Timeline
}

func (f follower) pod(old, now *unstructured.Unstructured) {
	was, is := &corev1.Pod{}, object.As[corev1.Pod](now)
	if old != nil && old.GetUID() == now.GetUID() {
		was = object.As[corev1.Pod](old)
	} else if len(is.Spec.Containers) > 0 {
		f.add(now, evidence.Moment{What: evidence.PodCreated, Pod: is.Name, Detail: is.Spec.Containers[0].Image})
	}
	if object.Ready(is) && !object.Ready(was) {
		f.add(now, evidence.Moment{What: evidence.PodReady, Pod: is.Name})
	}
	if object.Finished(is) && !object.Finished(was) {
		f.add(now, evidence.Moment{What: evidence.PodEnded, Pod: is.Name, Detail: string(is.Status.Phase)})
	}
}

func (f follower) event(old *unstructured.Unstructured, e *corev1.Event) {
	if old != nil && object.As[corev1.Event](old).Count == e.Count {
		return
	}
	about := e.InvolvedObject
	key := object.Key{GroupKind: about.GroupVersionKind().GroupKind(), Namespace: about.Namespace, Name: about.Name}
	subject := f.cache.Get(key)
	if subject == nil {
		subject = object.Stub(key, about.GroupVersionKind().Version)
	}
	moment := evidence.Moment{What: evidence.NormalEvent, Detail: e.Reason + ": " + evidence.AnswerIn(e.Message).Message}
	if e.Type == corev1.EventTypeWarning {
		moment.What = evidence.WarningEvent
	}
	f.add(subject, moment)
}

// add files a moment under the manifest that u is, or descends from.
func (f follower) add(u *unstructured.Unstructured, moment evidence.Moment) {
	// Pod, ReplicaSet, Deployment: no chain of built-in controllers is longer.
	for range 3 {
		if manifest := f.manifests[object.KeyOf(u)]; manifest != nil {
			moment.Object = object.Ref(manifest)
			f.timeline.Add(moment)
			return
		}
		owner := metav1.GetControllerOfNoCopy(u)
		if owner == nil {
			return
		}
		u = f.owner(u, owner)
	}
}

func (f follower) owner(u *unstructured.Unstructured, owner *metav1.OwnerReference) *unstructured.Unstructured {
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	key := object.Key{GroupKind: kind.GroupKind(), Namespace: u.GetNamespace(), Name: owner.Name}
	if live := f.cache.Get(key); live != nil {
		return live
	}
	// The watch on pods can be ahead of the one on ReplicaSets, which are named after their Deployment and this label.
	if name, ok := strings.CutSuffix(owner.Name, "-"+u.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
		key.GroupKind, key.Name = object.Deployment, name
	}
	return object.Stub(key, kind.Version)
}
