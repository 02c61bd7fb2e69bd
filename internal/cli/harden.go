package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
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
	} else if err == nil && config.IsAssignment((*w)[0]) {
		err = errors.New("no shell reads it; to set a variable, write env " + line)
	}
	return err
}

// workloadsFlag is a workloadFlag that may be given again.
type workloadsFlag [][]string

func (w *workloadsFlag) Type() string   { return "command" }
func (w *workloadsFlag) String() string { return "" }

func (w *workloadsFlag) Set(line string) error {
	var one workloadFlag
	err := one.Set(line)
	*w = append(*w, one)
	return err
}

type hardenFlags struct {
	output
	selection
	disclosure
	workloads workloadsFlag
	learn     bool
	folder    string
}

func hardenCommand(a *app) *cobra.Command {
	f := hardenFlags{output: output{text: render.Harden}}
	cmd := &cobra.Command{
		Use:   "harden TARGET | -- LAUNCH LINE",
		Short: "Find tighter settings that still run your job",
		Long: `Relaunch a target with the layers that it lacks and the fixes for what it can
reach, and run the workload again. Then print what to paste, and the sandbox
before and after. No setting of the host and no file of yours is changed.

With --learn, find the least that the workloads need: system calls,
capabilities, shared folders, the network, memory. That takes root, and runs
each workload many times against its real mounts.`,
		Example: `  sandgauge harden runc
  sandgauge harden qemu --kernel ./vmlinuz
  sandgauge harden --workload 'python3 -c "import pandas"' -- docker run IMAGE
  sandgauge harden --learn --workload 'npm test' --save tight -- docker run IMAGE`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash > 0 || dash < 0 && (len(args) > 1 || len(args) == 0 && f.unnamed()) {
				return errors.New("name one target, or give one launch line after --")
			}
			if err := f.checkFlags(); err != nil {
				return err
			}
			targets, err := a.selectTargets(cmd, &f.selection, args)
			if err != nil {
				return err
			}
			if len(targets) != 1 {
				return fmt.Errorf("that is %d sandboxes, and harden takes one; name it, as in compose.yaml:SERVICE", len(targets))
			}
			return a.harden(cmd.Context(), &f, targets)
		},
	}
	f.output.bind(cmd)
	f.selection.bind(cmd)
	flags := cmd.Flags()
	flags.Var(&f.workloads, "workload", "run `COMMAND` in the sandbox; with --learn, repeatable")
	flags.BoolVar(&f.learn, "learn", false, "find and prove the least that the workloads need")
	f.bindDisclosure(cmd, "put the leaked values into the report")
	flags.Var(filePath{&f.folder}, "save", "write the settings and a policy into a new folder, `DIR`")
	return cmd
}

func (f *hardenFlags) checkFlags() (err error) {
	switch {
	case f.here && (f.learn || len(f.workloads) > 0):
		return errors.New("only its host can start a sandbox again, so --here takes neither --learn nor --workload")
	case f.learn && len(f.workloads) == 0:
		return errors.New("--learn needs the job to learn from; give it with --workload COMMAND")
	case !f.learn: // the last one counts, as for any other flag
		f.workloads = f.workloads[max(0, len(f.workloads)-1):]
	}
	if f.folder != "" {
		f.folder, err = newFolder(f.folder)
	}
	return err
}

const ownKernel = "The workload runs on a kernel of its own, so a filter on it would not shrink the host's surface, and none was learned. " +
	"What does shrink it was tried instead: the layers around the engine, its network and what it shares. " +
	"The host cannot see what such a workload is refused, so its exit status alone decided."

func (a *app) harden(ctx context.Context, f *hardenFlags, targets []audit.Target) error {
	if _, isPod := targets[0].Driver.(audit.ImageDriver); isPod && f.learn {
		return fail(exitUnmeasured, errors.New("nothing can be learned on a cluster, where only sandgauge's own image is run. "+
			"Learn with -- docker run IMAGE, and give the pod that seccomp.json; harden without --learn writes a patch for the rest"))
	}
	db, err := a.database()
	if err != nil {
		return err
	}
	judging := a.judging(&f.output, f.disclosure, db)
	opt := harden.Options{Workloads: f.workloads, Folder: f.folder, Progress: func(string) {}, Judge: func(t evidence.Target) report.Target {
		return assess.Target(t, assess.Options{Advisories: db, AsOf: f.asOf, ShowNames: true})
	}}
	var before []evidence.Target
	if f.learn {
		a.warnf("each workload will now run about ten times, and more for each thing that it needs, against the sandbox's real mounts and network. " +
			"What it writes or sends, it does every time, and a run that lacks something may stop half way.")
		opt.Progress = func(doing string) { a.warnf("%s", render.Plain(doing)) }
		opt.Progress("launch 1: auditing the sandbox as it is")
		before = a.launch(ctx, targets, audit.Options{Quick: true})
	}
	find := harden.Learn
	if !f.learn || before[0].Failure == nil && !harden.CanLearn(before[0]) {
		if f.learn && !harden.HasOwnKernel(before[0]) {
			return fail(exitUnmeasured, fmt.Errorf("%s: nothing can be learned, since the workload is not seen from here: %s", before[0].Name, before[0].Unseen))
		}
		first := audit.Options{Stack: harden.Stack}
		if len(f.workloads) > 0 {
			first.Workload = f.workloads[0]
		}
		if find, before = harden.Fix, a.launch(ctx, targets, first); f.learn {
			before[0].Notes = append(before[0].Notes, ownKernel)
		}
	}
	result, failure := &harden.Result{}, unmeasured(targets, before)
	if failure == nil {
		defer a.launching()()
		endOrphans := scratch.AdoptOrphans()
		found, err := find(ctx, targets[0], before[0], opt)
		if endOrphans(); err == nil {
			result = found
		} else {
			failure = fail(exitUnmeasured, fmt.Errorf("%s: %s", before[0].Name, render.Plain(strings.ReplaceAll(err.Error(), "\n", "; "))))
		}
	}
	if err := ctx.Err(); err != nil || failure != nil && f.learn {
		return cmp.Or(err, failure)
	}

	if result.Recipe.Proof != nil {
		before[0].Trials = []evidence.Trial{result.Trial}
	}
	judged := judge(before, judging)
	if judged[0].Recipe = nil; len(result.Recipe.Snippets)+len(result.Recipe.Changes) > 0 {
		judged[0].Recipe = &result.Recipe
	}
	if result.Sandbox != nil {
		judged = append(judged, assess.Hardened(judged[0], result.Trial, judging))
	}
	r := f.newReport(db.Date(), judged)
	var saveErr error
	if f.folder != "" && len(result.Files) > 0 {
		saveErr = a.saveHardened(f.folder, r, result, judging)
	} else if f.folder != "" {
		a.warnf("nothing was changed, so nothing is saved")
	}
	if err := errors.Join(a.emit(&f.output, r), saveErr, failure); err != nil {
		return err
	}
	if untried := judged[0].Checks.Family(catalog.LayerFamily).With(report.Off, report.Unmeasured); len(untried) > 0 && result.Sandbox == nil && !f.here {
		return fail(exitUnmeasured, fmt.Errorf("%s: no layer could be tried", judged[0].Name))
	}
	return nil
}
