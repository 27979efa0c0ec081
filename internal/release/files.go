package release

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is one file of a release, from a directory, an archive or a stream.
type file struct {
	// name is the slash-separated path inside the release.
	name string
	// place is the name that messages give.
	place string
	text  []byte
}

// wanted reports whether a file in a directory or archive may hold manifests or a payload's metadata.
func wanted(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return path.Base(name) == metadataFile || path.Base(name) == "Kustomization"
}

// hidden reports whether a name is one of a tool's own: .git, an editor's lock, a resource fork.
func hidden(name string) bool { return strings.HasPrefix(name, ".") && name != "." && name != ".." }

// readText reads UTF-8, or the UTF-16 that a byte order mark announces.
func readText(r io.Reader) ([]byte, error) {
	return io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
}

func readFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readText(f)
}

// readDirectory returns the wanted files below root, following links.
func readDirectory(root string, info fs.FileInfo) ([]*file, error) {
	w := walker{root: root}
	if err := w.walk(".", []fs.FileInfo{info}); err != nil {
		return nil, err
	}
	if w.size > maxReleaseBytes {
		return nil, errTooLarge
	}
	for _, f := range w.files {
		var err error
		if f.text, err = readFile(f.place); err != nil {
			return nil, err
		}
	}
	return w.files, nil
}

type walker struct {
	root  string
	files []*file
	size  int64
}

// walk lists dir. A link to one of its parents is a loop, and is not followed.
func (w *walker) walk(dir string, parents []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(w.root, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		name := path.Join(dir, entry.Name())
		place := filepath.Join(w.root, name)
		info, err := os.Stat(place)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !wanted(name):
		case err != nil:
			return err
		case info.IsDir() && !slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
			if err := w.walk(name, append(parents, info)); err != nil {
				return err
			}
		case info.Mode().IsRegular() && wanted(name):
			w.files = append(w.files, &file{name: name, place: place})
			w.size += info.Size()
		}
	}
	return nil
}
