package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/changeover-project/changeover/internal/lab"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/tether"
)

// programFlags say which programs a lab runs.
type programFlags struct{ programs.Request }

func (f *programFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.Version, "kube-version", "", "the lab's Kubernetes `VERSION` (default "+programs.DefaultVersion+")")
	flags.StringVar(&f.Dir, "kube-bin", "", "run the lab from the etcd, kube-apiserver and kube-controller-manager in `DIR` (default $"+programs.EnvDir+", or else the cache)")
}

func (f *programFlags) get(ctx context.Context, status func(string)) (programs.Set, error) {
	f.Status = status
	set, err := programs.Get(ctx, f.Request)
	return set, interruptedOr(ctx, err)
}

func newLab(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Get or run the throwaway control plane",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newLabInstall(streams), newLabUp(streams))
	return cmd
}

func (s Streams) note(text string) { fmt.Fprintln(s.Err, text) }

func newLabInstall(streams Streams) *cobra.Command {
	var flags programFlags
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Get etcd, kube-apiserver and kube-controller-manager",
		Long: `Install puts the lab's programs in your cache, unless they are there, and prints their directory.
It downloads them with micromamba, or with --build compiles them with Go.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			set, err := flags.get(ctx, streams.note)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(streams.Out, set.Dir)
			return err
		},
	}
	flags.bind(cmd.Flags())
	cmd.Flags().BoolVar(&flags.Build, "build", false, "compile them from source (about ten minutes, once)")
	cmd.MarkFlagsMutuallyExclusive("build", "kube-bin")
	return cmd
}

func newLabUp(streams Streams) *cobra.Command {
	var flags programFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Keep a lab running until Ctrl-C",
		Long: `Up starts a lab and prints the line that points kubectl at it. Its pods and webhooks
are simulated. All that is in it goes when it stops.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			set, err := flags.get(ctx, streams.note)
			if err != nil {
				return err
			}
			l, err := lab.Start(ctx, set)
			if err != nil {
				return interruptedOr(ctx, err)
			}
			return errors.Join(keepUp(ctx, l, streams), l.Close())
		},
	}
	flags.bind(cmd.Flags())
	return cmd
}

func keepUp(ctx context.Context, l *lab.Lab, streams Streams) error {
	kubeconfig, err := l.Kubeconfig("default")
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(streams.Out, "export KUBECONFIG=%s\n", tether.Quote(kubeconfig)); err != nil {
		return err
	}
	streams.note("The lab is up at " + l.Config.Host + ". Run the line above in another terminal. Ctrl-C stops it.")
	select {
	case <-ctx.Done():
		return nil
	case <-l.Done():
		return l.Err()
	}
}
