package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/judge/study"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, studyCommand) }

func studyCommand(a *app) *cobra.Command {
	o := output{text: render.Study}
	cmd := &cobra.Command{
		Use:   "study",
		Short: "Judge the paper's five products from its own observations",
		Long: `Feed the observations of Andronchik and Lokhmakov (arXiv:2606.08433) through the
code that judges a live audit, and print the paper's matrix and orderings.
Nothing is launched. A verdict with no observation behind it is marked as
copied, and one that the product's repository contradicts as disputed.`,
		Example: `  sandgauge study
  sandgauge study --format json | sandgauge report - mine.json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if days := study.Day().DaysSince(o.asOf); o.asOfFlag != "" && days != 0 && days != 1 {
				return fmt.Errorf("--as-of: the paper's observations are of %s; for another day use sandgauge engine or pin", study.Day())
			}
			r, err := study.Report()
			if err != nil {
				return err
			}
			r.Tool = version()
			return a.emit(&o, r)
		},
	}
	o.bind(cmd)
	_ = cmd.Flags().MarkHidden("as-of")
	return cmd
}
