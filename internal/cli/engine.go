package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/advisory/installed"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/linux"
	versions "github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

func init() { commands = append(commands, engineCommand) }

// engineDriver marks a target that is a version, and was not launched.
const engineDriver = "engine"

func engineCommand(a *app) *cobra.Command {
	o := output{text: render.Engines}
	cmd := &cobra.Command{
		Use:   "engine NAME[@VERSION]...",
		Short: "Show an engine's CVE history, patch cadence and fuzzing",
		Long: `Show an engine's CVEs by class, which of them affect a version, the lowest
upgrade that clears them, how upstream discloses and how it fuzzes.

NAME is an engine, such as runc, gvisor or qemu; a program around one, such as
docker; or linux. "db status" lists them. VERSION is as you would paste it: a
tag, a Go pseudo-version, a commit, a Debian or RPM version, or what uname -r
prints. "installed", or the path of a binary, asks this machine, and counts the
fixes that the distribution has backported. For linux that is the running kernel.`,
		Example: `  sandgauge engine runc@installed
  sandgauge engine runc@1.2.8 firecracker@v1.12.1_210cbac
  sandgauge engine "linux@$(uname -r)"
  sandgauge engine gvisor --as-of 2026-05-20`,
		ValidArgsFunction: completeEngines,
		RunE: func(cmd *cobra.Command, args []string) error {
			db, err := a.database()
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return fmt.Errorf("name an engine: %s", strings.Join(db.Names(), ", "))
			}
			var targets []report.Target
			var gaps []error
			for _, arg := range args {
				t, err := engineTarget(cmd.Context(), db, arg)
				if err != nil {
					return err
				}
				if slices.ContainsFunc(targets, func(other report.Target) bool { return other.Name == t.Name }) {
					continue
				}
				judgeBuild(db, &t, o.asOf)
				gaps = append(gaps, engineGap(db, &t, strings.Contains(arg, "@")))
				targets = append(targets, t)
			}
			if err := a.emit(&o, o.newReport(db.Date(), targets)); err != nil {
				return err
			}
			if err := errors.Join(gaps...); err != nil {
				return fail(exitUnmeasured, errors.New(render.Plain(strings.ReplaceAll(err.Error(), "\n", "; "))))
			}
			return nil
		},
	}
	o.bind(cmd)
	return cmd
}

func completeEngines(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	db, err := upstream.Embedded()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return db.Names(), cobra.ShellCompDirectiveNoFileComp
}

// engineName returns the project's name for one that the user typed. It may be
// an engine that sandgauge can launch and the database does not cover.
func engineName(db *upstream.DB, typed string) (string, error) {
	name := engine.CanonicalProgram(typed)
	if db.Project(name) != nil || len(engine.Named(name).Binaries) > 0 {
		return name, nil
	}
	return "", fmt.Errorf("unknown engine %q%s", typed, cmp.Or(suggest.Hint(name, db.Names()), "; the database has "+strings.Join(db.Names(), ", ")))
}

func engineTarget(ctx context.Context, db *upstream.DB, arg string) (report.Target, error) {
	typed, build, versioned := strings.Cut(arg, "@")
	if _, err := versions.ParseBuild(arg); err == nil {
		return report.Target{}, fmt.Errorf("%q is a version; join it to its engine, as in runc@%s", arg, arg)
	}
	name, err := engineName(db, typed)
	if err != nil {
		return report.Target{}, err
	}
	t := report.Target{Name: name, Driver: engineDriver, Engine: report.Engine{Name: name}}
	if build = strings.TrimSpace(build); versioned {
		t.Name += "@" + build
	}
	switch {
	case versioned && build == "":
		return t, fmt.Errorf("%q has no version after the @", arg)
	case name == linux.Name:
		return kernelTarget(db, t, build)
	case build == "installed":
		for _, binary := range engine.ProgramNamed(name).Binaries {
			if path, err := lookEngine(binary); err == nil {
				t.Engine = installed.Identify(ctx, name, path, true)
				return t, nil
			}
		}
		return t, fail(exitUnmeasured, fmt.Errorf("no binary of %s is on the PATH; give its path or its version after the @", name))
	case strings.Contains(build, "/"):
		if _, err := exec.LookPath(build); err != nil {
			return t, fmt.Errorf("%s is not a program that can be run", build)
		}
		t.Engine = installed.Identify(ctx, name, build, true)
	case versioned:
		t.Engine = installed.Named(name, build)
	}
	if p := db.Project(name); p != nil {
		t.Engine.Class = p.Class
	}
	return t, nil
}

// kernelTarget describes a kernel by its release. That of the running one is enough
// to read the rest from this machine.
func kernelTarget(db *upstream.DB, t report.Target, release string) (report.Target, error) {
	running := installed.Kernel()
	switch {
	case running != nil && (release == "installed" || release == running.Release):
		if t.Linux = &running.Linux; running.Package != nil {
			running.Package.Fixes = append(running.Package.Fixes, db.KnownToKernel(strings.Fields(running.StableFixes))...)
		}
		t.Linux.Parts = nil // they decide who can reach a hole, which only an audit judges
	case release == "installed":
		return t, fail(exitUnmeasured, errors.New("this machine does not run Linux; give a release after the @"))
	default:
		placed, _ := linux.Place(linux.Banner{Release: release}) // engineGap says so
		t.Linux = &placed
	}
	t.Engine.Version = t.Linux.Release
	return t, nil
}

// judgeBuild gives a target that was not launched the checks that a version decides.
func judgeBuild(db *upstream.DB, t *report.Target, asOf report.Date) {
	t.Checks = upstream.Describe(t.Engine, "Give one, as in "+t.Engine.Name+"@VERSION or "+t.Engine.Name+"@installed.")
	if db.JudgesAsEngine(t.Engine.Name) {
		t.Checks = append(t.Checks, db.Judge(t.Engine, asOf)...)
		assess.SetPatching(t)
	} else if t.Linux == nil {
		t.Stack = []report.Engine{t.Engine}
	}
	t.Checks = append(t.Checks, db.JudgeHost(t, asOf)...)
}

// lookEngine also looks in /usr/sbin, where Debian keeps runc and a plain user's
// PATH does not reach.
func lookEngine(binary string) (string, error) {
	if path, err := exec.LookPath(binary); err == nil {
		return path, nil
	}
	return exec.LookPath("/usr/sbin/" + binary)
}

// engineGap returns why what was asked could not be judged, if so. It notes a
// version that may be a slip of the finger.
func engineGap(db *upstream.DB, t *report.Target, versioned bool) error {
	p := db.Project(t.Engine.Name)
	switch {
	case p == nil:
		return fmt.Errorf("%s is not in the advisory database", t.Engine.Name)
	case !versioned:
		return nil
	case t.Linux != nil && t.Linux.Upstream == "":
		return fmt.Errorf("%q is not a release of Linux; give what uname -r prints", t.Linux.Release)
	case t.Linux != nil:
		return nil
	case t.Engine.Version == "":
		return fmt.Errorf("the version of %s could not be learnt", t.Name)
	}
	if _, err := p.Place(t.Engine.Version); err != nil {
		return err
	}
	if note := p.Unlisted(t.Engine.Version); note != "" {
		t.Notes = append(t.Notes, note)
	}
	return nil
}
