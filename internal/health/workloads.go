package health

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/changeover-project/changeover/internal/object"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

var unobserved = waiting("its controller has not yet seen the change")

// deployment judges only the current ReplicaSet: that of a failed release keeps its failure after a good rollback.
func deployment(u *unstructured.Unstructured, view View) Verdict {
	d := object.As[appsv1.Deployment](u)
	progress := conditionOf(u, string(appsv1.DeploymentProgressing))
	switch {
	case d.Spec.Paused:
		return done
	case progress.Reason == "ReplicaSetCreateError":
		return Verdict{State: Failed, Message: "its ReplicaSet is refused", Refusal: progress.Message}
	case d.Status.ObservedGeneration < d.Generation:
		return unobserved
	}
	var current *unstructured.Unstructured
	var old census
	for _, rs := range view.Dependents(d.UID, object.ReplicaSet) {
		if rs.GetAnnotations()[revisionAnnotation] == d.Annotations[revisionAnnotation] {
			current = rs
		} else {
			old.count(rs, view)
		}
	}
	if current == nil {
		return waiting("it has no ReplicaSet for its template yet")
	}
	want := ptr.Deref(d.Spec.Replicas, 1)
	pods := censusOf(current, view)
	verdict := pods.judge(current, view, ptr.Deref(object.As[appsv1.ReplicaSet](current).Spec.Replicas, 1))
	switch {
	case verdict.State == Short && object.As[appsv1.ReplicaSet](current).Status.AvailableReplicas < pods.ready:
		// Once these count as available an old pod goes, which may free the quota for the next.
		verdict = waiting("%d of %d new pods are available", d.Status.AvailableReplicas, want)
	case verdict.State != Done:
		verdict.Ending = verdict.Ending || old.ending > 0
	case min(pods.ready, d.Status.UpdatedReplicas, d.Status.AvailableReplicas) < want:
		verdict = waiting("%d of %d new pods are available", min(pods.ready, d.Status.UpdatedReplicas, d.Status.AvailableReplicas), want)
	case old.live+old.ending > 0:
		verdict = waiting("old pods are ending: %d", old.live+old.ending)
	}
	if verdict.State == Waiting && progress.Reason == "ProgressDeadlineExceeded" {
		return failed("it passed its progress deadline: %s", verdict.Message)
	}
	return verdict
}

func replicaSet(u *unstructured.Unstructured, view View) Verdict {
	return censusOf(u, view).judge(u, view, int32(object.Replicas(u)))
}

func statefulSet(u *unstructured.Unstructured, view View) Verdict {
	s := object.As[appsv1.StatefulSet](u)
	want := ptr.Deref(s.Spec.Replicas, 1)
	verdict := censusOf(u, view).judge(u, view, want)
	if verdict.State != Done {
		return verdict // Its controller does not report the generation while it fails to make a pod.
	}
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		want -= ptr.Deref(rolling.Partition, 0)
	}
	switch {
	case s.Status.ObservedGeneration < s.Generation:
		return unobserved
	case s.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType && s.Status.UpdatedReplicas < want:
		return waiting("%d of %d pods are updated", s.Status.UpdatedReplicas, want)
	}
	return done
}

func daemonSet(u *unstructured.Unstructured, view View) Verdict {
	d := object.As[appsv1.DaemonSet](u)
	want := d.Status.DesiredNumberScheduled
	switch verdict := censusOf(u, view).judge(u, view, want); {
	case verdict.State != Done:
		return verdict
	case d.Status.ObservedGeneration < d.Generation:
		return short(u, view, unobserved.Message)
	case d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType && d.Status.UpdatedNumberScheduled < want:
		// With a surge, the old pod stays for as long as the new one is refused.
		return short(u, view, waiting("%d of %d pods are updated", d.Status.UpdatedNumberScheduled, want).Message)
	}
	return done
}

func job(u *unstructured.Unstructured, view View) Verdict {
	j := object.As[batchv1.Job](u)
	if c := conditionOf(u, string(batchv1.JobFailed)); c.Status == corev1.ConditionTrue {
		return failed("it failed: %s", c.Message)
	}
	if conditionOf(u, string(batchv1.JobComplete)).Status == corev1.ConditionTrue || ptr.Deref(j.Spec.Suspend, false) {
		return done
	}
	// A container that dies is tried again, up to the Job's own limit.
	if verdict := censusOf(u, view).judge(u, view, 1); verdict.State == Short || verdict.State == Failed {
		return verdict
	}
	return waiting("%d of %d completions", j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1))
}

func barePod(u *unstructured.Unstructured, view View) Verdict {
	pod := object.As[corev1.Pod](u)
	switch {
	case pod.Status.Phase == corev1.PodFailed:
		return failed("it failed: %s", pod.Status.Message)
	case pod.Status.Phase == corev1.PodSucceeded, object.Ready(pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return done
	}
	if why := trouble(pod, view); why != "" {
		return failed("%s", why)
	}
	return waiting("it is %s", pod.Status.Phase)
}
