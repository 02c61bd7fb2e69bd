// Package container launches the probe through the user's own docker or podman
// command, and reads the run lines that users paste.
package container

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/process"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
)

// Tool is a container command.
type Tool string

// The tools.
const (
	Docker Tool = "docker"
	Podman Tool = "podman"
)

// Driver launches a container whose entrypoint is the probe.
type Driver struct {
	Tool Tool
	// Client is all that goes before the subcommand: any sudo, the program, and
	// its global flags.
	Client []string
	// Flags are the operator's run flags, each one word: --name or --name=value.
	Flags []string
	// Extra are run flags that follow the operator's, and so override them.
	Extra []string
	// Image is empty for one made here, which holds only the probe.
	Image string
	// Pull allows fetching an image that is missing.
	Pull bool
	// Descriptors are passed to the client, for flags such as --env-file <(...).
	Descriptors command.Descriptors

	// BuiltBy is the command that builds Image, if it is built and not fetched.
	BuiltBy string
	// Files add flags after the operator's.
	Files []File
	// Networks are made for the launch if they do not exist.
	Networks []Network
	// LocalUser, if set, is who runs the probe.
	LocalUser *LocalUser
	// Compare, if set, is given the running container's description, and returns
	// the settings that did not reach it.
	Compare func(inspected string) []evidence.Gap
}

const (
	probeDir  = "/.sandgauge"
	probePath = probeDir + "/probe"
	// removeLimit is how long a container may take to go away.
	removeLimit = 30 * time.Second
)

// clientVariables decide which daemon or store a client talks to.
var clientVariables = []string{
	"HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
	"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
	"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF",
}

// launch is one container, named after its job's folder.
type launch struct {
	Driver
	job  *driver.Job
	name string
	// runtimes maps the names of Docker's runtimes to their programs.
	runtimes map[string]string
	// undo removes what was made for the container.
	undo [][]string
}

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	l := &launch{Driver: d, job: job, name: job.Dir.ID()}
	err := l.run(ctx)
	if l.probeRan() {
		return err
	}
	return l.explain(err)
}

func (l *launch) run(ctx context.Context) error {
	for _, prepare := range []func(context.Context) error{l.readRuntimes, l.needImage, l.borrowVolumes, l.borrowNetworks, l.adoptUser, l.writeFiles} {
		if err := prepare(ctx); err != nil {
			return err
		}
	}
	defer l.watchFolders()()
	if l.Image == "" {
		if err := l.makeImage(ctx); err != nil {
			return err
		}
		return l.attach(ctx, l.line("run"))
	}
	probe, err := l.job.Install("bin/probe", "")
	if err != nil {
		return err
	}
	// SELinux keeps a container from running a file of ours, and --mount has no
	// way to spell a comma.
	if host.Features().SELinux == "" && !strings.ContainsAny(probe, `,"`) {
		err := l.attach(ctx, l.line("run", "--mount=type=bind,source="+probe+",target="+probePath+",readonly"))
		if l.probeRan() || !process.Said(err, strings.ToLower(probe)) {
			return err
		}
		l.remove(ctx) // the daemon does not see our files
	}
	return l.copyIn(ctx, probe)
}

// copyIn sends the probe through the daemon, into a volume: that can be written
// even where the root is read-only.
func (l *launch) copyIn(ctx context.Context, probe string) error {
	if err := l.make(ctx, l.line("create", "--volume="+probeDir), nil, l.removal()); err != nil {
		return err
	}
	if err := l.make(ctx, l.command("cp", probe, l.name+":"+probePath), nil, nil); err != nil {
		return err
	}
	return l.attach(ctx, l.command("start", "--attach", "--interactive", l.name))
}

func (d Driver) command(args ...string) []string { return slices.Concat(d.Client, args) }

func (l *launch) removal() []string { return l.command("rm", "--force", "--volumes", l.name) }

// line returns the run or create command. Its output is logged nowhere, since
// it holds whatever the host leaks.
func (l *launch) line(verb string, delivery ...string) []string {
	ours := []string{
		verb, "--rm", "--interactive", "--name=" + l.name, "--pull=never", "--no-healthcheck", "--log-driver=none", "--entrypoint=" + probePath,
	}
	if l.Tool == Podman {
		ours = append(ours, "--stop-timeout=0") // even rm --force would wait for it
	}
	return slices.Concat(l.Client, ours, delivery, l.Flags, l.Extra, []string{l.Image})
}

func (l *launch) probeRan() bool {
	select {
	case <-l.job.Ready:
		return true
	default:
		return false
	}
}

// attach runs the command that starts the container and carries its streams.
func (l *launch) attach(ctx context.Context, argv []string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.job.DryRun != nil {
		l.job.DryRun(argv)
		return nil
	}
	files, release, err := l.Descriptors.Open(l.job.Dir)
	if err != nil {
		return err
	}
	defer release()
	if err := l.record(l.removal()); err != nil {
		return err
	}
	// A client that is killed leaves a container half made or half removed. So
	// the container is removed under it, and it then ends by itself.
	client, stop := context.WithCancel(context.WithoutCancel(ctx))
	removed := make(chan struct{})
	go func() {
		defer close(removed)
		defer stop()
		l.endWhenUnwanted(ctx, client.Done())
	}()
	job := *l.job
	job.Done, job.Found = nil, func(driver.Sandbox) {
		s := l.find(ctx)
		if l.Compare != nil {
			inspected, _ := l.Inspect(ctx, l.name) // Compare says what follows from none
			s.Gaps = l.Compare(inspected)
		}
		l.job.Found(s)
	}
	err = process.Run(client, &job, process.Command{Argv: argv, Files: files})
	stop()
	<-removed

	if exit, ok := errors.AsType[*driver.Exit](err); ok && exit.Status == "exit status 0" {
		return errors.Join(err, l.record()) // --rm has removed it
	}
	return err
}

func (l *launch) endWhenUnwanted(ctx context.Context, ended <-chan struct{}) {
	done := l.job.Done
	var overdue <-chan time.Time
	for wanted := true; wanted; {
		select {
		case <-ended:
			return
		case <-done:
			done, overdue = nil, time.After(removeLimit)
		case <-overdue:
			wanted = false
		case <-ctx.Done():
			wanted = false
		}
	}
	limit, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeLimit)
	defer cancel()
	for limit.Err() == nil {
		l.remove(limit) // it may not be there yet
		select {
		case <-ended:
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (l *launch) remove(ctx context.Context) {
	_, _ = process.Step(ctx, l.removal(), nil) // the recorded undo tries again
}

// record sets the launch's undo: first, and then what was made for it.
func (l *launch) record(first ...[]string) error {
	return process.Undo(l.job.Dir, clientVariables, slices.Concat(first, l.undo)...)
}
