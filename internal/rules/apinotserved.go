package rules

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var apiNotServed = Rule{
	Name:    "api-not-served",
	Meaning: "The cluster does not serve the API version that an object is written in.",
	observe: func(j *judgement) {
		for _, r := range j.claim(func(r *evidence.Refusal) bool { return r.Reason == evidence.NotServed }) {
			kind := r.Object.GroupVersionKind()
			f := finding.Finding{
				Severity: severityOf(r), Object: r.Object.Ref(),
				Evidence: []string{r.Object.Source.At(object.Fields("apiVersion")).String()},
				Cause:    fmt.Sprintf("this Kubernetes does not serve %s in %s", kind.Kind, kind.GroupVersion()),
				Next:     "write it in a version that is served, or give your cluster's version with --kube-version",
			}
			switch removed, replacement := lifecycle(kind); {
			case !object.BuiltIn(kind.GroupKind()):
				f.Cause = fmt.Sprintf("%s does not serve %s in %s", j.To.Name, kind.Kind, kind.GroupVersion())
				f.Next = fmt.Sprintf("write it in a version that %s serves, or keep %s served in the CRD", j.To.Name, kind.Version)
			case replacement != "":
				f.Cause += ", which was removed in " + removed
				f.Next = fmt.Sprintf("write it as %s, or give your cluster's version with --kube-version", replacement)
			}
			j.report(f)
		}
	},
}

// lifecycle returns what Kubernetes' own types say of a prerelease API, or "" twice.
func lifecycle(kind schema.GroupVersionKind) (removed, replacement string) {
	typed, _ := scheme.Scheme.New(kind)
	api, ok := typed.(interface {
		APILifecycleRemoved() (major, minor int)
		APILifecycleReplacement() schema.GroupVersionKind
	})
	if !ok {
		return "", ""
	}
	major, minor := api.APILifecycleRemoved()
	next := api.APILifecycleReplacement()
	// The replacement may have been replaced in its turn.
	if _, later := lifecycle(next); later != "" {
		return fmt.Sprintf("%d.%d", major, minor), later
	}
	return fmt.Sprintf("%d.%d", major, minor), next.GroupVersion().String()
}
