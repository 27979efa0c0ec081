package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/scenario"
)

// command returns a run of changeover, and the directory that all of its scratch files go in.
func command(t testing.TB, args ...string) (*exec.Cmd, string) {
	t.Helper()
	scratch := labtest.ShortTempDir(t)
	cmd := exec.CommandContext(t.Context(), "changeover", args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, programs.EnvDir+"="+labtest.Programs(t).Dir)
	return cmd, scratch
}

// example returns the arguments that rehearse the example.
func example(t testing.TB, more ...string) []string {
	t.Helper()
	dir := filepath.Join(scenario.Root(t), "examples", "blocked-rollback")
	return append([]string{"rehearse", filepath.Join(dir, "from"), filepath.Join(dir, "to"), "--objects-after", filepath.Join(dir, "objects-after")}, more...)
}

// awaitLine reads until a line starts with prefix, and returns the rest of that line.
func awaitLine(t *testing.T, r io.Reader, prefix string) string {
	t.Helper()
	var seen []string
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if rest, ok := strings.CutPrefix(lines.Text(), prefix); ok {
			return rest
		}
		seen = append(seen, lines.Text())
	}
	t.Fatalf("no line starts with %q in %q", prefix, seen)
	return ""
}

// processesIn counts those whose environment names scratch. It needs /proc.
func processesIn(scratch string) int {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	n := 0
	for _, path := range paths {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte(scratch)) {
			n++
		}
	}
	return n
}

func TestNothingOutlivesARehearsal(t *testing.T) {
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		t.Skip("there is no /proc to look for processes in")
	}
	t.Parallel()
	for signal, wantCode := range map[syscall.Signal]int{syscall.SIGINT: 2, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			started := filepath.Join(t.TempDir(), "started")
			cmd, scratch := command(t, example(t, "--deploy", "tail -f /dev/null & touch "+started+"; wait")...)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			labtest.Eventually(t, "the deployer starts", func() bool { _, err := os.Stat(started); return err == nil })
			// changeover, the lab's three programs, the deployer and its child, and two watchdogs.
			if n := processesIn(scratch); n < 8 {
				t.Errorf("only %d processes are seen to run", n)
			}
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if code := exitCode(cmd.Wait()); code != wantCode {
				t.Errorf("exit code %d, want %d", code, wantCode)
			}
			labtest.Eventually(t, "the processes and files go", func() bool {
				left, _ := os.ReadDir(scratch)
				return processesIn(scratch) == 0 && len(left) == 0
			})
		})
	}
}
