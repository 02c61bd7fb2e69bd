package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/inspect"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/render"
)

func init() { commands = append(commands, inspectCommand) }

type inspectFlags struct {
	output
	gate
	inspect.Options
	name, configPath string
	disclosure
	all bool
}

func inspectCommand(a *app) *cobra.Command {
	f := inspectFlags{output: output{text: render.Running}}
	cmd := &cobra.Command{
		Use:   "inspect PID|CONTAINER... | --all",
		Short: "Measure sandboxes that are already running",
		Long: `Measure running sandboxes from the host: the layers of every process and thread,
what they can reach, and the build of the engine that they really run. Nothing
is started in them and, without --filters, nothing is stopped. Leaks and
primitives need a probe inside: use audit for those.

PID is any process of a sandbox. CONTAINER is an id, the start of one, or a name
that your docker or podman knows. Other users' sandboxes need root.`,
		Example: `  sudo sandgauge inspect --all
  sudo sandgauge inspect web 3f2a9c --filters
  sandgauge inspect 4242 --format json
  sudo sandgauge inspect web --baseline web.json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if f.all == (len(names) > 0) {
				return errors.New("name a PID or CONTAINER, or give --all (see sandgauge inspect --help)")
			}
			if f.Timeout <= 0 {
				return fmt.Errorf("--timeout %v: it must be above zero", f.Timeout)
			}
			for _, name := range names {
				if err := inspect.CheckName(name); err != nil {
					return err
				}
			}
			if f.name != "" && (len(names) != 1 || !config.ValidName(f.name)) {
				return errors.New("--name takes up to 63 letters, digits and _.+@-, and goes with one PID or CONTAINER")
			}
			if err := a.loadGate(&f.gate, &f.output); err != nil {
				return err
			}
			c, err := a.loadConfig(cmd, f.configPath)
			if err != nil {
				return err
			}
			f.Places = c.Places
			return a.inspect(cmd.Context(), &f, names)
		},
	}
	f.output.bind(cmd)
	f.gate.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "call the sandbox `NAME`, by which a gate knows it")
	flags.StringVar(&f.configPath, "config", "", "read your own places from `FILE`, not ./"+config.FileName)
	flags.BoolVar(&f.all, "all", false, "find and measure every sandbox on this host")
	flags.BoolVar(&f.Filters, "filters", false, "read seccomp filters; stops each thread briefly")
	f.bindDisclosure(cmd, "put the paths of exposures into the report")
	flags.DurationVar(&f.Timeout, "timeout", time.Minute, "give each sandbox at most `DURATION`")
	return cmd
}

func (a *app) inspect(ctx context.Context, f *inspectFlags, names []string) error {
	// The database loads while the host is read.
	database := sync.OnceValues(a.database)
	go database() //nolint:errcheck // it is asked again below

	census, err := inspect.Census(ctx, max(f.Timeout, time.Minute))
	if err != nil {
		return fail(exitUnmeasured, err)
	}
	var chosen []inspect.Chosen
	var failures, warnings []string
	for _, name := range names {
		found, err := inspect.Choose(ctx, census, name)
		if errors.Is(err, inspect.ErrNotRunning) {
			failures = append(failures, render.Plain(err.Error()))
		} else if err != nil {
			return err
		}
		for _, c := range found {
			c.Name = cmp.Or(f.name, c.Name)
			chosen = append(chosen, c)
		}
	}
	if chosen = inspect.Distinct(chosen); f.all {
		chosen = inspect.All(census)
	}
	if f.all && (census.Hidden > 0 || os.Geteuid() != 0) {
		warnings = append(warnings, "Sandboxes may be missing: examining another user's processes needs CAP_SYS_PTRACE. Run as root.")
	}

	targets, err := inspect.Read(ctx, chosen, f.Options)
	if err != nil {
		return fail(exitUnmeasured, err)
	}
	if gone := len(chosen) - len(targets); gone > 0 && !f.all {
		warnings = append(warnings, fmt.Sprintf("%d of the sandboxes exited while being read.", gone))
	}
	if len(targets) == 0 {
		if len(failures) == 0 {
			failures = []string{strings.Join(append([]string{"no running sandbox was found."}, warnings...), " ")}
		}
		return noResult(failures)
	}
	db, err := database()
	if err != nil {
		return err
	}
	opt := a.judging(&f.output, f.disclosure, db)
	r := f.newReport(db.Date(), judge(targets, opt))
	r.Warnings = append(r.Warnings, warnings...)
	r = f.apply(r, f.asOf)
	if opt.ShowNames && f.format == render.Formats[0].Name && f.name == "" {
		var ids []string
		for _, t := range r.Targets {
			ids = append(ids, t.Container)
		}
		f.containers = inspect.Names(ctx, ids)
	}
	unread := slices.DeleteFunc(slices.Clone(targets), func(t evidence.Target) bool { return t.Failure == nil })
	if !f.all || len(unread) == len(targets) {
		failures = append(failures, a.tellOnce(&f.output, r, unread)...)
	}
	if err := a.emit(&f.output, r); err != nil {
		return err
	}
	return verdict(r, noResult(failures))
}
