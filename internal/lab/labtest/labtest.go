// Package labtest gives tests a real control plane.
package labtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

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

// ShortTempDir is t.TempDir with a path that leaves room for the name of a socket.
func ShortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "test") //nolint:usetesting // t.TempDir holds the test's name.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Program returns the path of one that a test needs. Where it is absent the test is skipped, or in CI fails.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not on PATH", names[0])
	}
	t.Skipf("%s is not on PATH", names[0])
	return ""
}

// Eventually waits for a condition that nothing announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("never happened: %s", what)
	}
}
