// Package cli is the command line: a file for each command, which reads flags, makes one call and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/changeover-project/changeover/internal/report"
)

// The exit codes are a public contract.
const (
	exitOK        = 0
	exitBlocked   = 1
	exitCannotRun = 2
)

// errBlocked is a verdict, which the report has given already.
var errBlocked = errors.New("there is a blocker")

// Streams are the process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs the command in args and returns its exit code.
func Main(args []string, streams Streams) int {
	// client-go logs every broken watch, which is routine here.
	klog.SetLogger(logr.Discard())
	root := &cobra.Command{
		Use:           "changeover",
		Short:         "Carry Kubernetes operators from one release to the next, and back",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(newRehearse(streams), newCheck(streams), newExplain(streams), newLab(streams))
	root.SetArgs(args)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.SetFlagErrorFunc(usageError)

	switch err := root.Execute(); {
	case err == nil:
		return exitOK
	case errors.Is(err, errBlocked):
		return exitBlocked
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(streams.Err, "changeover: interrupted")
	default:
		fmt.Fprintln(streams.Err, "changeover:", report.Printable(err.Error()))
	}
	return exitCannotRun
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// interruptible returns a context that the first signal ends. The second ends the process.
// Call it once there is something to clean up: until then a signal should just do its work.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	// A reader of the progress that goes away must not cut a clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// interruptedOr puts the interrupt in the place of whatever error it caused.
func interruptedOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Canceled
	}
	return err
}
