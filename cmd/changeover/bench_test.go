package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/changeover-project/changeover/internal/lab"
	"github.com/changeover-project/changeover/internal/lab/labtest"
	"github.com/changeover-project/changeover/internal/scenario"
)

// BenchmarkRehearse times whole runs of the command, the lab's start included. Its peer is what one
// would do by hand: start the same lab, and run kubectl apply for each of the four legs. That waits
// for nothing and looks at nothing.
func BenchmarkRehearse(b *testing.B) {
	compare := func(name, dir string, args []string) {
		b.Run(name+"/changeover", func(b *testing.B) { measure(b, args...) })
		b.Run(name+"/kubectl", func(b *testing.B) { applyByHand(b, dir) })
	}
	compare("demo", filepath.Dir(example(b)[1]), example(b, "--report", b.TempDir()))
	for _, pair := range scenario.Pairs(b, "releases") {
		compare(pair.Name, pair.Dir, append([]string{"rehearse"}, pairArgs(pair.Dir)...))
	}
}

func pairArgs(dir string) []string {
	return []string{dir + "/from", dir + "/to", "--objects", dir + "/objects", "--objects-after", dir + "/objects-to"}
}

func measure(b *testing.B, args ...string) {
	b.Helper()
	measureCommand(b, 1, func() *exec.Cmd {
		cmd, _ := command(b, args...)
		return cmd
	})
}

// measureCommand reports the slowest run, and the highest peak of the process's own memory.
func measureCommand(b *testing.B, worstCode int, next func() *exec.Cmd) {
	b.Helper()
	var slowest time.Duration
	var peak float64
	for b.Loop() {
		cmd := next()
		start := time.Now()
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		// What wait reports would count the lab's programs too.
		for sample := time.Tick(5 * time.Millisecond); cmd != nil; {
			select {
			case <-sample:
				peak = max(peak, peakMegabytes(cmd.Process.Pid))
			case err := <-ended:
				if code := exitCode(err); code < 0 || code > worstCode {
					b.Fatalf("exit code %d", code)
				}
				cmd = nil
			}
		}
		slowest = max(slowest, time.Since(start))
	}
	b.ReportMetric(slowest.Seconds(), "slowest-s")
	b.ReportMetric(peak, "peak-MB")
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMegabytes is 0 where there is no /proc.
func peakMegabytes(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024 / 1e6
}

func applyByHand(b *testing.B, dir string) {
	b.Helper()
	kubectl, set := labtest.Program(b, "kubectl"), labtest.Programs(b)
	for b.Loop() {
		l, err := lab.Start(b.Context(), set)
		if err != nil {
			b.Fatal(err)
		}
		kubeconfig, err := l.Kubeconfig("default")
		if err != nil {
			b.Fatal(err)
		}
		for _, leg := range []string{"from", "to", "from", "to"} {
			// Some of the legs are refused in part.
			_ = exec.CommandContext(b.Context(), kubectl, "--kubeconfig", kubeconfig, "--cache-dir", b.TempDir(), "apply", "--server-side", "--force-conflicts", "-f", filepath.Join(dir, leg)).Run()
		}
		if err := l.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
