package node

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/changeover-project/changeover/internal/object"
)

// pod takes one step with a pod. The write brings it back for the next.
func (s *StandIn) pod(ctx context.Context, pod *corev1.Pod) (err error) {
	pods := s.client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil && pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds > 0:
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.DeletionTimestamp != nil, object.Finished(pod):
	case len(pod.Spec.SchedulingGates) > 0:
		// Lifting them is some operator's work, which is assumed.
		pod = pod.DeepCopy()
		pod.Spec.SchedulingGates = nil
		_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	case pod.Spec.NodeName == "":
		err = pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: Name},
		}, metav1.CreateOptions{})
	case pod.Status.Phase == corev1.PodPending:
		_, err = pods.UpdateStatus(ctx, simulate(pod, s.nextAddress(), time.Now()), metav1.UpdateOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// nextAddress makes one up, from the range that is set aside for benchmarks. Nothing ever dials it.
func (s *StandIn) nextAddress() string {
	n := s.addresses.Add(1)
	return netip.AddrFrom4([4]byte{198, 18 + byte(n>>16&1), byte(n >> 8), byte(n)}).String()
}

// simulate returns pod as it is once all has gone well: Ready if it is meant to keep running, and otherwise Succeeded.
func simulate(pod *corev1.Pod, address string, now time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	keepsRunning := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	// Ready since yesterday, so that no minReadySeconds has to be sat out.
	since := metav1.NewTime(now.Add(-24 * time.Hour))
	status := &pod.Status
	status.Phase, status.StartTime = corev1.PodSucceeded, new(metav1.NewTime(now))
	status.PodIP, status.PodIPs = address, []corev1.PodIP{{IP: address}}
	ready := corev1.ConditionFalse
	if keepsRunning {
		status.Phase, ready = corev1.PodRunning, corev1.ConditionTrue
	}
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: since},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: since},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: since},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: since},
	}
	for _, c := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, keepsRunning && c.RestartPolicy != nil, now))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, keepsRunning, now))
	}
	return pod
}

func containerStatus(c corev1.Container, running bool, now time.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: running, Started: &running}
	if at := metav1.NewTime(now); running {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: at}
	} else {
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: at, FinishedAt: at}
	}
	return status
}
