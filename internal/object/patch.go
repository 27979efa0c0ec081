package object

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// operation is one of a JSON patch (RFC 6902).
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value,omitempty"`
}

// SetAll returns a JSON patch that sets each of the fields of u to value, or nil if they have it.
// The server refuses the patch if u has changed since.
func SetAll(u *unstructured.Unstructured, fields []Path, value string) []byte {
	var operations []operation
	for _, field := range fields {
		if field.In(u.Object) != value {
			operations = append(operations, operation{"add", field.Pointer(), value})
		}
	}
	if len(operations) == 0 {
		return nil
	}
	return encode(append(operations, operation{"replace", "/metadata/resourceVersion", u.GetResourceVersion()})...)
}

// Disown returns a JSON patch after which the fields of a manager have no owner, or nil if it owns none.
func Disown(u *unstructured.Unstructured, manager string) []byte {
	i := slices.IndexFunc(u.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager })
	if i < 0 {
		return nil
	}
	entry := Fields("metadata", "managedFields").Item(i)
	return encode(operation{"test", entry.Field("manager").Pointer(), manager}, operation{Op: "remove", Path: entry.Pointer()})
}

func encode(operations ...operation) []byte {
	patch, _ := json.Marshal(operations) // Strings always encode.
	return patch
}
