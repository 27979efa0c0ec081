package scenario

import (
	"fmt"
	"strings"
	"text/template"
)

// shorthands each expand to one document. Their last arguments are further fields, in flow style.
var shorthands = template.FuncMap{
	// workload KIND NAME IMAGE-TAG SPEC-FIELDS POD-FIELDS CONTAINER-FIELDS
	"workload": workload,
	// deployment NAME IMAGE-TAG POD-FIELDS...
	"deployment": func(name string, tag int, pod ...string) string {
		return workload("Deployment", name, tag, "", strings.Join(pod, ", "), "")
	},
	// object API-VERSION KIND NAME FIELDS...
	"object": document,
	// widget NAME FIELDS...
	"widget": func(name string, fields ...string) string {
		return document("example.com/v1", "Widget", name, fields...)
	},
	// service NAME, for the pods of the workload of that name
	"service": func(name string) string {
		return document("v1", "Service", name, fmt.Sprintf("spec: {selector: {app: %s}, ports: [{port: 443}]}", name))
	},
	// webhook NAME SERVICE GROUP RESOURCE
	"webhook": func(name, service, group, resource string) string {
		return document("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, fmt.Sprintf(
			`webhooks: [{name: %s.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: %s, name: %s}}, `+
				`rules: [{apiGroups: [%q], apiVersions: ["*"], resources: [%s], operations: [CREATE, UPDATE]}]}]`, name, Namespace, service, group, resource))
	},
	// policy NAME GROUP RESOURCE EXPRESSION SPEC-FIELDS BINDING-FIELDS
	"policy": func(name, group, resource, expression, spec, binding string) string {
		const api = "admissionregistration.k8s.io/v1"
		return document(api, "ValidatingAdmissionPolicy", name, fmt.Sprintf(
			`spec: {matchConstraints: {resourceRules: [{apiGroups: [%q], apiVersions: ["*"], resources: [%s], operations: [CREATE, UPDATE]}]}, validations: [{expression: %q}], %s}`,
			group, resource, expression, spec)) +
			document(api, "ValidatingAdmissionPolicyBinding", name, fmt.Sprintf("spec: {policyName: %s, validationActions: [Deny], %s}", name, binding))
	},
	// crd SPEC-FIELDS VERSIONS..., for Widget
	"crd": func(spec string, versions ...string) string {
		return document("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", fmt.Sprintf(
			"spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s], %s}", strings.Join(versions, ", "), spec))
	},
	// version NAME IS-STORAGE PROPERTIES
	"version": func(name string, storage bool, properties string) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}", name, storage, properties)
	},
}

func document(apiVersion, kind, name string, fields ...string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", apiVersion, kind, name, strings.Join(fields, ", "))
}

func workload(kind, name string, tag int, spec, pod, container string) string {
	pods := fmt.Sprintf(`template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: main, image: "example.com/%[1]s:%d", %s}], %s}}`, name, tag, container, pod)
	switch kind {
	case "Job":
		return document("batch/v1", kind, name, fmt.Sprintf("spec: {%s, %s}", pods, spec))
	case "CronJob":
		return document("batch/v1", kind, name, fmt.Sprintf(`spec: {schedule: "@daily", jobTemplate: {spec: {%s}}, %s}`, pods, spec))
	}
	return document("apps/v1", kind, name, fmt.Sprintf("spec: {selector: {matchLabels: {app: %s}}, %s, %s}", name, pods, spec))
}
