package collect

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Try dry-runs a manifest over live, which may be nil, and then the ReplicaSet and the pod that would come of it.
// It writes nothing. denied names the dry runs that the client may not make; the trial is nil if the first is one.
func Try(ctx context.Context, client *kube.Client, o *release.Object, live *unstructured.Unstructured, againstLive bool) (trial *evidence.Trial, denied []string, err error) {
	trial = &evidence.Trial{Write: evidence.Write{Object: o}, AgainstLive: againstLive}
	// With no earlier manifest to go by, a key that only the live object has was more likely put there at run time.
	keep := againstLive && (o.Key().GroupKind == object.ConfigMap || o.Key().GroupKind == object.Secret)
	trial.Stored, trial.Answer, err = tryManifest(ctx, client, o.Unstructured, live, keep)
	switch {
	case err != nil:
		return nil, nil, err
	case unauthorized(trial.Answer):
		return nil, []string{"a dry run of " + o.Ref().String()}, nil
	case trial.Answer != nil || !object.Workload(o.Key().GroupKind) || o.Key().GroupKind == object.Pod:
		return trial, nil, nil
	case live != nil && equality.Semantic.DeepEqual(object.Template(live), object.Template(trial.Stored)):
		return trial, nil, nil // Nothing rolls.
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
// a replacement is tried too, and counts where it is accepted. With keep, it is tried only to lift a refusal.
func tryManifest(ctx context.Context, client *kube.Client, manifest, live *unstructured.Unstructured, keep bool) (stored *unstructured.Unstructured, answer *evidence.Answer, err error) {
	answer, err = Ask(ctx, 0, func() (err error) {
		stored, err = client.Apply(ctx, manifest, kube.ApplyOptions{DryRun: true})
		return err
	})
	invalid := answer != nil && (answer.Reason == evidence.Invalid || answer.Reason == evidence.Immutable)
	if err != nil || live == nil || !invalid && (answer != nil || keep) {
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
	// Claims, Jobs and pods have fields that the server filled in and will not let go of.
	case answer == nil && (unauthorized(refusal) || !object.KeepsPods(object.KindOf(manifest))):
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
	rs.SetOwnerReferences(object.ControlledBy(object.Deployment, deployment))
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
