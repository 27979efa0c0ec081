package object

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Webhook is a call that the API server makes: for admission, for conversion, or to an aggregated API.
type Webhook struct {
	// Owner is the webhook configuration, CRD or APIService that asks for the call.
	Owner Key
	// Name is that of an admission webhook, and empty for the others.
	Name string
	// Service is the backend. It has no name when the webhook is called by URL.
	Service Key
	Port    int32
	// FailsClosed is true when requests fail while the backend is down.
	FailsClosed bool
	// CABundle is the field that holds the backend's CA. It is nil when TLS is not verified.
	CABundle Path
}

// Webhooks lists the calls that u makes the API server send.
func Webhooks(u *unstructured.Unstructured) []Webhook {
	switch KindOf(u) {
	case MutatingWebhooks, ValidatingWebhooks:
		return admissionWebhooks(u)
	case CRD:
		return conversionWebhook(u)
	case APIService:
		return aggregatedAPI(u)
	}
	return nil
}

func admissionWebhooks(u *unstructured.Unstructured) []Webhook {
	// v1beta1 failed open by default, and v1 fails closed.
	fallback := admissionv1.Fail
	if u.GroupVersionKind().Version == "v1beta1" {
		fallback = admissionv1.Ignore
	}
	var hooks []Webhook
	// The mutating kind has every field of the validating one.
	for i, w := range As[admissionv1.MutatingWebhookConfiguration](u).Webhooks {
		hook := webhookAt(u, Fields("webhooks").Item(i).Field("clientConfig"))
		hook.Name = w.Name
		hook.FailsClosed = len(w.Rules) > 0 && ptr.Deref(w.FailurePolicy, fallback) == admissionv1.Fail
		hooks = append(hooks, hook)
	}
	return hooks
}

func conversionWebhook(u *unstructured.Unstructured) []Webhook {
	if Text(u, "spec", "conversion", "strategy") != "Webhook" {
		return nil
	}
	config := Fields("spec", "conversion", "webhook", "clientConfig")
	if u.GroupVersionKind().Version == "v1beta1" {
		config = Fields("spec", "conversion", "webhookClientConfig")
	}
	hook := webhookAt(u, config)
	versions, _ := Fields("spec", "versions").In(u.Object).([]any)
	hook.FailsClosed = len(versions) > 1
	return []Webhook{hook}
}

func aggregatedAPI(u *unstructured.Unstructured) []Webhook {
	if !Has(u, "spec", "service") {
		return nil
	}
	hook := webhookAt(u, Fields("spec"))
	hook.FailsClosed = true
	if Fields("spec", "insecureSkipTLSVerify").In(u.Object) == true {
		hook.CABundle = nil
	}
	return []Webhook{hook}
}

// webhookAt reads the client configuration at config, whose shape the three sorts of call share.
func webhookAt(u *unstructured.Unstructured, config Path) Webhook {
	hook := Webhook{Owner: KeyOf(u), CABundle: config.Field("caBundle")}
	if content, ok := config.Field("service").In(u.Object).(map[string]any); ok {
		service := convert[admissionv1.ServiceReference](content)
		hook.Service = Key{Service, service.Namespace, service.Name}
		hook.Port = ptr.Deref(service.Port, 443)
	}
	return hook
}

// Routes reports whether service sends the traffic for port to a pod with these labels and this spec.
func Routes(service *corev1.Service, port int32, podLabels map[string]string, spec *corev1.PodSpec) bool {
	if len(service.Spec.Selector) == 0 || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(podLabels)) {
		return false
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port })
	if i < 0 {
		return false
	}
	target := service.Spec.Ports[i].TargetPort
	if target.Type == intstr.Int || target.StrVal == "" {
		return true
	}
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.Name == target.StrVal })
	})
}

// Backends returns the workloads in the set whose pods answer the webhook.
func (s Set) Backends(hook Webhook) []Key {
	if s[hook.Service] == nil {
		return nil
	}
	service := As[corev1.Service](s[hook.Service])
	var backends []Key
	for key, u := range s {
		if key.Namespace != hook.Service.Namespace || !KeepsPods(key.GroupKind) && key.GroupKind != Pod || Replicas(u) == 0 {
			continue
		}
		if template := Template(u); Routes(service, hook.Port, template.Labels, &template.Spec) {
			backends = append(backends, key)
		}
	}
	slices.SortFunc(backends, Key.Compare)
	return backends
}
