package release

import (
	"fmt"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/changeover-project/changeover/internal/object"
)

// Source is the place of a manifest in the user's files.
type Source struct {
	File string
	Line int

	document *document
	// within leads from the document to the object, for an item of a list.
	within object.Path
}

// Live reports whether the object was read from a cluster, and so has no line.
func (s Source) Live() bool { return s.Line == 0 }

func (s Source) String() string {
	if s.Live() {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// At returns the place of a field of the manifest, or of as much of the path as it has.
func (s Source) At(path object.Path) Source {
	if s.document != nil {
		s.Line = s.document.lineOf(slices.Concat(s.within, path))
	}
	return s
}

func (s Source) fault(cause, next string) error {
	return &Error{File: s.File, Line: s.Line, Cause: cause, Next: next}
}

// document is one YAML document or JSON value of a file.
type document struct {
	file *file
	// line is where text starts in the file.
	line int
	text []byte

	// The syntax tree is several times the size of the text and few are ever asked for.
	parse sync.Once
	tree  yaml.Node
}

func (d *document) lineOf(path object.Path) int {
	d.parse.Do(func() { _ = yaml.Unmarshal(d.text, &d.tree) })
	if len(d.tree.Content) == 0 {
		return d.line
	}
	node := d.tree.Content[0]
	line := node.Line
	for _, step := range path {
		name, value := child(node, step)
		if value == nil {
			break
		}
		node, line = value, name.Line
	}
	return d.line + line - 1
}

// child returns the value one step below node, and the node that names it.
func child(node *yaml.Node, step object.Step) (name, value *yaml.Node) {
	switch {
	case step.List && node.Kind == yaml.SequenceNode && step.Index < len(node.Content):
		return node.Content[step.Index], node.Content[step.Index]
	case !step.List && node.Kind == yaml.MappingNode:
		for entry := range slices.Chunk(node.Content, 2) {
			if entry[0].Value == step.Field {
				return entry[0], entry[1]
			}
		}
	}
	return nil, nil
}
