package rules

import (
	"fmt"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var apiNotServed = Rule{
	Name:    "api-not-served",
	Meaning: "The cluster does not serve the API version that an object is written in.",
	Example: "A PodDisruptionBudget is written as policy/v1beta1, which Kubernetes 1.25 removed.",
	WayOut:  "Write it in a version that is served. --kube-version says which Kubernetes to judge by.",
	Blocks:  "no setting of the cluster could make it served",
	observe: func(j *judgement) {
		for _, r := range j.claim(func(r *evidence.Refusal) bool { return r.Reason == evidence.NotServed }) {
			kind := r.Object.GroupVersionKind()
			f := finding.Finding{
				Severity: severityOf(r), Object: r.Object.Ref(),
				Evidence: []string{r.Object.Source.At(object.Fields("apiVersion")).String()},
				Cause:    fmt.Sprintf("this Kubernetes does not serve %s in %s", kind.Kind, kind.GroupVersion()),
				Next:     "write it in a version that is served, or give your cluster's version with --kube-version",
			}
			switch life, _ := object.LifecycleOf(kind); {
			case !object.BuiltIn(kind.GroupKind()):
				f.Cause = fmt.Sprintf("%s does not serve %s in %s", j.To.Name, kind.Kind, kind.GroupVersion())
				f.Next = fmt.Sprintf("write it in a version that %s serves, or keep %s served in the CRD", j.To.Name, kind.Version)
			case life.OptIn && life.Spans(j.KubeMinor):
				f.Cause += " unless that has been switched on"
				f.Next = "write it in a stable version, or see that your clusters' --runtime-config enables this one"
				if !j.Live {
					f.Severity = finding.Warning
				}
			case life.Introduced > j.KubeMinor:
				f.Cause += fmt.Sprintf(", which came in 1.%d", life.Introduced)
			case life.Removed > 0:
				f.Cause += fmt.Sprintf(", which was removed in 1.%d", life.Removed)
				if life.Replacement != "" {
					f.Next = fmt.Sprintf("write it as %s, or give your cluster's version with --kube-version", life.Replacement)
				}
			}
			j.report(f)
		}
	},
}
