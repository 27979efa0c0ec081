package schema

import (
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Cache reads each CRD once: a large one takes longer to read than to judge. It is safe for
// concurrent use. It keeps what it has read, so drop it when done.
type Cache struct {
	// Minor is the version of Kubernetes 1 whose validation is wanted.
	Minor int
	// entries are keyed by the address of the spec, which shallow copies of a CRD share.
	entries sync.Map
}

// Read returns the spec of the CRD that u is, or nil for nil. u's spec must not change afterwards.
func (c *Cache) Read(u *unstructured.Unstructured) *CRD {
	if u == nil {
		return nil
	}
	spec, _ := u.Object["spec"].(map[string]any)
	entry, _ := c.entries.LoadOrStore(reflect.ValueOf(spec).UnsafePointer(), sync.OnceValue(func() *CRD { return read(spec, c.Minor) }))
	read, _ := entry.(func() *CRD)
	return read()
}
