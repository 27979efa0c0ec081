package collect

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/object"
)

// HeldLease returns the Lease in a Deployment's namespace that one of its pods holds. It returns false if
// there is none, or more than one. Holders are named after their host, which is the pod.
func HeldLease(ctx context.Context, client *kube.Client, deployment *unstructured.Unstructured) (object.Key, bool, error) {
	selector := metav1.FormatLabelSelector(object.As[appsv1.Deployment](deployment).Spec.Selector)
	pods, err := client.List(ctx, object.Pod, deployment.GetNamespace(), metav1.ListOptions{LabelSelector: selector, Limit: sample})
	if err != nil || len(pods) == 0 {
		return object.Key{}, false, err
	}
	leases, err := client.List(ctx, object.Lease, deployment.GetNamespace(), metav1.ListOptions{})
	leases = slices.DeleteFunc(leases, func(lease *unstructured.Unstructured) bool {
		holder := object.Text(lease, "spec", "holderIdentity")
		return !slices.ContainsFunc(pods, func(pod *unstructured.Unstructured) bool { return strings.HasPrefix(holder, pod.GetName()) })
	})
	if len(leases) != 1 {
		return object.Key{}, false, err
	}
	return object.KeyOf(leases[0]), true, nil
}
