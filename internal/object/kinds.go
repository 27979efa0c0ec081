package object

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

const admission = "admissionregistration.k8s.io"

// The kinds that changeover treats in a way of their own.
var (
	APIService            = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	CRD                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	CronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	DaemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	Deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	Event                 = schema.GroupKind{Kind: "Event"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	MutatingWebhooks      = schema.GroupKind{Group: admission, Kind: "MutatingWebhookConfiguration"}
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	LimitRange            = schema.GroupKind{Kind: "LimitRange"}
	Lease                 = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
	PriorityClass         = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass          = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	Node                  = schema.GroupKind{Kind: "Node"}
	Pod                   = schema.GroupKind{Kind: "Pod"}
	PVC                   = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	ReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	ReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	ResourceQuota         = schema.GroupKind{Kind: "ResourceQuota"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	Service               = schema.GroupKind{Kind: "Service"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	StatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	ValidatingBinding     = schema.GroupKind{Group: admission, Kind: "ValidatingAdmissionPolicyBinding"}
	ValidatingPolicy      = schema.GroupKind{Group: admission, Kind: "ValidatingAdmissionPolicy"}
	ValidatingWebhooks    = schema.GroupKind{Group: admission, Kind: "ValidatingWebhookConfiguration"}
)

// clusterScoped lists the built-in kinds that have no namespace. Client libraries do not carry
// this, and identity must be known before there is a server to ask.
var clusterScoped = map[string][]string{
	"": {"ComponentStatus", "Namespace", "Node", "PersistentVolume"},
	admission: {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"authentication.k8s.io":        {"SelfSubjectReview", "TokenReview"},
	"authorization.k8s.io":         {"SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"extensions":                   {"PodSecurityPolicy"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"internal.apiserver.k8s.io":    {"StorageVersion"},
	"networking.k8s.io":            {"IngressClass", "IPAddress", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"policy":                       {"PodSecurityPolicy"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourcePoolStatusRequest", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
	"storagemigration.k8s.io":      {"StorageVersionMigration"},
}

// ClusterScoped reports whether kind is built in and has no namespace.
func ClusterScoped(kind schema.GroupKind) bool {
	return slices.Contains(clusterScoped[kind.Group], kind.Kind)
}

// BuiltIn reports whether kind is in an API group of Kubernetes itself, now or in the past.
func BuiltIn(kind schema.GroupKind) bool {
	return clusterScoped[kind.Group] != nil || scheme.Scheme.IsGroupRegistered(kind.Group)
}

// Gatekeeper reports whether objects of kind take part in serving other requests.
func Gatekeeper(kind schema.GroupKind) bool {
	return kind.Group == admission || kind == APIService
}

// HoldsData reports whether deleting an object of kind deletes users' data with it.
func HoldsData(kind schema.GroupKind) bool {
	return kind == CRD || kind == Namespace || kind == PVC
}

// AdmissionPolicy reports whether kind is an admission policy, or the binding of one.
func AdmissionPolicy(kind schema.GroupKind) bool {
	return kind.Group == admission && kind != MutatingWebhooks && kind != ValidatingWebhooks
}

// Mutates reports whether objects of kind change others on their way in.
func Mutates(kind schema.GroupKind) bool {
	return kind.Group == admission && strings.HasPrefix(kind.Kind, "Mutating")
}
