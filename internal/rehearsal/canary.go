package rehearsal

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/changeover-project/changeover/internal/evidence"
)

// canary is objects that make the server refuse one dry run, which nobody else sends, in words that hold a token.
type canary struct {
	// about is what it is a sign of.
	about   string
	objects []*unstructured.Unstructured
	probe   *unstructured.Unstructured
	// id is in the name of every canary of this rehearsal.
	id string
	// tokens are the words of which one is in the awaited refusal.
	tokens []string
}

func (c canary) seenIn(answer evidence.Answer) bool {
	return slices.ContainsFunc(c.tokens, func(token string) bool { return strings.Contains(answer.Message, token) })
}

// pendingIn reports whether a refusal is of the server's not being there yet, rather than someone else's.
func (c canary) pendingIn(answer evidence.Answer) bool {
	return answer.Reason == evidence.NotYet || strings.Contains(cmp.Or(answer.By, answer.Message), c.id)
}

func newToken() string { return "t" + rand.String(12) }

func schemaCanary(id string) canary {
	token := newToken()
	return canary{
		about: "CRDs", id: id, tokens: []string{token},
		objects: []*unstructured.Unstructured{manifestf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: canaries.%[1]s.changeover.dev}
spec:
  group: %[1]s.changeover.dev
  scope: Cluster
  names: {kind: Canary, plural: canaries}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {token: {type: string, enum: [%[2]s, %[1]s]}}}}`, id, token)},
		probe: manifestf(`{apiVersion: %[1]s.changeover.dev/v1, kind: Canary, metadata: {name: %[1]s}, token: other}`, id),
	}
}

// The admission canaries cover one labelled Lease, a kind that policies and webhooks seldom guard.
const leaseRule = `{apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE]}`

func lease(namespace, label string) *unstructured.Unstructured {
	return manifestf(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: canary, namespace: %q, labels: {changeover.dev/canary: %s}}}`,
		cmp.Or(namespace, "default"), label)
}

// webhookCanary names a Service that does not exist, so that the call fails before anything is dialled.
func webhookCanary(id string, kind schema.GroupKind) canary {
	token := newToken()
	return canary{
		about: "webhook configurations", id: id, tokens: []string{token}, probe: lease("", token),
		objects: []*unstructured.Unstructured{manifestf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %[3]s
metadata: {name: %[1]s}
webhooks:
- name: %[2]s.%[1]s.changeover.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: %[1]s}}
  objectSelector: {matchLabels: {changeover.dev/canary: %[2]s}}
  rules: [%[4]s]`, id, token, kind.Kind, leaseRule)},
	}
}

func policyCanary(id string) canary {
	token := newToken()
	return canary{about: "admission policies", id: id, tokens: []string{token}, probe: lease("", token), objects: policy(id, token, "false", token, "", "")}
}

// paramCanary shows that policies see param as it is now. With no param, it shows only that they know its kind.
func paramCanary(id string, kind schema.GroupVersionKind, param *unstructured.Unstructured) canary {
	const token = "parameter-seen"
	name := fmt.Sprintf("%s-%x", id, crc32.ChecksumIEEE([]byte(kind.String())))
	c := canary{about: "the parameters of admission policies", id: id, tokens: []string{token}, objects: policy(name, name,
		"has(object.metadata.annotations) && params.metadata.resourceVersion != object.metadata.annotations.version", token,
		fmt.Sprintf("paramKind: {apiVersion: %q, kind: %q}", kind.GroupVersion(), kind.Kind),
		"paramRef: {selector: {}, parameterNotFoundAction: Deny}",
	)}
	if param == nil {
		c.tokens, c.probe = append(c.tokens, "no params found"), lease("", name)
		return c
	}
	c.probe = lease(param.GetNamespace(), name)
	c.probe.SetAnnotations(map[string]string{"version": param.GetResourceVersion()})
	return c
}

func policy(name, label, expression, message, paramKind, paramRef string) []*unstructured.Unstructured {
	return []*unstructured.Unstructured{manifestf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {changeover.dev/canary: %s}}
    resourceRules: [%s]
  validations: [{expression: %q, message: %q}]
  %s`, name, label, leaseRule, expression, message, paramKind), manifestf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec:
  policyName: %[1]s
  validationActions: [Deny]
  matchResources: {objectSelector: {matchLabels: {changeover.dev/canary: %s}}}
  %s`, name, label, paramRef)}
}

// manifestf reads one of the manifests in this file. It panics if that is broken.
func manifestf(format string, args ...any) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), u); err != nil {
		panic(err)
	}
	return u
}
