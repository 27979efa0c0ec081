package lab_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/lab/programs"
)

func TestALabThatCannotStartSaysWhyAndLeavesNothing(t *testing.T) {
	working := labtest.Programs(t)
	for _, broken := range []string{programs.Etcd, programs.APIServer, programs.ControllerManager} {
		t.Run(broken, func(t *testing.T) {
			set := programs.Set{Dir: t.TempDir(), Emulate: working.Emulate}
			for _, name := range []string{programs.Etcd, programs.APIServer, programs.ControllerManager} {
				err := os.Symlink(working.Path(name), set.Path(name))
				if name == broken {
					_ = os.Remove(set.Path(name))
					err = os.WriteFile(set.Path(name), []byte("#!/bin/sh\necho the disk is on fire >&2\nexit 3\n"), 0o700)
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			scratch := labtest.ShortTempDir(t)
			t.Setenv("TMPDIR", scratch)
			_, err := lab.Start(t.Context(), set)
			if want := broken + " ended (exit status 3). The end of its log:\nthe disk is on fire"; err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			if left, _ := filepath.Glob(filepath.Join(scratch, "*")); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestTheLabIsClosedToOthers(t *testing.T) {
	l := labtest.Shared(t)
	kubeconfig, err := l.Kubeconfig("default")
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Dir(kubeconfig)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory that holds etcd's socket has mode %v: %v", info.Mode(), err)
	}
	anonymous, err := rest.HTTPClientFor(rest.AnonymousClientConfig(l.Config))
	if err != nil {
		t.Fatal(err)
	}
	response, err := anonymous.Get(l.Config.Host + "/version")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if !strings.HasPrefix(l.Config.Host, "https://127.0.0.1:") || response.StatusCode != http.StatusUnauthorized {
		t.Errorf("%s answers a stranger with %s", l.Config.Host, response.Status)
	}
}

// The webhook's URL is that of a listener of this test's, which would hear of any call that left the lab.
func TestWebhookCallsEndInTheLab(t *testing.T) {
	outside, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer outside.Close()
	var calls atomic.Int32
	go func() {
		for conn, err := outside.Accept(); err == nil; conn, err = outside.Accept() {
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	client := labtest.Client(t)
	hook := func(name, config string) string {
		return `{name: ` + name + `.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: ` + config +
			`, rules: [{apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}]}`
	}
	// Mutating webhooks are called in turn, so the failure of the second shows that the first was answered.
	configuration := labtest.Object(t, "default", `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: egress}, webhooks: [`+
		hook("first", `{caBundle: Cg==, url: "https://`+outside.Addr().String()+`"}`)+`, `+hook("second", `{service: {namespace: default, name: empty}}`)+`]}`)
	service := labtest.Object(t, "default", `{apiVersion: v1, kind: Service, metadata: {name: empty}, spec: {selector: {app: none}, ports: [{port: 443}]}}`)
	for _, u := range []*unstructured.Unstructured{service, configuration} {
		if _, err := client.Apply(t.Context(), u, kube.ApplyOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	var last error
	if err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, last = client.TryCreate(ctx, labtest.Object(t, "default", `{apiVersion: v1, kind: LimitRange, metadata: {name: probe}}`))
		return last != nil && strings.Contains(last.Error(), `no endpoints available for service "empty"`), nil
	}); err != nil {
		t.Fatalf("the last answer was %v", last)
	}
	if calls.Load() > 0 {
		t.Errorf("the API server dialled the webhook's URL %d times", calls.Load())
	}
}
