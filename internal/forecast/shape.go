package forecast

import (
	"sync"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
)

// builtInSchemas are the ones that server-side apply holds a manifest to.
var builtInSchemas = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// Prepare loads what every forecast needs. It is optional, and for a caller with a core to spare.
func Prepare() { builtInSchemas() }

// checkShape refuses a built-in object with a stray or mistyped field, a bad name or label, or a selector that misses its own pods.
// The rest of the server's validation of built-in kinds is in no library.
func checkShape(manifest *unstructured.Unstructured) *evidence.Answer {
	typed, err := scheme.Scheme.New(manifest.GroupVersionKind())
	if err != nil {
		return nil
	}
	u := object.Intent(manifest, true)
	if _, err := builtInSchemas().ObjectToTyped(u); err != nil {
		return new(evidence.AnswerIn(err.Error()))
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, typed); err != nil {
		return &evidence.Answer{Message: err.Error()}
	}
	faults := checkMetadata(u)
	if kind := object.KindOf(u); object.KeepsPods(kind) && kind != object.ReplicationController {
		faults = append(faults, checkSelector(u)...)
	}
	return evidence.Invalidity(u, faults)
}

func checkMetadata(u *unstructured.Unstructured) field.ErrorList {
	metadata := field.NewPath("metadata")
	faults := metavalidation.ValidateLabels(u.GetLabels(), metadata.Child("labels"))
	faults = append(faults, apivalidation.ValidateAnnotations(u.GetAnnotations(), metadata.Child("annotations"))...)
	// Other built-in kinds, such as roles, take almost any name.
	var why []string
	switch kind := object.KindOf(u); {
	case kind == object.Namespace, kind == object.Service:
		why = apivalidation.NameIsDNSLabel(u.GetName(), false)
	case !object.BuiltIn(kind), object.Workload(kind), kind == object.ConfigMap, kind == object.Secret, kind == object.ServiceAccount:
		why = apivalidation.NameIsDNSSubdomain(u.GetName(), false)
	}
	for _, message := range why {
		faults = append(faults, field.Invalid(metadata.Child("name"), u.GetName(), message))
	}
	return faults
}

func selectorOf(u *unstructured.Unstructured) *metav1.LabelSelector {
	return object.As[struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}](u).Spec.Selector
}

func checkSelector(workload *unstructured.Unstructured) field.ErrorList {
	declared := selectorOf(workload)
	if declared == nil {
		return field.ErrorList{field.Required(field.NewPath("spec", "selector"), "")}
	}
	own := object.Template(workload).Labels
	at := field.NewPath("spec", "template", "metadata", "labels")
	if selector, err := metav1.LabelSelectorAsSelector(declared); err == nil && !selector.Matches(labels.Set(own)) {
		return field.ErrorList{field.Invalid(at, own, "`selector` does not match template `labels`")}
	}
	return metavalidation.ValidateLabels(own, at)
}
