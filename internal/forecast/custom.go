package forecast

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/schema"
)

// definitionOf returns the CRD of u's kind, or nil.
func (c *Cluster) definitionOf(u *unstructured.Unstructured) *schema.CRD {
	return c.Schemas.Read(c.definitions[object.KindOf(u)])
}

// storeCustom returns what the server makes of applying a custom resource over was, which may be nil.
// With an UnknownField refusal it still returns the object, without that field.
func (c *Cluster) storeCustom(manifest, was *unstructured.Unstructured) (*unstructured.Unstructured, *evidence.Answer) {
	crd := c.definitionOf(manifest)
	if crd == nil {
		return nil, notServed(manifest)
	}
	version := crd.Version(manifest.GroupVersionKind().Version)
	if version == nil || !version.Served {
		return nil, notServed(manifest)
	}
	if answer := c.converter(manifest, version.Name); answer != nil {
		return nil, answer
	}
	u := object.Intent(manifest, version.HasStatus).DeepCopy()
	unknown := version.Coerce(u)
	if was != nil {
		was = object.Intent(c.read(was), version.HasStatus)
	}
	answer := evidence.Invalidity(u, append(checkMetadata(u), version.Validate(u, was)...))
	switch {
	case len(unknown) > 0:
		answer = &evidence.Answer{Reason: evidence.UnknownField, Message: "." + strings.Join(unknown, ", .") + ": field not declared in schema"}
	case answer != nil && was != nil && len(checkMetadata(u))+len(version.Validate(u, nil)) == 0:
		answer.Reason = evidence.Immutable
	}
	return throughStorage(u, crd), answer
}

// throughStorage returns u, which it changes, as it is read back after being stored.
// What a webhook would make of it is not known, so then it is taken to come back whole.
func throughStorage(u *unstructured.Unstructured, crd *schema.CRD) *unstructured.Unstructured {
	own := crd.Version(u.GroupVersionKind().Version)
	if storage := crd.Storage(); storage != nil && storage != own && !crd.Converts() {
		// Only the storage version's defaults are filled in on the way out.
		storage.Coerce(u)
		own.Prune(u)
	}
	return u
}

// read returns a stored object as the server shows it now, which for a custom resource depends on its CRD.
func (c *Cluster) read(stored *unstructured.Unstructured) *unstructured.Unstructured {
	crd := c.definitionOf(stored)
	if crd == nil {
		return stored
	}
	version := crd.Served(stored.GroupVersionKind().Version)
	if version == nil {
		return stored
	}
	u := stored.DeepCopy()
	u.SetAPIVersion(object.KindOf(u).WithVersion(version.Name).GroupVersion().String())
	if !crd.Converts() || version.Name == stored.GroupVersionKind().Version {
		version.Coerce(u)
	}
	return u
}

// converter returns the failure of the conversion webhook, if u has to go through it and it is down.
func (c *Cluster) converter(u *unstructured.Unstructured, version string) *evidence.Answer {
	if storage := c.definitionOf(u).Storage(); storage == nil || storage.Name == version {
		return nil
	}
	for _, hook := range object.Webhooks(c.definitions[object.KindOf(u)]) {
		if why := c.unreachable(hook); why != "" {
			return new(evidence.AnswerIn(fmt.Sprintf("conversion webhook for %s failed: %s", u.GroupVersionKind(), why)))
		}
	}
	return nil
}
