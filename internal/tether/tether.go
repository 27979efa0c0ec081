// Package tether ties child processes and a scratch directory to the life of this process.
// They go when it goes, even by SIGKILL, which no deferred call survives.
package tether

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// watchdog leads the process group. Its standard input is a pipe from this process, which the kernel
// closes however this process ends. The second rm is for a file that a child made during the first.
const watchdog = `trap '' HUP INT TERM; read -r _; rm -rf "$SCRATCH" || rm -rf "$SCRATCH"; kill -KILL 0`

// Group is a process group and its scratch directory.
type Group struct {
	// Dir is open to this user only.
	Dir string

	leader   *exec.Cmd
	lifeline io.Closer
}

// New makes a scratch directory in parent, or in the system's if that is "", and an empty group.
func New(parent, pattern string) (*Group, error) {
	dir, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, fmt.Errorf("making a scratch directory: %w", err)
	}
	g := &Group{Dir: dir, leader: exec.Command("/bin/sh", "-c", watchdog)}
	g.leader.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "SCRATCH=" + dir}
	// A group of its own also keeps the terminal's Ctrl-C from the children, which are stopped in order.
	g.leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if g.lifeline, err = g.leader.StdinPipe(); err == nil {
		err = g.leader.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a watchdog: %w", err), os.Remove(dir))
	}
	return g, nil
}

// Command is exec.CommandContext for a member of the group. What it starts is in the group too.
func (g *Group) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	// A child of the command may hold its output open until Close.
	cmd.WaitDelay = time.Second
	return cmd
}

// Close kills the group and removes its directory.
func (g *Group) Close() error {
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL)
	_ = g.leader.Wait() // It was just killed.
	if os.RemoveAll(g.Dir) == nil {
		return nil
	}
	return os.RemoveAll(g.Dir) // A child's last write can land after the kill.
}
