package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

var webhookDeadlock = Rule{
	Name:    "webhook-deadlock",
	Meaning: "A fail-closed webhook blocks its own pods or its own release, or outlives its backend.",
	Example: "A webhook covers all pods, its own too. Once they are gone, nothing can admit new ones.",
	WayOut:  "Exempt the backend's namespace, remove a webhook together with its backend, or set failurePolicy: Ignore.",
	Blocks:  "its backend is in one of the releases",
	observe: func(j *judgement) {
		// A webhook that has been pruned may still have been in the way.
		for _, hook := range slices.Concat(j.After.Webhooks(), j.Before.Webhooks()) {
			if j.To.Get(hook.Owner) != nil || j.previous(hook.Owner) != nil {
				j.judgeWebhook(hook)
			}
		}
	},
}

func (j *judgement) judgeWebhook(hook object.Webhook) {
	owner := cmp.Or(j.After[hook.Owner], j.Before[hook.Owner])
	blocked := j.claim(func(r *evidence.Refusal) bool {
		return r.Reason == evidence.WebhookDown && r.By == hook.Name && (hook.Name != "" || r.Object.Key().GroupKind == object.Defines(owner))
	})
	backends := j.After.Backends(hook)
	down, deadlocked := j.backendsDown(backends)
	f := finding.Finding{Severity: finding.Blocker, Object: object.Ref(owner), Evidence: j.places(hook.Owner, clientConfig(hook))}
	switch {
	case deadlocked && slices.ContainsFunc(blocked, func(r *evidence.Refusal) bool { return r.Act == evidence.StartPod && j.isBackend(r.Object.Key()) }):
		r := blocked[max(0, slices.IndexFunc(blocked, func(r *evidence.Refusal) bool { return slices.Contains(backends, r.Object.Key()) }))]
		f.Cause = fmt.Sprintf("%s fails closed and covers the pods of %s, on which it depends; once they are gone, none can be made: %s", nameOf(hook), r.Object.Ref(), quote(r.Message))
		f.Next = "exempt the backend's pods with a namespaceSelector or objectSelector, or set failurePolicy: Ignore"
	case down:
		// The backend's own finding is the cause.
		j.claimStalls(func(key object.Key) bool { return key == hook.Owner })
		return
	case j.inForce(hook) && slices.Contains(j.Assumed, hook.Service):
		f.Severity = finding.Warning
		f.Cause = fmt.Sprintf("%s fails closed, and neither release has a backend for %s; unless something else makes one, every request that the webhook covers fails", nameOf(hook), hook.Service)
		f.Next = "ship the Service and its backend, or give them with --with if another project does"
	case j.inForce(hook) && len(backends) == 0 && !j.routedByHand(hook):
		f.Cause = fmt.Sprintf("%s fails closed, and under %s %s, so every request that it covers fails%s", nameOf(hook), j.To.Name, j.whyUnbacked(hook), suchAs(blocked))
		f.Next = "remove it together with its backend, or point it at a Service and port that the release's pods answer on"
		j.claimStalls(func(key object.Key) bool { return key == hook.Owner })
	case len(blocked) > 0:
		f.Cause = fmt.Sprintf("%s%s fails closed, and its backend is not up when it is needed%s", j.stopsAt(blocked[0].Level), nameOf(hook), suchAs(blocked))
		f.Next = "order the release so that the backend is ready before the webhook is in force, exempt the release's own objects, or set failurePolicy: Ignore"
	default:
		return
	}
	if len(blocked) > 0 {
		f.Evidence = append(f.Evidence, blocked[0].Object.Source.String())
	}
	j.report(f)
}

// backendsDown reports whether there are backends and none came up, and whether a webhook is why.
func (j *judgement) backendsDown(backends []object.Key) (down, deadlocked bool) {
	for _, key := range backends {
		i := slices.IndexFunc(j.Refusals, func(r *evidence.Refusal) bool { return r.Act == evidence.StartPod && r.Object.Key() == key })
		if i < 0 && !slices.ContainsFunc(j.Stalls, func(s evidence.Stall) bool { return s.Object.Key() == key }) {
			return false, false
		}
		deadlocked = deadlocked || i >= 0 && j.Refusals[i].Reason == evidence.WebhookDown
	}
	return len(backends) > 0, deadlocked
}

func (j *judgement) isBackend(workload object.Key) bool {
	return slices.ContainsFunc(slices.Concat(j.After.Webhooks(), j.Before.Webhooks()), func(hook object.Webhook) bool {
		return slices.Contains(j.After.Backends(hook), workload)
	})
}

// inForce reports whether the server calls a Service for this webhook after the change, and fails without it.
func (j *judgement) inForce(hook object.Webhook) bool {
	now := j.After[hook.Owner]
	return now != nil && hook.Service.Name != "" && slices.ContainsFunc(object.Webhooks(now), func(h object.Webhook) bool {
		return h.FailsClosed && h.Name == hook.Name && h.Service == hook.Service && h.Port == hook.Port
	})
}

// routedByHand reports whether the webhook's Service selects no pods, so that its backend cannot be seen.
func (j *judgement) routedByHand(hook object.Webhook) bool {
	service := j.After[hook.Service]
	return service != nil && !object.Has(service, "spec", "selector")
}

func (j *judgement) whyUnbacked(hook object.Webhook) string {
	if j.After[hook.Service] == nil {
		return fmt.Sprintf("there is no %s", hook.Service)
	}
	return fmt.Sprintf("no pod answers on port %d of %s", hook.Port, hook.Service)
}

func nameOf(hook object.Webhook) string {
	switch hook.Owner.GroupKind {
	case object.CRD:
		return "its conversion webhook"
	case object.APIService:
		return "its API"
	}
	return "webhook " + hook.Name
}

func clientConfig(hook object.Webhook) object.Path {
	return hook.CABundle[:max(0, len(hook.CABundle)-1)]
}

func suchAs(blocked []*evidence.Refusal) string {
	if len(blocked) == 0 {
		return ""
	}
	names := spell(blocked, func(r *evidence.Refusal) string { return r.Object.Ref().String() })
	return fmt.Sprintf("; it blocks %s: %s", series(names, mostNamed), quote(blocked[0].Message))
}
