// Package schema reads and compares the schemas of CRDs. It does no I/O.
package schema

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/changeover-project/changeover/internal/object"
)

type props = apiextensionsv1.JSONSchemaProps

// CRD is a CustomResourceDefinition of apiextensions.k8s.io/v1.
type CRD struct {
	apiextensionsv1.CustomResourceDefinition
}

// Read returns the CRD that u is.
func Read(u *unstructured.Unstructured) *CRD {
	return &CRD{*object.As[apiextensionsv1.CustomResourceDefinition](u)}
}

// Version returns the named version, or nil.
func (c *CRD) Version(name string) *Version {
	return c.find(func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
}

// Storage returns the version that objects are written in, or nil if the CRD is invalid.
func (c *CRD) Storage() *Version {
	return c.find(func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })
}

// Converts reports whether a webhook converts between versions, so that their schemas are unrelated.
func (c *CRD) Converts() bool {
	return c.Spec.Conversion != nil && c.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func (c *CRD) find(match func(apiextensionsv1.CustomResourceDefinitionVersion) bool) *Version {
	i := slices.IndexFunc(c.Spec.Versions, match)
	if i < 0 {
		return nil
	}
	v := c.Spec.Versions[i]
	version := &Version{Name: v.Name, Served: v.Served, index: i, root: anything}
	if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil && !c.Spec.PreserveUnknownFields {
		version.root = v.Schema.OpenAPIV3Schema
	}
	return version
}

// Version is one version of a CRD, with its schema.
type Version struct {
	Name   string
	Served bool

	index int
	root  *props
}

// anything is the schema of a value that is kept whatever it holds.
var anything = &props{XPreserveUnknownFields: new(true)}

// below returns the schema of a field or item of s, or nil if the server prunes it.
func below(s *props, step object.Step) *props {
	preserves := s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields
	if step.List {
		if s.Items == nil || s.Items.Schema == nil {
			return anything
		}
		item := *s.Items.Schema
		if preserves {
			item.XPreserveUnknownFields = new(true)
		}
		return &item
	}
	if s.XEmbeddedResource && isEnvelope(step.Field) {
		return anything
	}
	if field, ok := s.Properties[step.Field]; ok {
		return &field
	}
	switch extra := s.AdditionalProperties; {
	case extra != nil && extra.Schema != nil:
		return extra.Schema
	case extra != nil:
		return &props{}
	case preserves:
		return anything
	}
	return nil
}

func isEnvelope(field string) bool {
	return field == "apiVersion" || field == "kind" || field == "metadata"
}

func (v *Version) at(path object.Path) *props {
	s := v.root
	for _, step := range path {
		if s = below(s, step); s == nil {
			return nil
		}
	}
	return s
}

// Keeps reports whether the server stores a value at path, rather than prune it.
func (v *Version) Keeps(path object.Path) bool { return v.at(path) != nil }

// Default returns the value that the server fills in at path, with the defaults inside it, or nil.
func (v *Version) Default(path object.Path) any {
	if s := v.at(path); s != nil {
		return defaultOf(s)
	}
	return nil
}

func defaultOf(s *props) any {
	var value any
	if s.Default == nil || utiljson.Unmarshal(s.Default.Raw, &value) != nil {
		return nil
	}
	fillDefaults(s, value)
	return value
}

// Declaration returns where the CRD's manifest declares the field at path, or would.
func (v *Version) Declaration(path object.Path) object.Path {
	at := object.Fields("spec", "versions").Item(v.index).Field("schema").Field("openAPIV3Schema")
	s := v.root
	for _, step := range path {
		switch {
		case step.List:
			at = at.Field("items")
		case s.AdditionalProperties != nil:
			at = at.Field("additionalProperties")
		default:
			at = at.Field("properties").Field(step.Field)
		}
		if s = below(s, step); s == nil {
			break
		}
	}
	return at
}
