package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/changeover-project/changeover/internal/itinerary"
	"github.com/changeover-project/changeover/internal/rehearsal"
	"github.com/changeover-project/changeover/internal/report"
)

type rehearseCommand struct {
	streams  Streams
	input    inputFlags
	output   outputFlags
	programs programFlags
	options  rehearsal.Options
}

func newRehearse(streams Streams) *cobra.Command {
	c := &rehearseCommand{streams: streams}
	cmd := &cobra.Command{
		Use:   "rehearse FROM TO",
		Short: "Rehearse an upgrade and its rollback on a real control plane",
		Long: `Rehearse installs FROM on a throwaway control plane, upgrades to TO, rolls back,
upgrades again, and says what broke or was lost. It needs no cluster and no Docker.

A release is a directory, a file, a tar archive, a pipe, - for standard input, or
an OpenShift payload.

It exits with 0 if there is no blocker, 1 if there is one, and 2 if it could not run.`,
		Example: `  changeover rehearse old/ new/ --objects my-resources/
  changeover rehearse <(helm template op ./v1 --include-crds) <(helm template op ./v2 --include-crds) -n operators
  changeover rehearse old/ new/ --deploy 'kubectl apply --server-side -R -f {}' --report out/`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(cmd, fmt.Errorf("rehearse takes two releases, FROM and TO, and was given %d", len(args)))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	c.input.bind(flags)
	c.output.bind(flags)
	c.programs.bind(flags)
	flags.StringVar(&c.options.Deploy, "deploy", "", "deploy with this shell `COMMAND`, in which {} is the release's path")
	flags.StringVar(&c.options.Kubeconfig, "kubeconfig", "", "rehearse on the cluster of this `FILE` and not in a lab; $KUBECONFIG is never used")
	flags.DurationVar(&c.options.Timeout, "timeout", 5*time.Minute, "the longest that any one wait may take")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "kube-version")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", "kube-bin")
	return cmd
}

func (c *rehearseCommand) run(ctx context.Context, releases []string) error {
	if c.options.Timeout <= 0 {
		return errors.New("--timeout must be more than 0; give a duration such as 2m")
	}
	c.options.Deploy, c.options.Namespace = strings.TrimSpace(c.options.Deploy), c.input.namespace
	in, err := c.input.load(releases, c.streams.In, c.options.Deploy != "")
	if err != nil {
		return err
	}
	if err := c.output.prepare(); err != nil {
		return err
	}
	result, err := c.rehearse(ctx, in)
	if err != nil {
		return err
	}
	return c.output.show(c.streams, result)
}

func (c *rehearseCommand) rehearse(ctx context.Context, in itinerary.Input) (result *report.Report, err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	c.options.Progress = report.NewProgress(c.streams.Err)
	defer c.options.Progress.Close()
	if c.options.Kubeconfig != "" {
		err = c.readKubeconfig()
	} else {
		c.options.Programs, err = c.programs.get(ctx, c.options.Progress.Note)
	}
	if err == nil {
		result, err = rehearsal.Run(ctx, in, c.options)
	}
	return result, interruptedOr(ctx, err)
}

// readKubeconfig reads that one file. The usual loader falls back to the cluster that this process runs in.
func (c *rehearseCommand) readKubeconfig() error {
	path, err := filepath.Abs(c.options.Kubeconfig)
	if err != nil {
		return err
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	file, err := rules.Load()
	if err == nil {
		c.options.Cluster, err = clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it has no current context")
	}
	if err != nil {
		return fmt.Errorf("--kubeconfig %s: %w; give the file of a throwaway cluster, or leave it out to use a lab", c.options.Kubeconfig, err)
	}
	c.options.Kubeconfig = path
	return nil
}
