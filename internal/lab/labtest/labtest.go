// Package labtest gives tests a real control plane.
package labtest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/go-logr/logr"

	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/release"
)

var getPrograms = sync.OnceValues(func() (programs.Set, error) {
	klog.SetLogger(logr.Discard())
	return programs.Get(context.Background(), programs.Request{Status: func(s string) { fmt.Fprintln(os.Stderr, s) }})
})

// The lab is never closed: like any other, it goes when the process does.
var startShared = sync.OnceValues(func() (*lab.Lab, error) {
	set, err := getPrograms()
	if err != nil {
		return nil, err
	}
	return lab.Start(context.Background(), set)
})

// Programs returns the control plane's programs, getting them as `changeover lab install` does.
func Programs(t testing.TB) programs.Set {
	t.Helper()
	set, err := getPrograms()
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// Shared returns the one lab of this test binary. Tests keep apart by namespace and API group.
func Shared(t testing.TB) *lab.Lab {
	t.Helper()
	l, err := startShared()
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// Client returns a new client of the shared lab.
func Client(t testing.TB) *kube.Client {
	t.Helper()
	client, err := kube.NewClient(Shared(t).Config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Release reads manifests, giving namespace to those that have none.
func Release(t testing.TB, namespace, manifests string) *release.Release {
	t.Helper()
	r, err := release.Load(release.Stdin, release.Options{Stdin: strings.NewReader(manifests)})
	if err == nil {
		err = release.Resolve(namespace, r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// Object reads one manifest.
func Object(t testing.TB, namespace, manifest string) *unstructured.Unstructured {
	t.Helper()
	return Release(t, namespace, manifest).Objects[0].Unstructured
}
