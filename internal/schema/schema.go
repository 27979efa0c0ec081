// Package schema reads and compares the schemas of CRDs. It does no I/O.
package schema

import (
	"cmp"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/changeover-project/changeover/internal/object"
)

type props = apiextensionsv1.JSONSchemaProps

// CRD is the spec of a CustomResourceDefinition of apiextensions.k8s.io/v1, with its defaults.
type CRD struct {
	Spec apiextensionsv1.CustomResourceDefinitionSpec
	// Versions are in the order of the spec.
	Versions []*Version

	validated sync.Once
	faults    field.ErrorList
}

func read(spec map[string]any, minor int) *CRD {
	c := &CRD{Spec: object.As[apiextensionsv1.CustomResourceDefinition](&unstructured.Unstructured{Object: map[string]any{"spec": spec}}).Spec}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&c.Spec)
	if hook := c.Spec.Conversion.Webhook; hook != nil && hook.ClientConfig != nil && hook.ClientConfig.Service != nil {
		apiextensionsv1.SetDefaults_ServiceReference(hook.ClientConfig.Service)
	}
	// v1beta1 could name its one version so. Its schemas lie elsewhere, and did not prune unless told to.
	if name, ok := spec["version"].(string); ok && len(c.Spec.Versions) == 0 {
		c.Spec.Versions = []apiextensionsv1.CustomResourceDefinitionVersion{{Name: name, Served: true, Storage: true}}
	}
	for i, v := range c.Spec.Versions {
		root := anything
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil && !c.Spec.PreserveUnknownFields {
			root = v.Schema.OpenAPIV3Schema
		}
		version := newVersion(root, minor)
		version.Name, version.Served, version.index = v.Name, v.Served, i
		version.storage, version.HasStatus = v.Storage, v.Subresources != nil && v.Subresources.Status != nil
		c.Versions = append(c.Versions, version)
	}
	return c
}

// Version returns the named version, or nil.
func (c *CRD) Version(name string) *Version {
	return c.find(func(v *Version) bool { return v.Name == name })
}

// Storage returns the version that objects are written in. An invalid CRD that marks none has its first, or nil.
func (c *CRD) Storage() *Version {
	return cmp.Or(c.find(func(v *Version) bool { return v.storage }), c.find(func(*Version) bool { return true }))
}

// Served returns the named version if it is served, or else one that is, or nil.
func (c *CRD) Served(name string) *Version {
	return cmp.Or(
		c.find(func(v *Version) bool { return v.Served && v.Name == name }),
		c.find(func(v *Version) bool { return v.Served && v.storage }),
		c.find(func(v *Version) bool { return v.Served }))
}

// Converts reports whether a webhook converts between versions, so that their schemas are unrelated.
func (c *CRD) Converts() bool {
	return c.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

func (c *CRD) find(match func(*Version) bool) *Version {
	if i := slices.IndexFunc(c.Versions, match); i >= 0 {
		return c.Versions[i]
	}
	return nil
}

// Version is one version of a CRD, with its schema.
type Version struct {
	Name   string
	Served bool
	// HasStatus is true when status is written through a subresource.
	HasStatus bool

	index         int
	storage       bool
	root          *props
	whole, status compiled
	comparisons   sync.Map
}

func newVersion(root *props, minor int) *Version {
	return &Version{root: root, whole: compile(root, true, minor), status: compile(below(root, object.Step{Field: "status"}), false, minor)}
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
	defaulting.Default(value, compile(s, false, 0).structural())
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
