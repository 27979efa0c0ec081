package forecast

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
)

const gapExpressions = "these admission expressions depend on who asks, or on fields that a server fills in"

// policy is a ValidatingAdmissionPolicy under one binding that denies.
type policy struct {
	manifest *unstructured.Unstructured
	spec     admissionv1.ValidatingAdmissionPolicySpec
	binding  *admissionv1.ValidatingAdmissionPolicyBinding
	program  *program
}

func (c *Cluster) policyOf(u *unstructured.Unstructured) *policy {
	p := &policy{binding: object.As[admissionv1.ValidatingAdmissionPolicyBinding](u)}
	p.manifest = c.objects[object.Key{GroupKind: object.ValidatingPolicy, Name: p.binding.Spec.PolicyName}]
	if p.manifest == nil || !slices.Contains(p.binding.Spec.ValidationActions, admissionv1.Deny) {
		return nil
	}
	if p.spec = object.As[admissionv1.ValidatingAdmissionPolicy](p.manifest).Spec; p.spec.MatchConstraints == nil {
		return nil
	}
	p.program = compile(p.manifest.GetName(), p.spec)
	return p
}

// enforce returns the policy's refusal of a request, or nil.
func (c *Cluster) enforce(p *policy, request admission.Attributes) *evidence.Answer {
	if object.AdmissionPolicy(request.GetKind().GroupKind()) || !c.covers(*p.spec.MatchConstraints, request) ||
		!c.covers(ptr.Deref(p.binding.Spec.MatchResources, admissionv1.MatchResources{}), request) {
		return nil
	}
	denied := func(why string) *evidence.Answer {
		return new(evidence.AnswerIn(fmt.Sprintf("ValidatingAdmissionPolicy '%s' with binding '%s' denied request: %s", p.manifest.GetName(), p.binding.Name, why)))
	}
	params := c.paramsOf(p, request.GetNamespace())
	if ref := p.binding.Spec.ParamRef; len(params) == 0 && ptr.Deref(ref.ParameterNotFoundAction, admissionv1.DenyAction) == admissionv1.DenyAction &&
		ptr.Deref(p.spec.FailurePolicy, admissionv1.Fail) == admissionv1.Fail {
		answer := denied("no params found for policy binding with `Deny` parameterNotFoundAction")
		answer.Unsure = true // The cluster may have some that were not given.
		return answer
	}
	for _, param := range params {
		if why := c.denial(p.program, request, param); why != "" {
			return denied(why)
		}
	}
	return nil
}

// paramsOf returns the objects to evaluate a policy with: one nil, if it takes none.
func (c *Cluster) paramsOf(p *policy, namespace string) []runtime.Object {
	kind, takesParams := object.ParamKind(p.manifest)
	ref := p.binding.Spec.ParamRef
	if !takesParams || ref == nil {
		return []runtime.Object{nil}
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(ref.Selector, &metav1.LabelSelector{}))
	var params []runtime.Object
	for _, u := range c.objects.List(kind.GroupKind(), "") {
		here := u.GetNamespace() == "" || u.GetNamespace() == cmp.Or(ref.Namespace, namespace)
		if err == nil && here && cmp.Or(ref.Name, u.GetName()) == u.GetName() && selector.Matches(labels.Set(u.GetLabels())) {
			params = append(params, c.read(u))
		}
	}
	return params
}

// program is a policy's expressions, compiled by the server's own code when first needed.
type program struct {
	name      string
	validator func() validating.Validator
	// personal is true if they ask who sends the request, which is not known here.
	personal bool
}

var asksWho = regexp.MustCompile(`\bauthorizer\b|\buserInfo\b`)

func compile(name string, spec admissionv1.ValidatingAdmissionPolicySpec) *program {
	return &program{
		name:      name,
		personal:  asksWho.MatchString(fmt.Sprint(spec.Validations, spec.Variables, spec.MatchConditions)),
		validator: sync.OnceValue(func() validating.Validator { return validatorOf(name, spec) }),
	}
}

func validatorOf(name string, spec admissionv1.ValidatingAdmissionPolicySpec) validating.Validator {
	compiler, err := cel.NewCompositedCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	if err != nil {
		return validating.NewValidator(nil, nil, nil, nil, spec.FailurePolicy, err)
	}
	declared := cel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil}
	var variables []cel.NamedExpressionAccessor
	for _, v := range spec.Variables {
		variables = append(variables, &validating.Variable{Name: v.Name, Expression: v.Expression})
	}
	compiler.CompileAndStoreVariables(variables, declared, environment.StoredExpressions)
	var conditions []cel.ExpressionAccessor
	for _, condition := range spec.MatchConditions {
		conditions = append(conditions, (*matchconditions.MatchCondition)(&condition))
	}
	checks, messages := make([]cel.ExpressionAccessor, len(spec.Validations)), make([]cel.ExpressionAccessor, len(spec.Validations))
	for i, v := range spec.Validations {
		checks[i] = &validating.ValidationCondition{Expression: v.Expression, Message: v.Message, Reason: v.Reason}
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	build := func(expressions []cel.ExpressionAccessor) cel.ConditionEvaluator {
		return compiler.CompileCondition(expressions, declared, environment.StoredExpressions)
	}
	matcher := matchconditions.NewMatcher(build(conditions), spec.FailurePolicy, "policy", "validate", name)
	return validating.NewValidator(build(checks), matcher, build(nil), build(messages), spec.FailurePolicy, nil)
}

// denial returns the words in which a program refuses a request, or "" if it does not or that cannot be known.
func (c *Cluster) denial(p *program, request admission.Attributes, param runtime.Object) string {
	if p.personal {
		c.Gaps.Add(gapExpressions, p.name)
		return ""
	}
	versioned, err := admission.NewVersionedAttributes(request, request.GetKind(), objectInterfaces)
	if err != nil {
		return ""
	}
	result := p.validator().Validate(context.Background(), request.GetResource(), versioned, param,
		c.namespace(request.GetNamespace()), celconfig.RuntimeCELCostBudget, nil)
	for _, decision := range result.Decisions {
		_, absent, _ := strings.Cut(decision.Message, "no such key: ")
		switch {
		case decision.Action != validating.ActionDeny:
		case decision.Evaluation == validating.EvalError && object.BuiltIn(request.GetKind().GroupKind()) && slices.Contains(serverFilled, absent):
			c.Gaps.Add(gapExpressions, p.name)
		default:
			return decision.Message
		}
	}
	return ""
}
