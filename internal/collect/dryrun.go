package collect

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// TryPod asks whether admission would let a workload make a pod now. It returns nil if so.
func TryPod(ctx context.Context, client *kube.Client, workload *unstructured.Unstructured, patience time.Duration) (*evidence.Answer, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.PodOf(workload))
	if err != nil {
		return nil, err
	}
	pod := &unstructured.Unstructured{Object: content}
	// A name that does not vary gives an answer that does not.
	pod.SetName(workload.GetName())
	return Ask(ctx, patience, func() error {
		_, err := client.TryCreate(ctx, pod)
		return err
	})
}

// SortUpdate tells an update that is impossible from a manifest that is invalid, whatever words the
// server chose: the manifest of an impossible update would be accepted as a new object.
func SortUpdate(ctx context.Context, client *kube.Client, manifest *unstructured.Unstructured, answer *evidence.Answer) {
	if answer.Reason != evidence.Invalid {
		return
	}
	if _, err := client.TryCreate(ctx, manifest); err == nil {
		answer.Reason = evidence.Immutable
	}
}

// Fresh fills in Write.Fresh wherever a field that left a manifest since from is still stored.
// That may be the server's default, and only a dry run of a new object tells.
func Fresh(ctx context.Context, client *kube.Client, from *release.Release, writes []evidence.Write) error {
	fresh, err := kube.Each(ctx, writes, func(ctx context.Context, w evidence.Write) (*unstructured.Unstructured, error) {
		previous := from.Get(w.Object.Key())
		if previous == nil || len(w.Lingering(previous)) == 0 {
			return nil, nil
		}
		u := w.Object.DeepCopy()
		u.SetName("fresh-" + string(w.Stored.GetUID()))
		var stored *unstructured.Unstructured
		_, err := Ask(ctx, 0, func() (err error) {
			stored, err = client.TryCreate(ctx, u)
			return err
		})
		return stored, err
	})
	for i := range writes {
		writes[i].Fresh = fresh[i]
	}
	return err
}

// TryCopies dry-runs making anew the release's own custom resources that were only updated, and so ratcheted.
// It returns the refusals of those that are invalid.
func TryCopies(ctx context.Context, client *kube.Client, writes []evidence.Write, before object.Set) ([]*evidence.Refusal, error) {
	refusals, err := kube.Each(ctx, writes, func(ctx context.Context, w evidence.Write) (*evidence.Refusal, error) {
		if key := w.Object.Key(); object.BuiltIn(key.GroupKind) || before[key] == nil {
			return nil, nil
		}
		answer, err := Ask(ctx, 0, func() error {
			_, err := client.TryCreate(ctx, w.Object.Unstructured)
			return err
		})
		if answer == nil || answer.Reason != evidence.Invalid {
			return nil, err
		}
		return &evidence.Refusal{Act: evidence.Copy, Object: w.Object, Answer: *answer}, nil
	})
	return slices.DeleteFunc(refusals, func(r *evidence.Refusal) bool { return r == nil }), err
}
