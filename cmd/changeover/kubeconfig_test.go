package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/object"
)

// labUp runs `changeover lab up` for the length of the test, to stand for the user's own cluster.
func labUp(t *testing.T) (kubeconfig string, client *kube.Client) {
	t.Helper()
	cmd, _ := command(t, "lab", "up")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			t.Errorf("on Ctrl-C, lab up ended with %s", cmd.ProcessState)
		}
	})
	kubeconfig = awaitLine(t, out, "export KUBECONFIG=")
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err == nil {
		client, err = kube.NewClient(config)
	}
	if err != nil {
		t.Fatal(err)
	}
	return kubeconfig, client
}

// inventory lists the objects of every kind that the example or a rehearsal makes, with their versions.
func inventory(t *testing.T, client *kube.Client) []string {
	t.Helper()
	var names []string
	for _, kind := range []schema.GroupKind{object.Namespace, object.CRD, object.Deployment, object.ValidatingPolicy, object.ValidatingBinding, object.ValidatingWebhooks} {
		objects, err := client.List(t.Context(), kind, "", metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		for _, u := range objects {
			names = append(names, object.Ref(u).String()+"@"+u.GetResourceVersion())
		}
	}
	return names
}

func TestOnTheUsersOwnCluster(t *testing.T) {
	t.Parallel()
	kubeconfig, client := labUp(t)
	own := labtest.Object(t, "default", `{apiVersion: v1, kind: Namespace, metadata: {name: theirs, labels: {owner: them}}}`)
	if _, err := client.Apply(t.Context(), own, kube.ApplyOptions{}); err != nil {
		t.Fatal(err)
	}
	before := inventory(t, client)
	unchanged := func(after string) {
		t.Helper()
		if now := inventory(t, client); !slices.Equal(now, before) {
			t.Fatalf("after %s the cluster has\n%q, and it had\n%q", after, now, before)
		}
	}
	run := func(flag string) (string, int) {
		cmd, _ := command(t, example(t, "--kubeconfig", kubeconfig, flag, "-")...)
		cmd.Stdin = strings.NewReader(`{apiVersion: v1, kind: Namespace, metadata: {name: theirs, labels: {owner: us}}}`)
		out, err := cmd.CombinedOutput()
		return string(out), exitCode(err)
	}

	if out, code := run("--objects"); code != 2 || !strings.Contains(out, "the cluster already has Namespace theirs") {
		t.Errorf("with an object that exists: exit code %d and\n%s", code, out)
	}
	unchanged("a refusal")

	if out, code := run("--with"); code != 1 || !strings.Contains(out, "rollback  breaks (2 blockers)") {
		t.Errorf("with an object that is only presumed: exit code %d and\n%s", code, out)
	}
	unchanged("a rehearsal")

	cmd, _ := command(t, example(t, "--kubeconfig", kubeconfig)...)
	progress, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	awaitLine(t, progress, "install")
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	awaitLine(t, progress, "changeover: interrupted")
	if code := exitCode(cmd.Wait()); code != 2 {
		t.Errorf("on Ctrl-C: exit code %d", code)
	}
	unchanged("an interrupt")
}
