package programs

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/changeover-project/changeover/internal/tether"
)

// These must agree with _source/controlplane.mod.
const (
	builtVersion = "v1.37.2"
	builtMinor   = 37
)

// source is a module of its own. The underscore hides it from `go mod tidy`, and its go.mod goes by
// another name, since a module cannot embed another.
//
//go:embed _source
var source embed.FS

// build compiles one multi-call program, and links the three names to it.
func build(ctx context.Context, group *tether.Group, dir string, status func(string)) error {
	if _, err := exec.LookPath("go"); err != nil {
		return fmt.Errorf("building the lab's programs: %w; install Go, or put micromamba on PATH and leave out --build", err)
	}
	module := filepath.Join(group.Dir, "source")
	if err := writeModule(module); err != nil {
		return err
	}
	goTool := func(progress io.Writer, args ...string) ([]byte, error) {
		var output tether.Tail
		cmd := group.Command(ctx, "go", args...)
		cmd.Dir, cmd.Stderr = module, io.MultiWriter(&output, progress)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false", "GOTMPDIR="+group.Dir)
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("building the lab's programs: go %s: %w. It said:\n%s", args[0], err, &output)
		}
		return out, nil
	}

	status("downloading the source of Kubernetes " + builtVersion + " and etcd")
	packages, err := goTool(io.Discard, "list", "-deps", ".")
	if err != nil {
		return err
	}
	// Kubernetes refuses to start when it is not told its own version.
	const stamp = "-X k8s.io/component-base/version."
	flags := fmt.Sprintf("-s -w %[1]sgitVersion=%[2]s %[1]sgitMajor=1 %[1]sgitMinor=%[3]d", stamp, builtVersion, builtMinor)
	status("compiling them (about ten minutes, once)")
	progress := &compiled{total: bytes.Count(packages, []byte("\n")), status: status}
	if _, err := goTool(progress, "build", "-v", "-ldflags", flags, "-o", filepath.Join(dir, "controlplane"), "."); err != nil {
		return err
	}
	for _, name := range names() {
		if err := os.Symlink("controlplane", filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func writeModule(dir string) error {
	files, err := fs.Sub(source, "_source")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	for _, ext := range []string{".mod", ".sum"} {
		if err := os.Rename(filepath.Join(dir, "controlplane"+ext), filepath.Join(dir, "go"+ext)); err != nil {
			return err
		}
	}
	return nil
}

// compiled turns the lines of `go build -v`, one for each package, into a word at every tenth of the way.
type compiled struct {
	lines, total int
	status       func(string)
}

func (c *compiled) Write(p []byte) (int, error) {
	before := 10 * c.lines / c.total
	c.lines += bytes.Count(p, []byte("\n"))
	if 10*c.lines/c.total > before {
		c.status(fmt.Sprintf("compiled %d of %d packages", min(c.lines, c.total), c.total))
	}
	return len(p), nil
}
