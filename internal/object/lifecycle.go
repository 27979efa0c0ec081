package object

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Lifecycle is the minor versions of Kubernetes 1 that serve one version of a built-in kind.
type Lifecycle struct {
	// Removed is the first that does not. It is 0 if no end has been set.
	Introduced, Removed int
	// Replacement is the API version to use instead, if one is named.
	Replacement string
	// OptIn is true for an API that is served only where an administrator has switched it on.
	OptIn bool
}

// deleted holds the APIs whose types, and their lifecycle data with them, are in no library that changeover links.
var deleted = map[string]Lifecycle{
	"apiregistration.k8s.io/v1, Kind=APIService":                             {Introduced: 10},
	"apiregistration.k8s.io/v1beta1, Kind=APIService":                        {Removed: 22, Replacement: "apiregistration.k8s.io/v1"},
	"autoscaling/v2beta1, Kind=HorizontalPodAutoscaler":                      {Removed: 25, Replacement: "autoscaling/v2"},
	"autoscaling/v2beta2, Kind=HorizontalPodAutoscaler":                      {Removed: 26, Replacement: "autoscaling/v2"},
	"policy/v1beta1, Kind=PodSecurityPolicy":                                 {Removed: 25},
	"flowcontrol.apiserver.k8s.io/v1alpha1, Kind=FlowSchema":                 {Removed: 21, Replacement: "flowcontrol.apiserver.k8s.io/v1"},
	"flowcontrol.apiserver.k8s.io/v1alpha1, Kind=PriorityLevelConfiguration": {Removed: 21, Replacement: "flowcontrol.apiserver.k8s.io/v1"},
}

// LifecycleOf returns what Kubernetes' own types say of a kind. It returns false for one that they do not know.
func LifecycleOf(kind schema.GroupVersionKind) (Lifecycle, bool) {
	if l, ok := deleted[kind.String()]; ok {
		return l, true
	}
	typed, err := scheme.Scheme.New(kind)
	switch kind {
	case CRD.WithVersion("v1"):
		typed, err = &apiextensionsv1.CustomResourceDefinition{}, nil
	case CRD.WithVersion("v1beta1"):
		typed, err = &apiextensionsv1beta1.CustomResourceDefinition{}, nil
	}
	if err != nil {
		return Lifecycle{}, false
	}
	var l Lifecycle
	if api, ok := typed.(interface{ APILifecycleIntroduced() (int, int) }); ok {
		_, l.Introduced = api.APILifecycleIntroduced()
	}
	if api, ok := typed.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, l.Removed = api.APILifecycleRemoved()
	}
	if api, ok := typed.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		next := api.APILifecycleReplacement()
		l.Replacement = next.GroupVersion().String()
		if later, _ := LifecycleOf(next); later.Replacement != "" {
			l.Replacement = later.Replacement
		}
	}
	// Since 1.24 a new beta API is off by default, unless it follows one that was on.
	newBeta := strings.Contains(kind.Version, "beta") && l.Introduced >= 24 && kind.Group != "flowcontrol.apiserver.k8s.io"
	l.OptIn = newBeta || strings.Contains(kind.Version, "alpha")
	return l, true
}

// Spans reports whether a minor version has the API, switched on or not.
func (l Lifecycle) Spans(minor int) bool {
	return minor >= l.Introduced && (l.Removed == 0 || minor < l.Removed)
}
