package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/changeover-project/changeover/internal/object"
)

// census counts a controller's pods. Its status will not do: that lags, and leaves out pods that are ending.
type census struct {
	live, ready, ending int32
	// trouble says why one of the live pods does not start.
	trouble string
}

func censusOf(owner *unstructured.Unstructured, view View) census {
	var c census
	c.count(owner, view)
	return c
}

func (c *census) count(owner *unstructured.Unstructured, view View) {
	for _, u := range view.Dependents(owner.GetUID(), object.Pod) {
		switch pod := object.As[corev1.Pod](u); {
		case object.Finished(pod):
		case pod.DeletionTimestamp != nil:
			c.ending++
		case object.Ready(pod):
			c.live++
			c.ready++
		default:
			c.live++
			c.trouble = cmp.Or(c.trouble, trouble(pod, view))
		}
	}
}

func (c census) judge(maker *unstructured.Unstructured, view View, want int32) Verdict {
	progress := fmt.Sprintf("%d of %d pods are ready", c.ready, want)
	switch {
	case c.trouble != "":
		return failed("%s", c.trouble)
	case c.ready < c.live || c.live > want:
		return waiting("%s", progress)
	case c.live < want:
		verdict := short(maker, view, progress)
		verdict.Ending = c.ending > 0
		return verdict
	case c.ending > 0:
		return waiting("old pods are ending: %d", c.ending)
	}
	return done
}

func short(maker *unstructured.Unstructured, view View, message string) Verdict {
	refusal := cmp.Or(conditionOf(maker, "ReplicaFailure").Message, lastEvent(maker.GetUID(), "FailedCreate", view))
	return Verdict{State: Short, Message: message, Maker: maker, Refusal: refusal}
}

// hopeless are the kubelet's reasons for not starting a container that trying again seldom cures.
var hopeless = []string{
	"CrashLoopBackOff", "CreateContainerConfigError", "CreateContainerError",
	"ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName",
}

// trouble says why pod does not become ready, or "" if it may just need time.
func trouble(pod *corev1.Pod, view View) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return fmt.Sprintf("pod %s cannot be scheduled: %s", pod.Name, c.Message)
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && slices.Contains(hopeless, w.Reason) {
			return fmt.Sprintf("container %s of pod %s is in %s: %s", c.Name, pod.Name, w.Reason, w.Message)
		}
	}
	// The sandbox, and with it the address, comes after the volumes are mounted.
	if message := lastEvent(pod.UID, "FailedMount", view); message != "" && pod.Status.PodIP == "" {
		return fmt.Sprintf("pod %s cannot mount its volumes: %s", pod.Name, message)
	}
	return ""
}

func lastEvent(about types.UID, reason string, view View) string {
	var message string
	var latest time.Time
	for _, u := range view.Dependents(about, object.Event) {
		if e := object.As[corev1.Event](u); e.Reason == reason && !e.LastTimestamp.Time.Before(latest) {
			message, latest = e.Message, e.LastTimestamp.Time
		}
	}
	return message
}
