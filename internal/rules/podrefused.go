package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

var podRefused = Rule{
	Name:    "pod-refused",
	Meaning: "Admission refuses a workload's pods.",
	Example: "A new sidecar has no securityContext, in a namespace that enforces the restricted level. The Deployment is accepted, and none of its pods.",
	WayOut:  "Change the pod template, or the Pod Security level, quota or policy that refuses it.",
	Blocks:  "the refusal does not rest on something that the cluster probably has, such as a PriorityClass",
	observe: func(j *judgement) {
		for _, r := range j.claim(func(r *evidence.Refusal) bool { return r.Act == evidence.StartPod }) {
			j.report(j.podRefusal(r))
		}
	},
}

// podPreamble is the part of a refusal that the finding says already.
var podPreamble = regexp.MustCompile(`^(Error creating: )?pods? "[^"]*" is forbidden: `)

func (j *judgement) podRefusal(r *evidence.Refusal) finding.Finding {
	template, _ := object.TemplateFields(r.Object.Key().GroupKind)
	words := quote(podPreamble.ReplaceAllString(r.Message, ""))
	f := finding.Finding{
		Severity: severityOf(r), Object: r.Object.Ref(),
		Cause:    j.stopsAt(r.Level) + "admission refuses its pods: " + words,
		Next:     "change the pod template, or whatever refuses it",
		Evidence: []string{r.Object.Source.At(object.Fields(template...)).String()},
	}
	lacked, lacking := r.Lacks(r.Object.GetNamespace())
	switch policy := j.refusingPolicy(r); {
	case policy != nil:
		f.Next = fmt.Sprintf("change the pod template, or policy %s or its parameters", r.By)
		f.Evidence = append(f.Evidence, j.places(object.KeyOf(policy), nil)...)
		if cause, crd := j.lostParameter(policy); cause != "" {
			f.Cause = fmt.Sprintf("%s%s, and so refuses its pods: %s", j.stopsAt(r.Level), cause, words)
			f.Next = fmt.Sprintf("keep that field in %s, or make the policy tolerate its absence", crd.Name)
		}
	case lacking:
		f.Next = fmt.Sprintf("ship %s in %s, or give it with --with if the cluster has it", lacked, j.To.Name)
		if j.presumed(lacked) {
			f.Severity = finding.Warning
		}
	case r.Reason == evidence.OverQuota:
		f.Next = "raise the quota to fit the old and the new pods side by side, or lower the requests or maxSurge"
	case strings.Contains(r.Message, "violates PodSecurity"):
		f.Next = "give each container the securityContext that the message asks for, or lower the namespace's pod-security.kubernetes.io/enforce label"
	}
	return f
}

// presumed reports whether a workload's clusters probably have what it lacks here. Nothing says otherwise unless
// the other release ships it, or the upgrade starts to name an account that nobody makes.
func (j *judgement) presumed(lacked object.Key) bool {
	if j.Live || j.previous(lacked) != nil {
		return false
	}
	if j.Direction != finding.Upgrade || j.From == nil || lacked.GroupKind != object.ServiceAccount {
		return true
	}
	return slices.ContainsFunc(j.From.Objects, func(o *release.Object) bool {
		if !object.Workload(o.Key().GroupKind) {
			return false
		}
		account, _, _ := object.Presumptions(object.PodOf(o.Unstructured))
		return account == lacked
	})
}
