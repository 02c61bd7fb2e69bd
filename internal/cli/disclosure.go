package cli

import (
	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

// disclosure holds the flags that put more into a report than is safe to share.
type disclosure struct{ showValues, showNames bool }

// bindDisclosure adds them. The help of --show-values differs by command.
func (d *disclosure) bindDisclosure(cmd *cobra.Command, values string) {
	cmd.Flags().BoolVar(&d.showValues, "show-values", false, values)
	cmd.Flags().BoolVar(&d.showNames, "show-names", false, "name all that is shared, as on a terminal")
}

// judging returns how to judge for an output. A terminal is the user's own, so it
// gets the names.
func (a *app) judging(o *output, d disclosure, db *upstream.DB) assess.Options {
	onTerminal := o.showsText() && isTerminal(a.stdout)
	return assess.Options{Advisories: db, AsOf: o.asOf, ShowValues: d.showValues, ShowNames: d.showNames || onTerminal}
}
