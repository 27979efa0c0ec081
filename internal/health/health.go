// Package health decides whether an object is rolled out, and if not, why. It does no I/O.
package health

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/changeover-project/changeover/internal/object"
)

// State is how far an object has come.
type State int

const (
	// Done means rolled out: for a workload, its new pods are ready and its old ones gone.
	Done State = iota
	// Waiting means that the cluster is at work on it.
	Waiting
	// Short means that pods are missing and none is on its way. Admission may be refusing them.
	Short
	// Failed means that it will not be done unless something else changes.
	Failed
)

// Verdict is an object's state, with the reason when it is not done.
type Verdict struct {
	State   State
	Message string
	// Maker is the ReplicaSet or workload that is Short of pods.
	Maker *unstructured.Unstructured
	// Ending is true while some of its pods are on their way out, and still count against a quota.
	Ending bool
	// Refusal is the latest one that a controller reported, if any.
	Refusal string
}

// View shows the rest of the cluster.
type View interface {
	// Dependents returns the objects of a kind that owner controls, or the Events about it.
	Dependents(owner types.UID, kind schema.GroupKind) []*unstructured.Unstructured
}

var done = Verdict{State: Done}

func waiting(format string, args ...any) Verdict {
	return Verdict{State: Waiting, Message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Verdict {
	return Verdict{State: Failed, Message: fmt.Sprintf(format, args...)}
}

// Assess judges a live object.
func Assess(u *unstructured.Unstructured, view View) Verdict {
	if u.GetDeletionTimestamp() != nil {
		return failed("it is being deleted")
	}
	switch object.KindOf(u) {
	case object.Deployment:
		return deployment(u, view)
	case object.StatefulSet:
		return statefulSet(u, view)
	case object.DaemonSet:
		return daemonSet(u, view)
	case object.ReplicaSet, object.ReplicationController:
		return replicaSet(u, view)
	case object.Job:
		return job(u, view)
	case object.Pod:
		return barePod(u, view)
	case object.CRD:
		return crd(u)
	case object.APIService:
		return apiService(u)
	case object.ResourceQuota:
		return quota(u)
	}
	// Other built-in kinds are done once stored. A claim binds when its pod is placed, and that pod is awaited.
	if object.BuiltIn(object.KindOf(u)) {
		return done
	}
	return custom(u)
}

// Going judges an object that has been deleted and is still there.
func Going(u *unstructured.Unstructured) Verdict {
	for _, name := range []string{"NamespaceDeletionDiscoveryFailure", "NamespaceDeletionContentFailure"} {
		if c := conditionOf(u, name); c.Status == "True" {
			return failed("it cannot be deleted: %s", c.Message)
		}
	}
	if object.KindOf(u) == object.PVC {
		return failed("it cannot be deleted while a pod uses it")
	}
	if c := conditionOf(u, "Terminating"); c.Reason == "InstanceDeletionFailed" {
		return failed("it cannot be deleted: %s", c.Message)
	}
	return waiting("its deletion waits for %s", cmp.Or(strings.Join(u.GetFinalizers(), ", "), "its contents to go"))
}

func crd(u *unstructured.Unstructured) Verdict {
	if c := conditionOf(u, "NamesAccepted"); c.Status == "False" {
		return failed("its names are not accepted: %s", c.Message)
	}
	switch c := conditionOf(u, "Established"); {
	case c.Status == "True":
		return done
	case c.Reason == "InvalidCABundle":
		return failed("it is not established: %s", c.Message)
	}
	return waiting("it is not yet established")
}

func apiService(u *unstructured.Unstructured) Verdict {
	switch c := conditionOf(u, "Available"); {
	case c.Status == "True":
		return done
	case c.Reason == "ServiceNotFound", c.Reason == "ServicePortError":
		return failed("it is not available: %s", c.Message)
	default:
		return waiting("it is not yet available: %s", cmp.Or(c.Message, "not checked"))
	}
}

// quota is done once its controller has copied the limits to the status, which is what admission enforces.
func quota(u *unstructured.Unstructured) Verdict {
	if q := object.As[corev1.ResourceQuota](u); !equality.Semantic.DeepEqual(q.Spec.Hard, q.Status.Hard) {
		return waiting("its usage has not been counted yet")
	}
	return done
}

// custom judges a custom resource by the conventions that kstatus knows.
func custom(u *unstructured.Unstructured) Verdict {
	result, err := status.Compute(u)
	switch {
	case err != nil, result.Status == status.CurrentStatus: // A status of another shape says nothing.
		return done
	case result.Status == status.FailedStatus:
		return failed("%s", result.Message)
	}
	return waiting("%s", result.Message)
}

func conditionOf(u *unstructured.Unstructured, name string) status.BasicCondition {
	if with, err := status.GetObjectWithConditions(map[string]any{"status": u.Object["status"]}); err == nil {
		for _, c := range with.Status.Conditions {
			if c.Type == name {
				return c
			}
		}
	}
	return status.BasicCondition{}
}
