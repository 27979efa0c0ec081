package release

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/changeover-project/changeover/internal/object"
)

var apiVersion = regexp.MustCompile(`^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$`)

// validate refuses a manifest that has no identity, or that the API machinery would read as less than it
// says. Whether the rest is valid is for an API server to say.
func validate(o *Object) error {
	if err := unrenderedKind(o); err != nil {
		return err
	}
	// A hook is made anew each time, so any name will do for the one that the server would make up.
	if o.GetName() == "" && o.GetGenerateName() != "" && hookEvents(o) != "" {
		o.SetName(o.GetGenerateName() + "hook")
	}
	for _, field := range []object.Path{object.Fields("apiVersion"), object.Fields("kind"), object.Fields("metadata", "name")} {
		if value := field.In(o.Object); value == nil || value == "" {
			return o.Source.fault(fmt.Sprintf("the object has no %s", field), "add it")
		}
		if err := mustBeText(o, field); err != nil {
			return err
		}
	}
	if !apiVersion.MatchString(o.GetAPIVersion()) {
		return o.Source.At(object.Fields("apiVersion")).fault(fmt.Sprintf("%q is no API version", o.GetAPIVersion()), "write it in lower case, like apps/v1")
	}
	for _, field := range []string{"name", "namespace"} {
		at := object.Fields("metadata", field)
		if err := mustBeText(o, at); err != nil {
			return err
		}
		if faults := content.IsPathSegmentName(object.Text(o.Unstructured, "metadata", field)); len(faults) > 0 {
			return o.Source.At(at).fault(fmt.Sprintf("%s of %s %s", at, o.GetKind(), strings.Join(faults, " and ")), "rename it")
		}
	}
	textMaps := []object.Path{object.Fields("metadata", "labels"), object.Fields("metadata", "annotations")}
	if object.KindOf(o.Unstructured) == object.Secret {
		textMaps = append(textMaps, object.Fields("data"), object.Fields("stringData"))
	}
	for _, field := range textMaps {
		if err := mustBeTextMap(o, field); err != nil {
			return err
		}
	}
	return nil
}

func mustBeTextMap(o *Object, field object.Path) error {
	entries, ok := field.In(o.Object).(map[string]any)
	if !ok && field.In(o.Object) != nil {
		return o.Source.At(field).fault(fmt.Sprintf("%s of %s is not a map", field, o.GetKind()), "write it as `key: value` lines")
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		// The server reads null as "", and the accessors of an unstructured object would drop the whole map.
		if entries[key] == nil {
			entries[key] = ""
		}
		if err := mustBeText(o, field.Field(key)); err != nil {
			return err
		}
	}
	return nil
}

func mustBeText(o *Object, field object.Path) error {
	switch field.In(o.Object).(type) {
	case nil, string:
		return nil
	}
	return o.Source.At(field).fault(fmt.Sprintf("%s is not text", field), "put the value in quotes")
}
