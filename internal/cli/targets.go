package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/collect/target"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
	"github.com/sandgauge/sandgauge/internal/render"
)

// selection holds the flags of every command that launches targets.
type selection struct {
	configPath, name, kernel string
	like                     string
	here                     bool
	timeout                  time.Duration
	images                   target.Images
	products                 target.Products
	pod                      kube.Choices
}

func (s *selection) bind(cmd *cobra.Command) {
	s.bindMachine(cmd)
	cmd.Flags().StringVar(&s.name, "name", "", "call the target of a launch line, a file or --like `NAME`")
	cmd.Flags().StringVar(&s.like, "like", "", "audit a twin of the Docker or Podman `CONTAINER`")
	cmd.Flags().BoolVar(&s.here, "here", false, "audit, from inside, the sandbox that this command runs in")
	cmd.Flags().StringVar(&s.images.Image, "image", "", "start a container from `IMAGE`, not from an empty one")
	cmd.Flags().StringVar(&s.images.Runtime, "runtime", "", "have docker or podman use the runtime `NAME`")
	cmd.Flags().BoolVar(&s.images.Pull, "pull", false, "fetch an image that is not on this host")
	bindProducts(cmd, &s.products)
	bindPod(cmd, &s.pod)
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		c, _, _ := config.Load(s.configPath, target.Drivers()) // a bad file still leaves the built-in names
		names := slices.DeleteFunc(target.Names(c), func(name string) bool { return slices.Contains(args, name) })
		for _, nearby := range target.Nearby(".") {
			if !slices.Contains(names, nearby[0]) && len(nearby) == 1 {
				names = append(names, nearby[0])
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// unnamed reports whether no flag chooses a target.
func (s *selection) unnamed() bool { return s.like == "" && !s.here }

// bindMachine adds the flags that do not concern a launch line.
func (s *selection) bindMachine(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.configPath, "config", "", "read named targets from `FILE`, not ./"+config.FileName)
	flags.StringVar(&s.kernel, "kernel", "", "boot a VM from `FILE`, not from a kernel in /boot")
	flags.DurationVar(&s.timeout, "timeout", 0, "give up on a target after `DURATION` (default: 1m for its first launch, 5m in all)")
}

// request checks the flags, and reads sandgauge.yaml.
func (a *app) request(cmd *cobra.Command, s *selection) (target.Request, error) {
	req := target.Request{Context: cmd.Context(), Like: s.like, Here: s.here, Name: s.name, Kernel: s.kernel, Timeout: s.timeout, Descriptors: command.Inherit()}
	req.Images, req.Products, req.Notify = s.images, s.products, func(notice string) { a.warnf("%s", notice) }
	for _, flag := range []string{"image", "runtime", "like"} {
		if f := cmd.Flags().Lookup(flag); f != nil && f.Changed && !config.ValidWord(f.Value.String()) {
			return req, fmt.Errorf("--%s: %q is not a name", flag, f.Value)
		}
	}
	if cmd.Flags().Changed("timeout") && s.timeout <= 0 {
		return req, errors.New("--timeout must be longer than zero: every launch has a deadline")
	}
	if s.kernel != "" {
		if st, err := os.Stat(s.kernel); err != nil || st.IsDir() {
			return req, fmt.Errorf("--kernel: there is no file %s", s.kernel)
		}
	}
	c, err := a.loadConfig(cmd, s.configPath)
	req.Config = c
	return req, err
}

// loadConfig reads sandgauge.yaml. A gate may not go on without the checks that it adds.
func (a *app) loadConfig(cmd *cobra.Command, path string) (config.Config, error) {
	c, warning, err := config.Load(path, target.Drivers())
	if c.MissesChecks && (cmd.Flags().Changed("policy") || cmd.Flags().Changed("baseline")) {
		return c, fmt.Errorf("%s, since a gate could pass without its places and endpoints", warning)
	}
	if warning != "" {
		a.warnf("warning: %s", warning)
	}
	return c, err
}

// selectTargets returns the targets that the arguments ask for.
func (a *app) selectTargets(cmd *cobra.Command, s *selection, args []string) ([]audit.Target, error) {
	req, err := a.request(cmd, s)
	if err != nil {
		return nil, err
	}
	req.Names, req.Pod = args, s.pod
	req.DryRun, _ = cmd.Flags().GetBool("dry-run") // false for a command without it
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		if req.Names, req.Line = args[:dash], args[dash:]; len(req.Line) == 0 {
			return nil, errors.New("there is no launch line after --")
		}
	}
	switch {
	case s.name != "" && len(args) == 0 && s.unnamed():
		return nil, errors.New("--name names a launch line, and there is none after --")
	case s.name != "" && !config.ValidName(s.name):
		return nil, errors.New("--name takes up to 63 letters, digits and _.+@-")
	}
	targets, err := target.Resolve(req)
	if err == nil && len(targets) == 0 {
		err = fail(exitUnmeasured, errors.New("there is no engine to audit here. "+offLinux(runtime.GOOS)))
	}
	if err == nil {
		err = cmp.Or(s.products.Check(targets), s.images.Unused(targets), unusedPod(s.pod, targets))
	}
	return targets, err
}

// hintNearby names the command for each sandbox that the working folder describes.
func (a *app) hintNearby() {
	var lines []string
	for _, args := range target.Nearby(".") {
		lines = append(lines, "  sandgauge audit "+render.Plain(shellquote.Join(args...)))
	}
	if len(lines) > 0 {
		a.warnf("this folder has sandboxes of its own, which are audited only when you name them:\n%s", strings.Join(lines, "\n"))
	}
}

// offLinux says what can be audited from a system that is not Linux.
func offLinux(goos string) string {
	if goos == "darwin" {
		goos = "macOS"
	}
	return "On " + goos + ", sandgauge can audit a Linux guest from the inside: qemu with --kernel, or a launch line into a Linux VM, " +
		"such as Docker Desktop's. It can also read saved reports. It cannot audit this system's own sandboxes, " +
		"and leaks, layers and all else that needs the sandbox's host stay unmeasured. For those, run it on the Linux host."
}

// launch audits the targets, and leaves no process of theirs behind.
func (a *app) launch(ctx context.Context, targets []audit.Target, opt audit.Options) []evidence.Target {
	defer a.launching()()
	defer scratch.AdoptOrphans()()
	if runtime.GOOS != "linux" {
		a.warnf("%s", offLinux(runtime.GOOS))
	}
	var sweep sync.WaitGroup
	sweep.Go(scratch.Sweep)
	defer sweep.Wait()

	if isTerminal(a.stderr) {
		p := &progress{app: a}
		for _, t := range targets {
			p.waiting = append(p.waiting, t.Name)
		}
		p.finished("")
		opt.Finished = p.finished
	}
	return audit.Run(ctx, targets, opt)
}

// progress keeps one line on the terminal, of the targets still to finish.
type progress struct {
	*app
	mu      sync.Mutex
	waiting []string
}

func (p *progress) finished(name string) {
	const clearLine, room = "\r\x1b[K", 76
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(n string) bool { return n == name })
	fmt.Fprint(p.stderr, clearLine)
	if len(p.waiting) > 0 {
		fmt.Fprintf(p.stderr, "%.*s...", room, "Auditing "+strings.Join(p.waiting, ", "))
	}
}
