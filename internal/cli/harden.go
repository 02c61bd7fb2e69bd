package cli

import (
	"errors"
	"fmt"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, hardenCommand) }

// workloadFlag is the user's own command, split into words.
type workloadFlag []string

func (w *workloadFlag) bind(cmd *cobra.Command) {
	cmd.Flags().Var(w, "workload", "run `COMMAND` in the sandbox as the workload")
}

func (w *workloadFlag) Type() string   { return "command" }
func (w *workloadFlag) String() string { return shellquote.Join(*w...) }

func (w *workloadFlag) Set(line string) (err error) {
	if *w, err = shellquote.Split(line); err == nil && len(*w) == 0 {
		err = errors.New("the command is empty")
	}
	return err
}

func hardenCommand(a *app) *cobra.Command {
	var (
		out      = output{text: render.Harden}
		s        selection
		workload workloadFlag
	)
	cmd := &cobra.Command{
		Use:   "harden TARGET | -- LAUNCH LINE",
		Short: "Try each missing layer, and print the settings that worked",
		Long: `Relaunch a target with the layers that it lacks, check from the host that they
are in force, and run the workload again. Then print what to paste, and the
sandbox before and after. No setting of the host is changed.`,
		Example: `  sandgauge harden runc
  sandgauge harden qemu --kernel ./vmlinuz
  sandgauge harden --workload 'python3 -c "import pandas"' -- docker run IMAGE`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash > 0 || dash < 0 && len(args) != 1 {
				return errors.New("name one target, or give one launch line after --")
			}
			targets, err := a.selectTargets(cmd, &s, args)
			if err != nil {
				return err
			}
			db, err := a.database()
			if err != nil {
				return err
			}
			results := a.launch(cmd.Context(), targets, audit.Options{Workload: workload, Stack: harden.Stack})
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			opt := assess.Options{Advisories: db, AsOf: out.asOf}
			judged := judge(results, opt)
			if best, ok := assess.BestTrial(results[0]); ok {
				judged = append(judged, assess.Hardened(judged[0], best, opt))
			}
			if err := a.emit(&out, out.newReport(db.Date(), judged)); err != nil {
				return err
			}
			if err := unmeasured(targets, results); err != nil {
				return err
			}
			if untried := judged[0].Checks.Family(catalog.LayerFamily).With(report.Off, report.Unmeasured); len(untried) > 0 && judged[0].Recipe == nil {
				return fail(exitUnmeasured, fmt.Errorf("%s: no layer could be tried", judged[0].Name))
			}
			return nil
		},
	}
	out.bind(cmd)
	s.bind(cmd)
	workload.bind(cmd)
	return cmd
}
