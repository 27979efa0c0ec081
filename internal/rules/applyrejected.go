package rules

import (
	"fmt"
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

var applyRejected = Rule{
	Name:    "apply-rejected",
	Meaning: "The server refuses an object for a reason that no other rule covers.",
	Example: "The new release brings an admission policy that refuses the old release's CRD.",
	WayOut:  "The cause has the server's words. Change the object, or what refuses it.",
	Blocks:  "the object is the release's, or a user's that was accepted before",
	observe: func(j *judgement) {
		for _, r := range j.claim(func(*evidence.Refusal) bool { return true }) {
			j.report(j.rejection(r))
		}
		j.judgeDeployer()
		j.judgeInjectedConverters()
	},
}

func (j *judgement) rejection(r *evidence.Refusal) finding.Finding {
	f := finding.Finding{
		Severity: severityOf(r), Object: r.Object.Ref(),
		Evidence: []string{r.Object.Source.At(firstField(r)).String()},
		Next:     "change the manifest so that the server accepts it",
	}
	switch r.Act {
	case evidence.Apply:
		f.Cause = fmt.Sprintf("%sthe server refuses it as %s has it", j.stopsAt(r.Level), j.To.Name)
	case evidence.Prune:
		f.Cause, f.Next = "the server refuses to delete it", "lift what protects it, or keep it in the release"
	case evidence.Create:
		f.Cause = fmt.Sprintf("the server refuses this object of yours under %s, so it is no evidence of what becomes of it", j.To.Name)
	case evidence.Use:
		f.Cause = fmt.Sprintf("under %s the server refuses to read or update it", j.To.Name)
	default:
		f.Cause = fmt.Sprintf("under %s the server would refuse to create it", j.To.Name)
	}
	f.Cause += ": " + quote(r.Message)
	switch policy := j.refusingPolicy(r); {
	case policy != nil && j.previous(object.KeyOf(policy)) != nil && j.To.Get(object.KeyOf(policy)) == nil:
		f.Next = fmt.Sprintf("policy %s is only in %s, and is pruned last; if you mean to go past it, delete its binding first", r.By, j.From.Name)
		f.Evidence = append(f.Evidence, j.places(object.KeyOf(policy), nil)...)
	case policy != nil:
		f.Next = fmt.Sprintf("change the object, or policy %s or its parameters", r.By)
		f.Evidence = append(f.Evidence, j.places(object.KeyOf(policy), nil)...)
	case r.Reason == evidence.UnknownField:
		f.Next = "remove the field, or mend its spelling or indentation: server-side apply refuses what older deployers ignored"
	}
	return f
}

// judgeDeployer reports the user's own deployer, unless a refusal by the server explains what it did.
func (j *judgement) judgeDeployer() {
	if j.Failure == nil {
		return
	}
	if j.Failure.Status != "" && slices.ContainsFunc(j.Refusals, func(r *evidence.Refusal) bool { return r.Act == evidence.Apply }) {
		return
	}
	subject := slices.Concat(j.Failure.Unapplied, j.To.Objects, j.To.Removals)[0]
	f := finding.Finding{
		Severity: finding.Blocker, Object: subject.Ref(), Evidence: []string{subject.Source.String()},
		Cause: fmt.Sprintf("the deployer failed on %s (%s): %s", j.To.Name, j.Failure.Status, quote(j.Failure.Output)),
		Next:  "the server would accept the release now, so look at the deployer's command, its order or its field ownership",
	}
	if j.Failure.Status == "" {
		names := spell(j.Failure.Unapplied, func(o *release.Object) string { return o.Ref().String() })
		f.Severity = finding.Warning
		f.Cause = fmt.Sprintf("the deployer succeeded, yet the cluster does not match %s in %s", j.To.Name, series(names, mostNamed))
		f.Next = "apply those too: Helm never updates what is in crds/, and kubectl reads subdirectories only with -R"
	}
	j.report(f)
}

// judgeInjectedConverters warns of a conversion webhook that goes while something else has put in its caBundle.
func (j *judgement) judgeInjectedConverters() {
	for _, crd := range j.changedCRDs() {
		was := j.previous(object.KeyOf(crd))
		if was == nil || len(object.Webhooks(crd)) > 0 || !j.Simulated || j.Live && j.Direction == finding.Upgrade {
			continue
		}
		for _, hook := range object.Webhooks(was.Unstructured) {
			if hook.Service.Name != "" && object.Empty(hook.CABundle.In(was.Object)) {
				j.report(finding.Finding{
					Severity: finding.Warning, Object: object.Ref(crd), Evidence: j.places(hook.Owner, object.Fields("spec", "conversion")),
					Cause: fmt.Sprintf("%s has no conversion webhook; where an injector owns the caBundle of the one in %s, the server refuses to remove it by server-side apply", j.To.Name, j.From.Name),
					Next:  `remove it first: kubectl patch crd ` + crd.GetName() + ` --type=merge -p '{"spec":{"conversion":{"strategy":"None","webhook":null}}}'`,
				})
			}
		}
	}
}
