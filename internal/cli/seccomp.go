package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/host/filters"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/seccomp/profile"
)

func init() { commands = append(commands, seccompCommand) }

type seccompRun struct {
	*app
	pid                  int
	caps                 []string
	arch, format, output string
	all                  bool
}

func seccompCommand(a *app) *cobra.Command {
	r := &seccompRun{app: a}
	cmd := &cobra.Command{
		Use:   "seccomp FILE | --pid N",
		Short: "Show what a seccomp filter really allows",
		Long: `Show which syscalls can get through a seccomp filter, and for which arguments.

FILE is a Docker or Podman profile, an OCI config.json, Firecracker's JSON or
raw BPF, of at most 4 MiB; - is standard input. --pid reads the filters of every
thread of a running process. That needs root, and stops each thread briefly.`,
		Example: `  sandgauge seccomp config.json
  sandgauge seccomp profile.json --cap SYS_ADMIN --arch aarch64
  sudo sandgauge seccomp --pid 4242 --format json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if live := cmd.Flags().Changed("pid"); live && len(args) > 0 || !live && len(args) != 1 {
				return errors.New("give one FILE, or --pid N (see sandgauge seccomp --help)")
			}
			return r.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&r.pid, "pid", 0, "read the filters of running process `N`")
	flags.StringSliceVar(&r.caps, "cap", nil, "add capability `NAME` to the engine's defaults;\n\"all\" adds every one, \"none\" drops the defaults")
	flags.StringVar(&r.arch, "arch", "", "`ARCH` of FILE: x86_64 or aarch64 (default: this one)")
	flags.BoolVar(&r.all, "all", false, "in text, also list the syscalls of x32, i386 and arm")
	flags.StringVar(&r.format, "format", "text", "`FORMAT` of the result: text or json")
	flags.StringVarP(&r.output, "output", "o", "", "write the result to `FILE`")
	return cmd
}

func (r *seccompRun) run(ctx context.Context, args []string) error {
	if r.format != "text" && r.format != "json" {
		return fmt.Errorf("--format %q: use text or json", r.format)
	}
	result, err := r.result(ctx, args)
	if err != nil {
		return err
	}
	return r.write(r.output, result)
}

func (r *seccompRun) result(ctx context.Context, args []string) ([]byte, error) {
	arch, err := seccomp.ParseArch(cmp.Or(r.arch, runtime.GOARCH))
	if err != nil {
		return nil, err
	}
	var summary *seccomp.Summary
	var source string
	switch {
	case len(args) == 0:
		source = fmt.Sprint("process ", r.pid)
		summary, err = r.process(ctx, arch)
	case args[0] == "-":
		source = "standard input"
		summary, err = r.file(source, r.stdin, arch)
	default:
		source = filepath.Base(args[0])
		summary, err = r.file(args[0], nil, arch)
	}
	if err != nil {
		return nil, err
	}
	if r.format == "text" {
		return []byte(render.Seccomp(source, summary, r.all)), nil
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // conditions hold "&"
	encoder.SetIndent("", "  ")
	err = encoder.Encode(summary)
	return out.Bytes(), err
}

// file analyses the named file, or stream if that is not nil.
func (r *seccompRun) file(name string, stream io.Reader, arch seccomp.Arch) (*seccomp.Summary, error) {
	var data []byte
	var err error
	if stream != nil {
		data, err = userfile.ReadFrom(stream, name, profile.MaxSize)
	} else {
		data, err = userfile.Read(name, profile.MaxSize)
	}
	if err != nil {
		return nil, err
	}
	p, err := profile.Parse(data, profile.Options{Arch: arch, Caps: r.caps})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	summary, err := seccomp.Summarize(p.Filters, arch)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	summary.Source, summary.Capabilities = string(p.Format), p.Caps
	summary.UnknownNames, summary.Overlapping = p.Unknown, p.Overlapping
	// A filter built for another machine looks perfectly tight on this one.
	if summary.Ceiling == 0 {
		r.warnf("%s: nothing gets through on %s; if it is for another machine, give --arch", name, arch)
	}
	return summary, nil
}

func (r *seccompRun) process(ctx context.Context, arch seccomp.Arch) (*seccomp.Summary, error) {
	if r.pid <= 0 {
		return nil, fmt.Errorf("--pid %d: not a process id", r.pid)
	}
	if r.arch != "" || len(r.caps) > 0 {
		return nil, errors.New("--arch and --cap describe a FILE; a running process has its own")
	}
	threads, err := filters.Read(ctx, r.pid)
	if err != nil {
		return nil, fail(exitUnmeasured, fmt.Errorf("unmeasured: %w", err))
	}
	// Threads with the same filters share an entry, named after the first.
	var groups []seccomp.Named
	for _, t := range threads {
		i := slices.IndexFunc(groups, func(g seccomp.Named) bool { return g.Stack.Equal(t.Stack) })
		if i < 0 {
			i, groups = len(groups), append(groups, seccomp.Named{Name: t.Name, Stack: t.Stack})
		}
		groups[i].Threads = append(groups[i].Threads, seccomp.Thread{ID: t.ID, Name: t.Name})
	}
	summary, err := seccomp.Summarize(groups, arch)
	if err != nil {
		return nil, fail(exitUnmeasured, fmt.Errorf("unmeasured: process %d: %w", r.pid, err))
	}
	summary.Source = "process"
	return summary, nil
}
