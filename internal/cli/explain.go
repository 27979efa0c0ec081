package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/changeover-project/changeover/internal/rules"
)

func newExplain(streams Streams) *cobra.Command {
	return &cobra.Command{
		Use:       "explain [RULE]",
		Short:     "Say what a finding means and what to do, or list the rules",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: rules.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			var text strings.Builder
			if len(args) == 0 {
				for _, rule := range rules.Sorted() {
					fmt.Fprintf(&text, "%-21s %s\n", rule.Name, rule.Meaning)
				}
			} else {
				rule, err := rules.Find(args[0])
				if err != nil {
					return err
				}
				fmt.Fprintf(&text, "%s\n\n%s", rule.Name, rule.Explanation())
			}
			_, err := fmt.Fprint(streams.Out, text.String())
			return err
		},
	}
}
