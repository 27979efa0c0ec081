package release

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/changeover-project/changeover/internal/finding"
	"github.com/changeover-project/changeover/internal/object"
)

// decode returns the objects in a document: none if it is no manifest, and many if it is a list.
// It converts YAML with kubectl's own library, so that values mean here what they mean there.
func decode(d *document) ([]*Object, error) {
	text := d.text
	if !json.Valid(text) {
		var err error
		if text, err = yaml.YAMLToJSON(text); err != nil {
			return nil, syntaxError(d, err)
		}
	}
	var value any
	if err := utiljson.Unmarshal(text, &value); err != nil {
		return nil, syntaxError(d, err)
	}
	objects, err := flatten(value, Source{File: d.file.place, Line: d.line, document: d})
	if err != nil || len(text) <= maxObjectBytes {
		return objects, err
	}
	for _, o := range objects {
		if text, _ := o.MarshalJSON(); len(text) > maxObjectBytes {
			return nil, o.Source.fault(
				fmt.Sprintf("%s is larger than the limit of %d MiB for an object", o.Ref(), maxObjectBytes>>20),
				"no API server takes it: make it smaller")
		}
	}
	return objects, nil
}

func flatten(value any, source Source) ([]*Object, error) {
	if items, ok := value.([]any); ok {
		return flattenItems(items, source, nil)
	}
	content, _ := value.(map[string]any)
	u := &unstructured.Unstructured{Object: content}
	if items, found := content["items"]; (found || u.GetKind() == "List") && isList(u) {
		list, _ := items.([]any)
		inheritKind(u, list)
		return flattenItems(list, source, object.Fields("items"))
	}
	if !isManifest(u) {
		return nil, nil
	}
	o := &Object{Unstructured: u, Source: source}
	return []*Object{o}, validate(o)
}

func flattenItems(items []any, list Source, field object.Path) ([]*Object, error) {
	var objects []*Object
	for i, item := range items {
		source := list.At(field.Item(i))
		source.within = append(append(object.Path{}, list.within...), field.Item(i)...)
		found, err := flatten(item, source)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// isList tells a list from a custom resource whose kind ends in "List": that one has a name.
func isList(u *unstructured.Unstructured) bool {
	return u.GetKind() == "List" || (u.GetKind() == "" || strings.HasSuffix(u.GetKind(), "List")) && u.GetName() == ""
}

// inheritKind gives the items of a typed list the kind that the API server leaves out of them.
func inheritKind(list *unstructured.Unstructured, items []any) {
	kind := strings.TrimSuffix(list.GetKind(), "List")
	for _, item := range items {
		if content, ok := item.(map[string]any); ok && kind != "" {
			u := unstructured.Unstructured{Object: content}
			u.SetKind(cmp.Or(u.GetKind(), kind))
			u.SetAPIVersion(cmp.Or(u.GetAPIVersion(), list.GetAPIVersion()))
		}
	}
}

// isManifest tells a manifest, even a faulty one, from the values and tool settings that lie beside them.
func isManifest(u *unstructured.Unstructured) bool {
	hasVersion, hasKind := object.Has(u, "apiVersion"), object.Has(u, "kind")
	if object.Has(u, "metadata") {
		return hasVersion || hasKind && (u.GetName() != "" || object.Has(u, "spec"))
	}
	kind := object.KindOf(u)
	return hasVersion && hasKind && (object.BuiltIn(kind) && kind.Kind != "Config" || object.Has(u, "spec") || kind.Group == kustomizeGroup)
}

var (
	yamlMessage = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// quotesInput matches the parser's messages that repeat the input, which may be a Secret's value.
	quotesInput = regexp.MustCompile(`^(unknown anchor|invalid map key|unsupported map key|cannot decode|anchor ).*`)
)

func syntaxError(d *document, err error) error {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	fault := &Error{
		File: d.file.place, Line: d.line,
		Cause: "broken YAML: " + quotesInput.ReplaceAllString(parts[2], "$1"),
		Next:  finding.YAMLAdvice(d.text),
	}
	if line, err := strconv.Atoi(parts[1]); err == nil {
		fault.Line += line - 1
	}
	return fault
}
