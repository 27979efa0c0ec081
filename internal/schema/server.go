package schema

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/changeover-project/changeover/internal/object"
)

// This file runs the API server's own code on a schema, in the order that the server does.

// compiled is a schema in the forms that the server works with. They are made when first needed.
type compiled struct {
	// structural is nil for a schema that no server would accept, which then does nothing.
	structural func() *structuralschema.Structural
	openAPI    func() validation.SchemaValidator
	rules      func() *cel.Validator
}

// numericFormatsSince is the first minor version that holds numbers to a format such as int32.
const numericFormatsSince = 36

func compile(s *props, isRoot bool, minor int) compiled {
	internal := sync.OnceValue(func() *apiextensions.JSONSchemaProps {
		var converted apiextensions.JSONSchemaProps
		_ = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s, &converted, nil) // It fails only on broken JSON.
		return &converted
	})
	structural := sync.OnceValue(func() *structuralschema.Structural {
		converted, _ := structuralschema.NewStructural(internal())
		return converted
	})
	return compiled{
		structural: structural,
		openAPI: sync.OnceValue(func() validation.SchemaValidator {
			dropUnknownFormat := validation.StripUnsupportedFormatsPostProcessorForVersion(version.MajorMinor(1, uint(max(minor-1, 0))))
			var converted spec.Schema
			if validation.ConvertJSONSchemaPropsWithPostProcess(internal(), &converted, func(s *spec.Schema) error {
				if minor < numericFormatsSince && (s.Type.Contains("integer") || s.Type.Contains("number")) {
					s.Format = ""
				}
				return dropUnknownFormat(s)
			}) != nil {
				return nil
			}
			return validation.NewSchemaValidatorFromOpenAPI(&converted)
		}),
		rules: sync.OnceValue(func() *cel.Validator { return cel.NewValidator(structural(), isRoot, celconfig.PerCallLimit) }),
	}
}

// Prune removes from u what the schema does not know, and returns those fields.
func (v *Version) Prune(u *unstructured.Unstructured) []string {
	s := v.whole.structural()
	if s == nil {
		return nil
	}
	unknown := pruning.PruneWithOptions(u.Object, s, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(u.Object, s)
	return unknown
}

// Coerce prunes u and fills in its defaults, as the server does with a request and with what it reads from storage.
func (v *Version) Coerce(u *unstructured.Unstructured) (unknown []string) {
	unknown = v.Prune(u)
	defaulting.Default(u.Object, v.whole.structural())
	return unknown
}

// Validate returns the server's objections to creating u, or to an update to it from old if that is not nil.
// An update is ratcheted: a value that it leaves alone passes.
func (v *Version) Validate(u, old *unstructured.Unstructured) field.ErrorList {
	if old == nil {
		return v.whole.validate(nil, u.Object, nil)
	}
	return v.whole.validate(nil, u.Object, old.Object)
}

// InvalidStatus returns what the server would say to u's status if it were written for the first time.
// No dry run shows this: creating a copy drops the status, and updating an unchanged one is ratcheted.
func (v *Version) InvalidStatus(u *unstructured.Unstructured) []string {
	if u.Object["status"] == nil || !v.Keeps(object.Fields("status")) {
		return nil
	}
	var messages []string
	for _, fault := range v.status.validate(field.NewPath("status"), u.Object["status"], nil) {
		messages = append(messages, fault.Error())
	}
	slices.Sort(messages)
	return messages
}

func (c compiled) validate(at *field.Path, value, old any) field.ErrorList {
	s := c.structural()
	if s == nil || c.openAPI() == nil {
		return nil
	}
	ctx := context.Background()
	var faults field.ErrorList
	var options []cel.Option
	if old == nil {
		faults = validation.ValidateCustomResource(at, value, c.openAPI())
	} else {
		pair := common.NewCorrelatedObject(value, old, &model.Structural{Structural: s})
		faults = validation.ValidateCustomResourceUpdate(at, value, old, c.openAPI(), validation.WithRatcheting(pair))
		options = append(options, cel.WithRatcheting(pair))
	}
	faults = append(faults, objectmeta.Validate(ctx, at, value, s, false)...)
	content, _ := value.(map[string]any)
	if was, _ := old.(map[string]any); was == nil || len(listtype.ValidateListSetsAndMaps(at, s, was)) == 0 {
		faults = append(faults, listtype.ValidateListSetsAndMaps(at, s, content)...)
	}
	if rules := c.rules(); rules != nil && !slices.ContainsFunc(faults, stopsRules) {
		broken, _ := rules.Validate(ctx, at, s, value, old, celconfig.RuntimeCELCostBudget, options...)
		faults = append(faults, broken...)
	}
	return faults
}

// stopsRules reports whether the server leaves the CEL rules unevaluated after such a fault.
func stopsRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, fault.Type)
}

// Faults returns the server's objections to the CRD itself, given its name and annotations.
func (c *CRD) Faults(u *unstructured.Unstructured) field.ErrorList {
	c.validated.Do(func() {
		external := apiextensionsv1.CustomResourceDefinition{Spec: c.Spec}
		external.Name, external.Annotations = u.GetName(), u.GetAnnotations()
		var internal apiextensions.CustomResourceDefinition
		if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&external, &internal, nil); err != nil {
			c.faults = field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
			return
		}
		if storage := c.Storage(); storage != nil {
			internal.Status.StoredVersions = []string{storage.Name}
		}
		c.faults = crdvalidation.ValidateCustomResourceDefinition(context.Background(), &internal)
	})
	return c.faults
}
