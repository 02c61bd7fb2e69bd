package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/text/suggest"
	"github.com/sandgauge/sandgauge/schemas"
)

func init() { commands = append(commands, schemaCommand) }

func schemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "schema report|policy|config",
		Short:             "Print the JSON Schema of a report, a policy or the config",
		Example:           "  sandgauge schema policy > policy.schema.json",
		ValidArgsFunction: cobra.FixedCompletions(schemas.Names, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one schema: report, policy or config")
			}
			data, ok := schemas.Text(args[0])
			if !ok {
				return fmt.Errorf("unknown schema %q%s", args[0], suggest.Hint(args[0], schemas.Names))
			}
			return a.write("", data)
		},
	}
}
