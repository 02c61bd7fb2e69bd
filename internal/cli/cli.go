// Package cli holds the commands and their flags. No other package prints or
// chooses an exit code.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// app is what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// launches counts the work that a signal must wait for.
	launches atomic.Int32
	// reserved holds what releases each output file.
	reserved []func()
}

// commands holds a constructor for each command. Each adds itself from its own
// file.
var commands []func(*app) *cobra.Command

// Main runs sandgauge and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// A reader that has gone must not end us in the middle of a launch. Ignoring
	// the signal instead would be inherited by the launchers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(args)
	err := a.interruptible(func(ctx context.Context) error {
		defer a.releaseOutputs()
		return root.ExecuteContext(ctx)
	})
	if err == nil {
		return 0
	}
	a.warnf("%v", err)
	return exitCode(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sandgauge",
		Short: "Measure how well your sandboxes isolate",
		Long: `sandgauge measures how well a sandbox isolates, on six axes: host attack
surface, information leakage, hardening, CVE history, patch cadence and fuzzing.
It observes and carries no exploit. It gives no total score, and never shows
"not measured" as good.

Exit codes: 0 done, 1 the gate failed, 2 bad usage or input, 3 not measured.`,
		Example: `  sandgauge audit                  every engine on this machine, side by side
  sandgauge audit runc runsc       only these
  sandgauge audit -- LAUNCH LINE   the sandbox as you start it
  sandgauge doctor                 what can be measured here`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSubcommand,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := host.CheckDescriptors(); err != nil {
				return fail(exitUnmeasured, err)
			}
			return a.reserveOutputs(cmd)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.SetVersionTemplate("sandgauge {{.Version}}\n")
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	arrangeHelp(root)
	return root
}

// noSubcommand rejects a word that names none of cmd's subcommands.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return fmt.Errorf("unknown command %q%s", args[0], suggest.Hint(args[0], names))
}

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, f.Name)
		}
	})
	typed := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	if name := suggest.Nearest(typed, names); name != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, name)
	}
	return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
}

// warnf writes one line to standard error.
func (a *app) warnf(format string, args ...any) {
	fmt.Fprintf(a.stderr, "sandgauge: "+format+"\n", args...)
}
