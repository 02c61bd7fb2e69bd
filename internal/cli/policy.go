package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/policies"
)

func init() { commands = append(commands, policyCommand) }

func policyCommand(a *app) *cobra.Command {
	var from string
	var o output
	cmd := &cobra.Command{
		Use:   "policy [STARTER | --from REPORT]",
		Short: "Print a starter policy, or write one from a report",
		Long: `Print a policy to edit: a starter, or one that a saved report just passes.
With neither, list the starters. To use one as it is: --policy starter:NAME`,
		Example: `  sandgauge policy minimal -o policy.yaml
  sandgauge policy --from report.json -o policy.yaml`,
		ValidArgsFunction: cobra.FixedCompletions(policies.Names, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := a.policyText(args, from)
			if err != nil {
				return err
			}
			return a.write(o.path, text)
		},
	}
	cmd.Flags().Var(filePath{&from}, "from", "write the policy that `REPORT` just passes")
	cmd.Flags().StringVarP(&o.path, "output", "o", "", "write the policy to `FILE`, not to standard output")
	return cmd
}

func (a *app) policyText(args []string, from string) ([]byte, error) {
	switch {
	case len(args) > 1 || len(args) == 1 && from != "":
		return nil, errors.New("name one starter, or give --from REPORT")
	case len(args) == 1:
		return starter(strings.TrimPrefix(args[0], starterPrefix))
	case from == "":
		var list []byte
		for _, name := range policies.Names {
			list = fmt.Appendf(list, "%-10s%s\n", name, policies.Summary(name))
		}
		return list, nil
	}
	r, err := a.openJudged(from, &output{asOf: report.DateOf(time.Now())})
	if err != nil {
		return nil, err
	}
	text, left, err := policy.From(r)
	if err != nil {
		return nil, fail(exitUnmeasured, fmt.Errorf("%s: %w", from, err))
	}
	for _, name := range left {
		a.warnf("warning: %s gave no result, and is left out", render.Plain(name))
	}
	return []byte(text), nil
}
