package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// claim marks a claim as bound, at the size that it asks for. The server lets only a bound claim grow,
// and only if its class allows it, so a class that nobody defines is taken to.
func (s *StandIn) claim(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	size := *claim.Spec.Resources.Requests.Storage()
	if claim.Status.Phase == corev1.ClaimBound && claim.Status.Capacity.Storage().Cmp(size) >= 0 {
		return nil
	}
	if class := ptr.Deref(claim.Spec.StorageClassName, ""); class != "" {
		if err := s.ensureClass(ctx, class, false); err != nil {
			return err
		}
	}
	claim = claim.DeepCopy()
	claim.Status = corev1.PersistentVolumeClaimStatus{
		Phase: corev1.ClaimBound, AccessModes: claim.Spec.AccessModes, Capacity: corev1.ResourceList{corev1.ResourceStorage: size},
	}
	_, err := s.client.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

func (s *StandIn) ensureClass(ctx context.Context, name string, isDefault bool) error {
	class := &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{SimulatedLabel: "true"}},
		Provisioner: "changeover.dev/lab", AllowVolumeExpansion: new(true),
	}
	if isDefault {
		class.Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	}
	if _, err := s.client.StorageV1().StorageClasses().Create(ctx, class, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
