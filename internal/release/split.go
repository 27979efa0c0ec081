package release

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"
)

var newline = []byte("\n")

// split cuts a file into its documents, leaving out those that hold only comments.
func split(f *file) ([]*document, error) {
	if bytes.IndexByte(f.text, 0) >= 0 {
		return nil, &Error{File: f.place, Cause: "it is neither text nor a tar archive", Next: "give YAML or JSON in UTF-8, or a .tar or .tar.gz of it"}
	}
	// To YAML a carriage return ends a line too, and lines are counted and cut here.
	if bytes.IndexByte(f.text, '\r') >= 0 {
		f.text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(f.text)))
	}
	documents, err := splitJSON(f)
	if err == nil || strings.EqualFold(path.Ext(f.name), ".json") && startsLikeJSON(f.text) {
		return documents, err
	}
	return splitYAML(f)
}

func startsLikeJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("["))
}

// splitJSON reads one JSON value after another, as `jq` and `kubectl -o json` print them.
func splitJSON(f *file) ([]*document, error) {
	var documents []*document
	decoder := json.NewDecoder(bytes.NewReader(f.text))
	line, counted := 1, 0
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			end := len(bytes.TrimSpace(f.text))
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				end = min(int(syntax.Offset), len(f.text))
			}
			return nil, &Error{File: f.place, Line: 1 + bytes.Count(f.text[:end], newline), Cause: "broken JSON: " + err.Error(), Next: "mend the file"}
		}
		end := int(decoder.InputOffset())
		start := end - len(value)
		line += bytes.Count(f.text[counted:start], newline)
		counted = start
		documents = append(documents, &document{file: f, line: line, text: f.text[start:end]})
	}
}

// splitYAML cuts at lines that start with "---" or "...", which YAML allows nowhere inside a document.
func splitYAML(f *file) ([]*document, error) {
	var documents []*document
	var open *document // nil until a line has content
	var start, offset, number, kindLine int
	finish := func() {
		if open != nil {
			open.text = f.text[start:offset]
			documents = append(documents, open)
		}
		open, kindLine = nil, 0
	}
	for line := range bytes.Lines(f.text) {
		number++
		content := line
		if isMarker(line) {
			finish()
			content = line[3:]
		}
		if open == nil && hasContent(content) {
			open, start = &document{file: f, line: number}, offset
		}
		// Of two equal keys the last wins, so a forgotten "---" would lose an object without a word.
		if bytes.HasPrefix(line, []byte("kind:")) {
			if kindLine != 0 {
				return nil, &Error{File: f.place, Line: number, Cause: "a second `kind` in one document", Next: "put a line of `---` between two objects"}
			}
			kindLine = number
		}
		offset += len(line)
	}
	finish()
	return documents, nil
}

func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	return len(line) == 3 || bytes.ContainsAny(line[3:4], " \t\n#")
}

// hasContent is false for blank lines, comments and directives.
func hasContent(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) > 0 && line[0] != '#' && line[0] != '%'
}
