package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/changeover-project/changeover/internal/collect"
	"github.com/changeover-project/changeover/internal/evidence"
	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/object"
	"github.com/changeover-project/changeover/internal/scenario"
)

// BenchmarkCheck times the largest pair of the corpus, and ten copies of it under other names.
// Its peer only reads the same two releases.
func BenchmarkCheck(b *testing.B) {
	largest := scenario.Shared(b, "releases/prometheus-operator-0.70-0.71")
	for _, copies := range []int{1, 10} {
		dir := multiply(b, largest, copies)
		b.Run(fmt.Sprintf("x%d/changeover", copies), func(b *testing.B) { measure(b, append([]string{"check"}, pairArgs(dir)...)...) })
		b.Run(fmt.Sprintf("x%d/kubectl", copies), func(b *testing.B) {
			measurePeer(b, "label", "--local", "-f", dir+"/from", "-f", dir+"/to", "a=b", "-o", "name")
		})
	}
}

func multiply(b *testing.B, pair string, copies int) string {
	b.Helper()
	dir := b.TempDir()
	files, err := filepath.Glob(pair + "/*/*.yaml")
	if err != nil {
		b.Fatal(err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		part := filepath.Join(dir, filepath.Base(filepath.Dir(file)))
		if err := errors.Join(err, os.MkdirAll(part, 0o700)); err != nil {
			b.Fatal(err)
		}
		for i := range copies {
			rename := strings.NewReplacer("monitoring.coreos.com", fmt.Sprintf("monitoring%d.coreos.com", i), "prometheus-operator", fmt.Sprint("prometheus-operator", i))
			if err := os.WriteFile(filepath.Join(part, fmt.Sprint(i, filepath.Base(file))), []byte(rename.Replace(string(text))), 0o600); err != nil {
				b.Fatal(err)
			}
		}
	}
	return dir
}

// BenchmarkCheckLive checks a CRD that prunes a field of 20,000 live objects of 2 kB each. Its peer only lists them.
func BenchmarkCheckLive(b *testing.B) {
	crd := func(fields string) string {
		return scenario.Render(b, `{{crd "" (version "v1" true "spec: {type: object, properties: {text: {type: string}`+fields+`}}")}}`)
	}
	client := labtest.Client(b)
	if _, err := client.Apply(b.Context(), labtest.Object(b, "", crd(", size: {type: integer}")), kube.ApplyOptions{}); err != nil {
		b.Fatal(err)
	}
	var numbers []int64
	for i := range int64(20_000) {
		numbers = append(numbers, i)
	}
	if _, err := kube.Each(b.Context(), numbers, func(ctx context.Context, i int64) (*evidence.Answer, error) {
		u := object.Stub(object.Key{GroupKind: schema.GroupKind{Group: "example.com", Kind: "Widget"}, Namespace: "default", Name: fmt.Sprint("w", i)}, "v1")
		u.Object["spec"] = map[string]any{"size": i, "text": strings.Repeat("x", 2000)}
		return collect.Ask(ctx, time.Minute, func() error {
			_, err := client.Apply(ctx, u, kube.ApplyOptions{})
			return err
		})
	}); err != nil {
		b.Fatal(err)
	}
	to := filepath.Join(b.TempDir(), "to.yaml")
	kubeconfig, err := labtest.Shared(b).Kubeconfig("default")
	if err := errors.Join(err, os.WriteFile(to, []byte(crd("")), 0o600)); err != nil {
		b.Fatal(err)
	}
	args := []string{"check", to, "--live", "--kubeconfig", kubeconfig}
	cmd, _ := command(b, args...)
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "(20000 objects in all)") {
		b.Fatalf("the check did not see them all:\n%s", out)
	}
	b.Run("changeover", func(b *testing.B) { measure(b, args...) })
	b.Run("kubectl", func(b *testing.B) {
		measurePeer(b, "--kubeconfig", kubeconfig, "--cache-dir", b.TempDir(), "get", "widgets", "-o", "json")
	})
}

func measurePeer(b *testing.B, args ...string) {
	b.Helper()
	kubectl := labtest.Program(b, "kubectl")
	measureCommand(b, 0, func() *exec.Cmd { return exec.CommandContext(b.Context(), kubectl, args...) })
}
