package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func init() { commands = append(commands, checkCommand, diffCommand) }

func checkCommand(a *app) *cobra.Command {
	var g gate
	var o output
	cmd := &cobra.Command{
		Use:   "check REPORT",
		Short: "Hold a saved report to a policy, a baseline or both",
		Long: `Hold a report to a policy, to an earlier report, or to both. "-" is standard
input. Waivers and the database's age are judged on today, or on --as-of.

It exits with 1 if the gate fails, and with 3 if the evidence that the policy
needs is missing. Missing evidence never passes.`,
		Example: `  sandgauge check report.json --policy starter:minimal
  sandgauge check head.json --baseline base.json --scope config
  sandgauge check report.json --policy policy.yaml --format sarif -o out.sarif`,
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return errors.New("name one saved report; sandgauge report merges several")
			case g.policyPath == "" && g.baselinePath == "":
				return errors.New("there is nothing to check against: give --policy, --baseline or both")
			}
			return a.runGate(&g, &o, args[0])
		},
	}
	o.bind(cmd)
	g.bind(cmd)
	return cmd
}

func diffCommand(a *app) *cobra.Command {
	var g gate
	var o output
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what got better, worse, or is no longer measured",
		Long: `Compare two saved reports, target by target and check by check. It exits with 1
if anything is worse, new and bad, or no longer measured. A change in a count of
threads, system calls or days is none of these. Targets are matched by name,
unless each report has only one.

--scope config answers for the sandbox's settings, as a pull request should.
--scope upstream answers for CVEs, cadence and fuzzing, as a nightly job should.`,
		Example: `  sandgauge diff base.json head.json
  sandgauge diff base.json head.json --scope config --format markdown`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "" {
				return errors.New("name two saved reports: the old one, then the new")
			}
			g.baselinePath, g.pairLone = args[0], true
			return a.runGate(&g, &o, args[1])
		},
	}
	o.bind(cmd)
	g.bindScope(cmd)
	return cmd
}
