package rollout

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/plan"
	"github.com/changeover-project/changeover/internal/release"
)

// outcome is what came of acting on one object. It is zero when there was nothing to do.
type outcome struct {
	what evidence.Happening
	// live is the object as it was stored, or as it was before its deletion.
	live    *unstructured.Unstructured
	written bool
	refusal *evidence.Refusal
}

func refused(act evidence.Act, o *release.Object, answer *evidence.Answer) outcome {
	if answer == nil {
		return outcome{}
	}
	return outcome{what: evidence.Refused, refusal: &evidence.Refusal{Act: act, Object: o, Answer: *answer}}
}

func (r *run) act(ctx context.Context, verb plan.Verb, o *release.Object) (outcome, error) {
	if err := r.WatchPods(ctx, o.Unstructured); err != nil {
		return outcome{}, err
	}
	var live *unstructured.Unstructured
	answer, err := collect.Ask(ctx, r.Limits.Patience, func() (err error) {
		live, err = r.Client.Find(ctx, o.Unstructured)
		return err
	})
	switch {
	case answer != nil || err != nil:
		return refused(evidence.Apply, o, answer), err
	case verb == plan.Delete:
		return r.delete(ctx, o, live)
	case live != nil && o.CreateOnly:
		return outcome{what: evidence.Unchanged, live: live}, nil
	case live != nil && (verb == plan.Replace || live.GetDeletionTimestamp() != nil):
		if out, err := r.delete(ctx, o, live); out.refusal != nil || err != nil {
			return out, err
		}
		unmet, err := r.await(ctx, []goal{{o, live, true}})
		if err != nil {
			return outcome{}, err
		}
		if len(unmet) == 0 {
			live = nil
		}
	}
	return r.apply(ctx, o, live)
}

func (r *run) apply(ctx context.Context, o *release.Object, live *unstructured.Unstructured) (outcome, error) {
	manifest := o.Unstructured
	if r.Simulated {
		manifest = WithoutOperatorFinalizers(manifest)
	}
	out := outcome{what: evidence.Configured, written: true}
	answer, err := collect.Ask(ctx, r.Limits.Patience, func() (err error) {
		out.live, err = r.Client.Apply(ctx, manifest, kube.ApplyOptions{Live: live})
		return err
	})
	switch {
	case answer != nil && live != nil:
		collect.SortUpdate(ctx, r.Client, manifest, answer)
		fallthrough
	case answer != nil || err != nil:
		return refused(evidence.Apply, o, answer), err
	case live == nil:
		out.what = evidence.Created
	case live.GetResourceVersion() == out.live.GetResourceVersion():
		out.what = evidence.Unchanged
	}
	return out, nil
}

func (r *run) delete(ctx context.Context, o *release.Object, live *unstructured.Unstructured) (outcome, error) {
	if live == nil || r.wrote(live) && o.Hook == nil {
		return outcome{}, nil
	}
	answer, err := collect.Ask(ctx, r.Limits.Patience, func() error { return r.Client.Delete(ctx, live) })
	if answer != nil || err != nil {
		return refused(evidence.Prune, o, answer), err
	}
	return outcome{what: evidence.Deleted, live: live}, nil
}

// wrote reports whether this run has applied live under another name: a kind can move between API groups.
func (r *run) wrote(live *unstructured.Unstructured) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.record.Writes, func(w evidence.Write) bool { return w.Stored.GetUID() == live.GetUID() })
}

// WatchPods follows a workload and what it makes, and does nothing for other objects. A Job can come
// and go in a moment, so call it before the workload is written.
func (e *Engine) WatchPods(ctx context.Context, u *unstructured.Unstructured) error {
	if !object.Workload(object.KindOf(u)) {
		return nil
	}
	for _, kind := range []schema.GroupKind{object.KindOf(u), object.ReplicaSet, object.Pod, object.Event} {
		if err := e.Cache.Watch(ctx, kind.WithVersion("v1"), u.GetNamespace()); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

// WithoutOperatorFinalizers returns u as it would be once its operator had let go of it.
func WithoutOperatorFinalizers(u *unstructured.Unstructured) *unstructured.Unstructured {
	if len(u.GetFinalizers()) == 0 {
		return u
	}
	u = u.DeepCopy()
	u.SetFinalizers(slices.DeleteFunc(u.GetFinalizers(), func(name string) bool { return !strings.HasPrefix(name, "kubernetes.io/") }))
	return u
}
