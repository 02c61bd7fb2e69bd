package cli

import (
	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/advisory/fuzzing"
	"github.com/sandgauge/sandgauge/internal/advisory/gitrepo"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, fuzzingCommand) }

func fuzzingCommand(a *app) *cobra.Command {
	o := output{text: render.Fuzzing}
	var options fuzzing.Options
	cmd := &cobra.Command{
		Use:   "fuzzing REPO",
		Short: "Show an engine's fuzzing posture, from its source tree",
		Long: `Find the fuzz harnesses in a git clone, what its CI does with them, whether
OSS-Fuzz or syzbot fuzzes it, and the fixes that credit a fuzzer. The result is
the paper's tier, with a file and line for each claim. Only commits are read,
and nothing in the repository is run.`,
		Example: `  sandgauge fuzzing ~/src/crun
  sandgauge fuzzing . --oss-fuzz ~/src/oss-fuzz --syzkaller ~/src/syzkaller`,
		Args: oneRepository,
		RunE: func(cmd *cobra.Command, args []string) error {
			db, err := a.database()
			if err != nil {
				return err
			}
			repo, err := gitrepo.Open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			options.AsOf = o.asOf
			posture, err := fuzzing.Scan(cmd.Context(), repo, db, options)
			if err != nil {
				return err
			}
			return a.emit(&o, o.newReport(db.Date(), []report.Target{posture.Judge(db, o.asOf)}))
		},
	}
	o.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Engine, "engine", "", "the project's `NAME`, if its tree is not recognised")
	flags.StringVar(&options.OSSFuzz, "oss-fuzz", "", "a checkout of google/oss-fuzz in `DIR`")
	flags.StringVar(&options.Syzkaller, "syzkaller", "", "a checkout of google/syzkaller in `DIR`")
	_ = cmd.RegisterFlagCompletionFunc("engine", completeEngines)
	return cmd
}
