package forecast

import (
	"cmp"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/changeover-project/changeover/internal/object"
)

func (c *Cluster) requestFor(u, was *unstructured.Unstructured) admission.Attributes {
	subject, operation := cmp.Or(u, was), admission.Update
	var now, old runtime.Object
	if u != nil {
		now = u
	} else {
		operation = admission.Delete
	}
	if was != nil {
		old = was
	} else {
		operation = admission.Create
	}
	namespace := subject.GetNamespace()
	if object.KindOf(subject) == object.Namespace {
		namespace = subject.GetName()
		if u != nil {
			now = labelled(u)
		}
	}
	return admission.NewAttributesRecord(now, old, subject.GroupVersionKind(), namespace, subject.GetName(), c.resourceOf(subject), "", operation, nil, false, &user.DefaultInfo{})
}

func (c *Cluster) resourceOf(u *unstructured.Unstructured) apischema.GroupVersionResource {
	resource, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
	if crd := c.definitions[object.KindOf(u)]; crd != nil {
		resource.Resource = object.Text(crd, "spec", "names", "plural")
	}
	return resource
}

// covers runs the server's own matching of rules and selectors.
func (c *Cluster) covers(match admissionv1.MatchResources, request admission.Attributes) bool {
	// All versions of a custom kind are equivalent. Of a built-in kind, the server serves few besides the one.
	equivalent := match.MatchPolicy == nil || *match.MatchPolicy == admissionv1.Equivalent
	if equivalent && !object.BuiltIn(request.GetKind().GroupKind()) {
		match = *match.DeepCopy()
		for i := range match.ResourceRules {
			match.ResourceRules[i].APIVersions = []string{"*"}
		}
	}
	match.MatchPolicy = new(admissionv1.Exact)
	matches, _, _, err := matching.NewMatcher(namespaces{c}, nil).Matches(request, objectInterfaces, criteria{match})
	return matches && err == nil
}

var objectInterfaces = admission.NewObjectInterfacesFromScheme(scheme.Scheme)

type criteria struct{ match admissionv1.MatchResources }

func (c criteria) GetMatchResources() admissionv1.MatchResources { return c.match }

func (c criteria) GetParsedNamespaceSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(c.match.NamespaceSelector, &metav1.LabelSelector{}))
}

func (c criteria) GetParsedObjectSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(c.match.ObjectSelector, &metav1.LabelSelector{}))
}

// namespaces is the matcher's view of the cluster, in which every namespace exists.
type namespaces struct{ *Cluster }

func (n namespaces) Get(name string) (*corev1.Namespace, error) { return n.namespace(name), nil }

func (namespaces) List(labels.Selector) ([]*corev1.Namespace, error) {
	return nil, errors.ErrUnsupported
}

func (c *Cluster) namespace(name string) *corev1.Namespace {
	key := object.Key{GroupKind: object.Namespace, Name: name}
	return object.As[corev1.Namespace](labelled(cmp.Or(c.objects[key], object.Stub(key, "v1"))))
}

// labelled returns a Namespace with the label that the server gives each.
func labelled(namespace *unstructured.Unstructured) *unstructured.Unstructured {
	u := object.ShallowCopy(namespace)
	u.SetLabels(labels.Merge(u.GetLabels(), labels.Set{corev1.LabelMetadataName: u.GetName()}))
	return u
}
