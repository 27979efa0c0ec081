package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/changeover-project/changeover/internal/kube"
	"github.com/changeover-project/changeover/internal/lab/programs"
	"github.com/changeover-project/changeover/internal/preflight"
	"github.com/changeover-project/changeover/internal/report"
)

type checkCommand struct {
	streams     Streams
	input       inputFlags
	output      outputFlags
	kubeVersion string
	live        bool
	kubeconfig  string
	context     string
	timeout     time.Duration
}

func newCheck(streams Streams) *cobra.Command {
	c := &checkCommand{streams: streams}
	cmd := &cobra.Command{
		Use:   "check {FROM TO | [FROM] TO --live}",
		Short: "Say what an upgrade and its rollback would break, without a cluster",
		Long: `Check works out what would break or be lost on the way from FROM to TO, and on
the way back. It takes about a second, and needs no cluster.

With --live it judges TO against the cluster of your current context: its objects
are the evidence, and its dry runs the answers. It writes nothing.

It exits with 0 if there is no blocker, 1 if there is one, and 2 if it could not run.`,
		Example: `  changeover check old/ new/ --objects my-resources/
  changeover check old/ new/ --waivers waivers.yaml --fail-on warning -o sarif
  changeover check new/ --live`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 && (len(args) != 1 || !c.live) {
				return usageError(cmd, fmt.Errorf("check takes two releases, FROM and TO, or with --live just TO, and was given %d", len(args)))
			}
			return nil
		},
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	c.input.bind(flags)
	c.output.bind(flags)
	flags.StringVar(&c.kubeVersion, "kube-version", programs.DefaultVersion, "the Kubernetes `VERSION` whose APIs are served")
	flags.BoolVar(&c.live, "live", false, "check against a cluster")
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "with --live: the kubeconfig `FILE` (default: as kubectl)")
	flags.StringVar(&c.context, "context", "", "with --live: the kubeconfig context's `NAME`")
	flags.DurationVar(&c.timeout, "timeout", time.Minute, "with --live: the longest that any one request may take")
	cmd.MarkFlagsMutuallyExclusive("live", "kube-version")
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.output.prepare(); err != nil {
		return err
	}
	judge := c.offline
	if c.live {
		judge = c.againstCluster
	}
	result, err := judge(cmd, args)
	if err != nil {
		return err
	}
	return c.output.show(c.streams, result)
}

func (c *checkCommand) offline(cmd *cobra.Command, args []string) (*report.Report, error) {
	if c.kubeconfig != "" || c.context != "" {
		return nil, usageError(cmd, errors.New("--kubeconfig and --context do nothing without --live"))
	}
	minor, err := programs.MinorOf(c.kubeVersion)
	if err != nil {
		return nil, err
	}
	in, err := c.input.load(args, c.streams.In, false)
	if err != nil {
		return nil, err
	}
	return preflight.Offline(in, minor), nil
}

func (c *checkCommand) againstCluster(cmd *cobra.Command, args []string) (*report.Report, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("there is no current context")
	}
	if err == nil && !cmd.Flags().Changed("namespace") {
		c.input.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf("--live needs a cluster: %w; set KUBECONFIG, or give --kubeconfig and --context", err)
	}
	in, err := c.input.load(args, c.streams.In, false)
	if err != nil {
		return nil, err
	}
	config.Timeout = c.timeout
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	return preflight.Live(cmd.Context(), client, in)
}
