package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/cli/startup"
	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func init() { commands = append(commands, auditCommand) }

type auditFlags struct {
	output
	selection
	gate
	dial dialFlags
	disclosure
	quick, dryRun bool
	evidencePath  string
	workload      workloadFlag
}

func auditCommand(a *app) *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit [TARGET...] [-- LAUNCH LINE]",
		Short: "Launch sandboxes and measure how they isolate",
		Long: `Launch each target with a probe inside, and measure it on the six axes.

A target is a built-in one, one named in sandgauge.yaml, or the sandbox as you
have it: a compose file (FILE or FILE:SERVICE), a devcontainer.json, a pod's
manifest, a coding agent (claude, codex, gemini, srt), or a running container
(--like). --here audits from inside. With none, every engine that is installed
is audited, beside the control: bare Linux namespaces.

After --, give the line with which you start a sandbox. {} stands for the
probe's path on the host; without {}, the path is added at the end.`,
		Example: `  sandgauge audit
  sandgauge audit compose.yaml:agent
  sandgauge audit .devcontainer/devcontainer.json
  sandgauge audit --like my-container
  sandgauge audit codex
  sandgauge audit --here
  sandgauge audit runsc prod
  sandgauge audit qemu --kernel ./vmlinuz
  sandgauge audit -- bwrap --unshare-all --ro-bind {} /p --proc /proc /p
  sandgauge audit --format json --output report.json --evidence raw.json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.quick && f.workload != nil {
				return errors.New("--quick runs no workload; leave it out to use --workload")
			}
			if f.here && (f.workload != nil || f.dial.Host) {
				return errors.New("--workload and --dial-host need the sandbox's host, and so do not go with --here")
			}
			f.quick = f.quick || f.here
			if len(args) == 0 && f.unnamed() {
				defer a.hintNearby()
			}
			targets, err := a.selectTargets(cmd, &f.selection, args)
			if err != nil {
				return err
			}
			if err := a.loadGate(&f.gate, &f.output); err != nil {
				return err
			}
			if f.dial.addTo(targets); f.dryRun {
				if f.policy != nil || f.baseline != nil {
					a.warnf("warning: --dry-run measures nothing, so the gate was not applied.")
				}
				return a.dryRun(cmd.Context(), targets, f.quick)
			}
			return a.audit(cmd.Context(), &f, targets)
		},
	}
	f.output.bind(cmd)
	f.selection.bind(cmd)
	f.gate.bind(cmd)
	f.workload.bind(cmd)
	f.dial.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.quick, "quick", false, "launch once: no tracing and no stacking")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the launches, and start nothing")
	f.bindDisclosure(cmd, "put the leaked values into the report")
	flags.StringVar(&f.evidencePath, "evidence", "", "save the raw readings to `FILE` (mode 0600)")
	return cmd
}

func (a *app) audit(ctx context.Context, f *auditFlags, targets []audit.Target) error {
	// The database loads while the sandboxes start.
	database := sync.OnceValues(a.database)
	opt := audit.Options{Quick: f.quick, Dial: true, Workload: f.workload, Stack: harden.Stack, WaitingProbe: startup.WaitingProbe}
	opt.Started = func() {
		_, _ = database() // it is asked again below
		catalog.Prepare()
	}
	judging := overlappedJudge{app: a, output: &f.output, judge: func(targets []evidence.Target) *report.Report {
		db, err := database()
		if err != nil {
			return nil
		}
		return f.apply(f.newReport(db.Date(), judge(targets, a.judging(&f.output, f.disclosure, db))), f.asOf)
	}}
	if f.quick && len(targets) == 1 {
		// One launch allocates about 12 MB, and keeps two. Collecting that takes the
		// processor from the engine.
		debug.SetGCPercent(500)
		opt.Answered = judging.begin
	} else if !f.quick && len(targets) > 1 {
		// Several tracers are open at once, at 5 MB each. A smaller heap makes room for them.
		debug.SetGCPercent(40)
	}

	file := evidence.File{Kind: evidence.Kind, Schema: evidence.Schema, Tool: version(), Taken: time.Now().UTC().Truncate(time.Second)}
	file.Targets = a.launch(ctx, targets, opt)
	if err := ctx.Err(); err != nil {
		return err
	}

	// All is read before anything is written, and one failure must not cost the
	// user the other file.
	_, err := database()
	var saveErr error
	if f.evidencePath != "" {
		data, err := json.Marshal(file)
		saveErr = errors.Join(err, userfile.Write(f.evidencePath, append(data, '\n'), 0o600))
	}
	if err != nil {
		return errors.Join(err, saveErr)
	}
	r := judging.finish(file.Targets)
	failures := a.tellOnce(&f.output, r, failedTargets(targets, file.Targets))
	if err := errors.Join(a.emit(&f.output, r), saveErr); err != nil {
		return err
	}
	return verdict(r, noResult(failures))
}

func judge(targets []evidence.Target, opt assess.Options) []report.Target {
	judged := make([]report.Target, len(targets))
	for i, t := range targets {
		judged[i] = assess.Target(t, opt)
	}
	return judged
}

func (a *app) dryRun(ctx context.Context, targets []audit.Target, quick bool) error {
	var failed error
	for _, t := range targets {
		if d, ok := t.Driver.(kube.Driver); ok {
			fmt.Fprintf(a.stdout, "# %s\n%s", t.Name, d.Preview(ctx))
			quick = quick || len(targets) == 1 // a pod is started once
			continue
		}
		commands, err := audit.Commands(ctx, t)
		if err != nil {
			fmt.Fprintf(a.stdout, "# %s: %v\n", t.Name, err)
			if t.Named {
				failed = fail(exitUnmeasured, fmt.Errorf("%s: %w", t.Name, err))
			}
			continue
		}
		fmt.Fprintf(a.stdout, "# %s\n", t.Name)
		for _, argv := range commands {
			fmt.Fprintln(a.stdout, shellquote.Join(argv...))
		}
	}
	if !quick {
		fmt.Fprintln(a.stdout, "# Without --quick, each is then launched again with the layers that it lacks.")
	}
	return failed
}
