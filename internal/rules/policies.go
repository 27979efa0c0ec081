package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
)

// refusingPolicy returns the admission policy behind a refusal, which may since have been pruned, or nil.
func (j *judgement) refusingPolicy(r *evidence.Refusal) *unstructured.Unstructured {
	if r.Reason != evidence.PolicyDenied {
		return nil
	}
	key := object.Key{GroupKind: object.ValidatingPolicy, Name: r.By}
	return cmp.Or(j.After[key], j.Before[key])
}

// lostParameter traces a policy's refusal to a field that it reads and that the change took out of a CRD.
func (j *judgement) lostParameter(policy *unstructured.Unstructured) (cause string, crd object.Key) {
	kind, _ := object.ParamKind(policy)
	definition := j.definitions[kind.GroupKind()]
	if definition == nil {
		return "", object.Key{}
	}
	for _, r := range j.removedFields(definition) {
		if reads(policy, r.path) {
			return fmt.Sprintf("policy %s reads %s of %s, which the CRD of %s lacks", policy.GetName(), r.path.Shape(), kind.Kind, j.To.Name), object.KeyOf(definition)
		}
	}
	return "", object.Key{}
}

// policyReads reports whether a policy that stays, or that refused something, takes a field of a CRD as its parameter.
func (j *judgement) policyReads(crd *unstructured.Unstructured, field object.Path) bool {
	policies := j.After.List(object.ValidatingPolicy, "")
	for _, r := range j.Refusals {
		if policy := j.refusingPolicy(r); policy != nil {
			policies = append(policies, policy)
		}
	}
	return slices.ContainsFunc(policies, func(policy *unstructured.Unstructured) bool {
		kind, _ := object.ParamKind(policy)
		return kind.GroupKind() == object.Defines(crd) && reads(policy, field)
	})
}

// reads reports whether a policy's expressions select the last field of a path.
func reads(policy *unstructured.Unstructured, path object.Path) bool {
	if len(path) == 0 || path[len(path)-1].List {
		return false
	}
	name := regexp.QuoteMeta(path[len(path)-1].Field)
	selects := regexp.MustCompile(`\.\??` + name + `\b|['"]` + name + `['"]`)
	spec := object.As[admissionv1.ValidatingAdmissionPolicy](policy).Spec
	return selects.MatchString(strings.Join(slices.Concat(
		spell(spec.Validations, func(v admissionv1.Validation) string { return v.Expression }),
		spell(spec.Variables, func(v admissionv1.Variable) string { return v.Expression }),
		spell(spec.MatchConditions, func(c admissionv1.MatchCondition) string { return c.Expression }),
	), "\n"))
}
