package object

import (
	"encoding/base64"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ShallowCopy returns a copy of u whose top level and metadata can be set. It shares the rest with u.
func ShallowCopy(u *unstructured.Unstructured) *unstructured.Unstructured {
	content := maps.Clone(u.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	return &unstructured.Unstructured{Object: content}
}

// Intent returns a shallow copy of a manifest, without what an exported object says of its life in another cluster.
func Intent(manifest *unstructured.Unstructured, dropStatus bool) *unstructured.Unstructured {
	u := ShallowCopy(manifest)
	if dropStatus {
		delete(u.Object, "status")
	}
	for _, field := range []string{
		"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation",
		"managedFields", "ownerReferences", "resourceVersion", "selfLink", "uid",
	} {
		unstructured.RemoveNestedField(u.Object, "metadata", field)
	}
	foldStringData(u)
	return u
}

// foldStringData moves a Secret's stringData into data, as the server will. Otherwise nobody owns the
// key there, and it stays when a later release drops it.
func foldStringData(u *unstructured.Unstructured) {
	plain, ok := u.Object["stringData"].(map[string]any)
	if !ok || KindOf(u) != Secret {
		return
	}
	data := map[string]any{}
	encoded, _ := u.Object["data"].(map[string]any)
	maps.Copy(data, encoded)
	for key, value := range plain {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	u.Object["data"] = data
	delete(u.Object, "stringData")
}
