package finding

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// waiversVersion is that of the file's format. A file that names none is of this one.
const waiversVersion = "1"

// Waiver accepts the findings of one rule about one object. They are still shown, and fail nothing.
type Waiver struct {
	Rule string `json:"rule"`
	// Object has no APIVersion: a waiver holds for every version.
	Object Object `json:"object"`
	// Direction is empty for all.
	Direction Direction `json:"direction,omitempty"`
	Reason    string    `json:"reason"`
	// Source is its place, as "file:line".
	Source string `json:"source"`
}

// Waive marks the findings that a waiver matches, and returns the waivers that match none.
func Waive(findings []Finding, waivers []Waiver) (unused []Waiver) {
	for _, w := range waivers {
		used := false
		for i, f := range findings {
			if f.Object.APIVersion = ""; f.Rule == w.Rule && f.Object == w.Object && (w.Direction == "" || w.Direction == f.Direction) {
				findings[i].Waived, used = w.Reason, true
			}
		}
		if !used {
			unused = append(unused, w)
		}
	}
	return unused
}

// ReadWaivers reads a file of waivers, in YAML or JSON. rules are the names that they may have.
func ReadWaivers(name string, text []byte, rules []string) ([]Waiver, error) {
	reader := waiverReader{name, rules}
	var waivers []Waiver
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return waivers, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %s; %s", name, strings.Replace(err.Error(), "yaml: ", "broken YAML: ", 1), YAMLAdvice(text))
		}
		found, err := reader.document(document.Content[0])
		if err != nil {
			return nil, err
		}
		waivers = append(waivers, found...)
	}
}

type waiverReader struct {
	file  string
	rules []string
}

func (r waiverReader) fault(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", r.file, at.Line, fmt.Sprintf(format, args...))
}

func (r waiverReader) document(node *yaml.Node) ([]Waiver, error) {
	if node.Kind == yaml.MappingNode {
		var file struct {
			Version string
			Waivers yaml.Node
		}
		if err := r.decode(node, &file, "version", "waivers"); err != nil {
			return nil, err
		}
		if file.Version != "" && file.Version != waiversVersion {
			return nil, r.fault(node, "version %s of the format is not known; use a newer changeover, or write version %s", file.Version, waiversVersion)
		}
		node = &file.Waivers
	}
	if node.IsZero() || node.Tag == "!!null" {
		return nil, nil
	}
	if node.Kind != yaml.SequenceNode {
		return nil, r.fault(node, "this is no list of waivers; write `waivers:` and then an item for each")
	}
	waivers := make([]Waiver, len(node.Content))
	for i, item := range node.Content {
		var err error
		if waivers[i], err = r.waiver(item); err != nil {
			return nil, err
		}
	}
	return waivers, nil
}

func (r waiverReader) waiver(node *yaml.Node) (Waiver, error) {
	var item struct {
		Rule, Reason string
		Direction    Direction
		Object       yaml.Node
	}
	var named struct{ Kind, Namespace, Name string }
	err := r.decode(node, &item, "rule", "object", "direction", "reason")
	if err == nil && !item.Object.IsZero() {
		// An object can be pasted from a JSON report as it is.
		err = r.decode(&item.Object, &named, "kind", "namespace", "name", "apiVersion")
	}
	w := Waiver{
		Rule: strings.TrimSpace(item.Rule), Object: Object{Kind: named.Kind, Namespace: named.Namespace, Name: named.Name},
		Direction: item.Direction, Reason: strings.TrimSpace(item.Reason), Source: fmt.Sprintf("%s:%d", r.file, node.Line),
	}
	switch {
	case err != nil:
	case !slices.Contains(r.rules, w.Rule):
		err = r.fault(node, "there is no rule %q; `changeover explain` lists them", w.Rule)
	case named.Kind == "" || named.Name == "":
		err = r.fault(node, "the waiver names no object; write object: {kind: K, namespace: N, name: X}")
	case w.Direction != "" && !slices.Contains(Directions(), w.Direction):
		err = r.fault(node, "%q is no direction; write install, upgrade or rollback, or leave it out", w.Direction)
	case w.Reason == "":
		err = r.fault(node, "the waiver has no reason; say why the finding is acceptable")
	}
	return w, err
}

// decode reads a mapping that may have only the given keys. A misspelt one would otherwise widen a waiver.
func (r waiverReader) decode(node *yaml.Node, into any, keys ...string) error {
	var entries map[string]yaml.Node
	if node.Kind != yaml.MappingNode && node.Kind != yaml.AliasNode {
		return r.fault(node, "this is no mapping; write one with the keys %s", strings.Join(keys, ", "))
	}
	if err := errors.Join(node.Decode(&entries), node.Decode(into)); err != nil {
		_, cause, _ := strings.Cut(err.Error(), "\n")
		cause, _, _ = strings.Cut(cause, "\n")
		return r.fault(node, "%s; mend it", strings.TrimSpace(cmp.Or(cause, err.Error())))
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if value := entries[key]; !slices.Contains(keys, key) {
			return r.fault(&value, "%q is no key here; use %s", key, strings.Join(keys, ", "))
		}
	}
	return nil
}
