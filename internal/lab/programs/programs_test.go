package programs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stock fills dir with scripts that only say their version.
func stock(t *testing.T, dir, version string) string {
	t.Helper()
	for _, name := range names() {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho Kubernetes "+version+"\n"), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func emptyMachine(t *testing.T) (cache string) {
	t.Helper()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "PATH"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv(EnvDir, "")
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cache, "changeover", "kube")
}

func TestGet(t *testing.T) {
	own := stock(t, filepath.Join(t.TempDir(), "own"), "v1.35.1")
	for name, c := range map[string]struct {
		cached  []string
		request Request
		want    string
	}{
		"packaged":            {[]string{"1.34", "built-" + builtVersion}, Request{}, "1.34 as "},
		"built":               {[]string{"built-" + builtVersion}, Request{}, "built-" + builtVersion + " as 1.34"},
		"built already":       {[]string{"1.34", "built-" + builtVersion}, Request{Build: true, Version: "v1.37.0"}, "built-" + builtVersion + " as "},
		"the user's":          {[]string{"1.34"}, Request{Dir: own}, "own as "},
		"the user's, older":   {nil, Request{Dir: own, Version: "1.33"}, "own as 1.33"},
		"the user's, too old": {nil, Request{Dir: own, Version: "1.30"}, "is Kubernetes 1.35 and cannot act as 1.30"},
		"an empty directory":  {nil, Request{Dir: filepath.Dir(own)}, "etcd: stat "},
		"nothing":             {nil, Request{}, "micromamba on PATH and run this again (a download of some seconds)\n  changeover lab install --build"},
		"too new to download": {[]string{"1.34"}, Request{Version: "1.36"}, "one of these:\n  changeover lab install --build"},
		"too old to build":    {nil, Request{Version: "1.29", Build: true}, "a build gives Kubernetes 1.34 to 1.37, not 1.29"},
		"no Go":               {nil, Request{Build: true}, "install Go"},
		"no version":          {nil, Request{Version: "latest"}, `"latest" is no Kubernetes version`},
	} {
		t.Run(name, func(t *testing.T) {
			cache := emptyMachine(t)
			for _, dir := range c.cached {
				stock(t, filepath.Join(cache, dir), "")
			}
			set, err := Get(t.Context(), c.request)
			if got := filepath.Base(set.Dir) + " as " + set.Emulate; err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	cache := emptyMachine(t)
	if err := os.WriteFile(filepath.Join(os.Getenv("PATH"), "micromamba"), []byte("#!/bin/sh\necho no such package\nexit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Get(t.Context(), Request{Version: "1.27", Status: func(string) {}}); err == nil || !strings.HasSuffix(err.Error(), "It said:\nno such package") {
		t.Errorf("got %v", err)
	}
	if left, err := os.ReadDir(cache); err != nil || len(left) > 0 {
		t.Errorf("the cache holds %v: %v", left, err)
	}
}

func TestTheModuleIsOfTheVersionClaimed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "source")
	if err := writeModule(dir); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil || !strings.Contains(string(text), "k8s.io/kubernetes "+builtVersion+"\n") || !strings.HasPrefix(builtVersion, fmt.Sprintf("v1.%d.", builtMinor)) {
		t.Errorf("go.mod does not require Kubernetes %s: %v", builtVersion, err)
	}
}
