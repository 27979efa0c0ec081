package schema

import (
	"context"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/changeover-project/changeover/internal/object"
)

// This file runs the API server's own code on a schema.

// forServer converts s to the two forms that the server works with. A schema that a server has accepted always converts.
func forServer(s *props) (*apiextensions.JSONSchemaProps, *structuralschema.Structural, bool) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s, &internal, nil); err != nil {
		return nil, nil, false
	}
	structural, err := structuralschema.NewStructural(&internal)
	return &internal, structural, err == nil
}

func fillDefaults(s *props, value any) {
	if _, structural, ok := forServer(s); ok {
		defaulting.Default(value, structural)
	}
}

// InvalidStatus returns what the server would say to u's status if it were written for the first time.
// No dry run shows this: creating a copy drops the status, and updating an unchanged one is ratcheted.
func (v *Version) InvalidStatus(u *unstructured.Unstructured) []string {
	status, s := u.Object["status"], v.at(object.Fields("status"))
	if status == nil || s == nil {
		return nil
	}
	internal, structural, ok := forServer(s)
	if !ok {
		return nil
	}
	validator, _, err := validation.NewSchemaValidator(internal)
	if err != nil {
		return nil
	}
	at := field.NewPath("status")
	faults := validation.ValidateCustomResource(at, status, validator)
	if rules := cel.NewValidator(structural, false, celconfig.PerCallLimit); rules != nil && len(faults) == 0 {
		faults, _ = rules.Validate(context.Background(), at, structural, status, nil, celconfig.RuntimeCELCostBudget)
	}
	messages := make([]string, len(faults))
	for i, fault := range faults {
		messages[i] = fault.Error()
	}
	slices.Sort(messages)
	return messages
}
