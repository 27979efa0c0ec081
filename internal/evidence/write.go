package evidence

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/release"
)

// Unmet lists what the manifest asks for and the stored object does not have.
func (w Write) Unmet() []object.Difference {
	return slices.DeleteFunc(object.Missing(asked(w.Object.Unstructured), w.Stored.Object), func(d object.Difference) bool {
		return object.Empty(d.Want) || injected(d.Path)
	})
}

// Lingering lists what the previous manifest asked for, this one does not, and the stored object still has.
func (w Write) Lingering(previous *release.Object) []object.Difference {
	// A CRD's name cannot vary, so there is no trying a fresh one; and its lists are replaced whole.
	if previous.GetAPIVersion() != w.Stored.GetAPIVersion() || w.Object.Key().GroupKind == object.CRD {
		return nil
	}
	was := asked(previous.Unstructured)
	unstored := object.Missing(was, w.Stored.Object)
	return slices.DeleteFunc(object.Missing(was, asked(w.Object.Unstructured)), func(d object.Difference) bool {
		return d.Got != nil || object.Empty(d.Want) || injected(d.Path) || slices.ContainsFunc(unstored, d.Overlaps)
	})
}

// asked returns the part of a manifest that the server stores as it is written.
func asked(manifest *unstructured.Unstructured) map[string]any {
	content := object.Content(manifest)
	delete(content, "status")
	if object.KindOf(manifest) == object.Secret {
		delete(content, "stringData")
	}
	return content
}

// injected reports whether a field is one that a manifest holds only a place for.
func injected(path object.Path) bool { return strings.HasSuffix(path.Shape(), ".caBundle") }
