package forecast

import (
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
)

// gates are the webhooks that fail closed, the policies that deny, and the limits of each namespace.
type gates struct {
	webhooks []webhook
	policies []*policy
	limits   map[string][]*unstructured.Unstructured
}

type webhook struct {
	object.Webhook
	covers admissionv1.MatchResources
	// conditions is nil if it has no matchConditions.
	conditions *program
}

func affectsGates(kind apischema.GroupKind) bool {
	return object.Gatekeeper(kind) || kind == object.ResourceQuota || kind == object.LimitRange
}

func (c *Cluster) gatesNow() *gates {
	if c.gates != nil {
		return c.gates
	}
	c.gates = &gates{limits: map[string][]*unstructured.Unstructured{}}
	for _, u := range c.objects.Where(func(key object.Key) bool { return affectsGates(key.GroupKind) }) {
		switch object.KindOf(u) {
		case object.MutatingWebhooks, object.ValidatingWebhooks:
			c.gates.webhooks = append(c.gates.webhooks, webhooksOf(u)...)
		case object.ValidatingBinding:
			if p := c.policyOf(u); p != nil {
				c.gates.policies = append(c.gates.policies, p)
			}
		case object.ResourceQuota, object.LimitRange:
			c.gates.limits[u.GetNamespace()] = append(c.gates.limits[u.GetNamespace()], u)
		}
	}
	return c.gates
}

func webhooksOf(configuration *unstructured.Unstructured) []webhook {
	var hooks []webhook
	specs := object.As[admissionv1.MutatingWebhookConfiguration](configuration).Webhooks
	for i, hook := range object.Webhooks(configuration) {
		if !hook.FailsClosed {
			continue
		}
		w := webhook{Webhook: hook, covers: admissionv1.MatchResources{
			NamespaceSelector: specs[i].NamespaceSelector, ObjectSelector: specs[i].ObjectSelector, MatchPolicy: specs[i].MatchPolicy,
		}}
		for _, rule := range specs[i].Rules {
			w.covers.ResourceRules = append(w.covers.ResourceRules, admissionv1.NamedRuleWithOperations{RuleWithOperations: rule})
		}
		if len(specs[i].MatchConditions) > 0 {
			// The webhook is called where this refuses.
			w.conditions = compile(hook.Name, admissionv1.ValidatingAdmissionPolicySpec{
				MatchConditions: specs[i].MatchConditions, Validations: []admissionv1.Validation{{Expression: "false"}},
			})
		}
		hooks = append(hooks, w)
	}
	return hooks
}

// admitUnlessRefused returns answer if it is a refusal, and otherwise what admission says.
func (c *Cluster) admitUnlessRefused(answer *evidence.Answer, u, was *unstructured.Unstructured) *evidence.Answer {
	if answer != nil {
		return answer
	}
	return c.admit(u, was)
}

// admit returns the refusal of a create (was is nil), an update, or a deletion (u is nil) by a policy,
// or by a webhook that is down. A webhook that is up is taken to admit.
func (c *Cluster) admit(u, was *unstructured.Unstructured) *evidence.Answer {
	g := c.gatesNow()
	if len(g.webhooks)+len(g.policies) == 0 {
		return nil
	}
	request := c.requestFor(u, was)
	for _, p := range g.policies {
		if answer := c.enforce(p, request); answer != nil {
			return answer
		}
	}
	for _, hook := range g.webhooks {
		if rules.IsExemptAdmissionConfigurationResource(request) || !c.covers(hook.covers, request) {
			continue
		}
		why := c.unreachable(hook.Webhook)
		if why == "" {
			continue
		}
		if hook.conditions == nil || c.denial(hook.conditions, request, nil) != "" {
			return new(evidence.AnswerIn(fmt.Sprintf("failed calling webhook %q: %s", hook.Name, why)))
		}
	}
	return nil
}

// unreachable says why a webhook's backend does not answer, or "" if it does.
func (c *Cluster) unreachable(hook object.Webhook) string {
	service := c.objects[hook.Service]
	switch {
	case hook.Service.Name == "", slices.Contains(c.Assumed, hook.Service):
		return ""
	case service == nil:
		return fmt.Sprintf("service %q not found", hook.Service.Name)
	}
	up := maps.Clone(c.running)
	up.Add(service)
	if len(up.Backends(hook)) > 0 {
		return ""
	}
	return fmt.Sprintf("no endpoints available for service %q", hook.Service.Name)
}
