package collect

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Try dry-runs a manifest over live, which may be nil, and then the ReplicaSet and the pod that would come of it.
// It writes nothing. denied names the dry runs that the client may not make; the trial is nil if the first is one.
func Try(ctx context.Context, client *kube.Client, o *release.Object, live *unstructured.Unstructured) (trial *evidence.Trial, denied []string, err error) {
	trial = &evidence.Trial{Write: evidence.Write{Object: o}}
	trial.Stored, trial.Answer, err = tryManifest(ctx, client, o.Unstructured, live)
	switch {
	case err != nil:
		return nil, nil, err
	case unauthorized(trial.Answer):
		return nil, []string{"a dry run of " + o.Ref().String()}, nil
	case trial.Answer != nil || !object.Workload(o.Key().GroupKind) || o.Key().GroupKind == object.Pod:
		return trial, nil, nil
	}
	maker := trial.Stored
	if o.Key().GroupKind == object.Deployment {
		rs, answer, err := tryReplicaSet(ctx, client, trial.Stored)
		switch {
		case err != nil:
			return nil, nil, err
		case unauthorized(answer):
			denied = append(denied, "a dry run of the ReplicaSet of "+o.Ref().String())
		case answer != nil:
			trial.Pod, trial.PodTried = answer, true
			return trial, nil, nil
		case rs != nil:
			maker, trial.Mismatch = rs, mismatch(o, trial.Stored, rs)
		}
	}
	if trial.Pod, err = TryPod(ctx, client, maker, 0); unauthorized(trial.Pod) {
		trial.Pod = nil
		return trial, append(denied, "a dry run of a pod of "+o.Ref().String()), nil
	}
	trial.PodTried = true
	return trial, denied, err
}

func unauthorized(answer *evidence.Answer) bool {
	return answer != nil && answer.Reason == evidence.Unauthorized
}

// tryManifest dry-runs an apply. That keeps the fields that the real deployer owns and would remove, so
// a replacement is tried too: for a workload, whose template must be the manifest's, and before any refusal stands.
func tryManifest(ctx context.Context, client *kube.Client, manifest, live *unstructured.Unstructured) (stored *unstructured.Unstructured, answer *evidence.Answer, err error) {
	answer, err = Ask(ctx, 0, func() (err error) {
		stored, err = client.Apply(ctx, manifest, kube.ApplyOptions{DryRun: true})
		return err
	})
	invalid := answer != nil && (answer.Reason == evidence.Invalid || answer.Reason == evidence.Immutable)
	kind := object.KindOf(manifest)
	if err != nil || live == nil || !invalid && (answer != nil || !object.KeepsPods(kind) && kind != object.CronJob) {
		return stored, answer, err
	}
	var replaced *unstructured.Unstructured
	refusal, err := Ask(ctx, 0, func() (err error) {
		replaced, err = client.TryReplace(ctx, manifest)
		return err
	})
	switch {
	case err != nil:
		return nil, nil, err
	case refusal == nil:
		return replaced, nil, nil
	case answer == nil && unauthorized(refusal):
		return stored, nil, nil
	case answer == nil:
		answer = refusal
	}
	SortUpdate(ctx, client, manifest, answer)
	return nil, answer, nil
}

// tryReplicaSet dry-runs the ReplicaSet that a Deployment's controller would make.
func tryReplicaSet(ctx context.Context, client *kube.Client, deployment *unstructured.Unstructured) (stored *unstructured.Unstructured, answer *evidence.Answer, err error) {
	key := object.KeyOf(deployment)
	key.GroupKind, key.Name = object.ReplicaSet, key.Name[:min(len(key.Name), 240)]+"-dryrun"
	rs := object.Stub(key, "v1")
	rs.SetLabels(object.Template(deployment).Labels)
	rs.SetAnnotations(deployment.GetAnnotations())
	spec := map[string]any{}
	for _, field := range []string{"replicas", "selector", "template"} {
		spec[field] = object.Fields("spec", field).In(deployment.Object)
	}
	rs.Object["spec"] = spec
	answer, err = Ask(ctx, 0, func() (err error) {
		stored, err = client.TryCreate(ctx, rs)
		return err
	})
	return stored, answer, err
}

func mismatch(o *release.Object, deployment, rs *unstructured.Unstructured) *evidence.Mismatch {
	template := func(u *unstructured.Unstructured) map[string]any {
		return map[string]any{"spec": map[string]any{"template": object.Fields("spec", "template").In(u.Object)}}
	}
	m := &evidence.Mismatch{Object: o, Dropped: object.Missing(template(deployment), template(rs))}
	m.Added = slices.DeleteFunc(object.Missing(template(rs), template(deployment)), func(d object.Difference) bool { return d.Got != nil })
	if len(m.Dropped)+len(m.Added) == 0 {
		return nil
	}
	return m
}
