// Package container launches the probe through the user's own docker or podman
// command, and reads the run lines that users paste.
package container

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/process"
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
	return l.explain(l.run(ctx))
}

func (l *launch) run(ctx context.Context) error {
	if err := l.readRuntimes(ctx); err != nil {
		return err
	}
	if err := l.borrowVolumes(ctx); err != nil {
		return err
	}
	if l.Image == "" {
		if err := l.makeImage(ctx); err != nil {
			return err
		}
		return l.attach(ctx, l.line("run"))
	}
	if err := l.needImage(ctx); err != nil {
		return err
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

func (l *launch) command(args ...string) []string { return slices.Concat(l.Client, args) }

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
	job.Done, job.Found = nil, func(driver.Sandbox) { l.job.Found(l.find(ctx)) }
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

var errNoImage = errors.New("the image is not on this host, and nothing is fetched unless you pass --pull")

// explain puts the failures that a user can fix into one sentence. It names no
// image and no address, since a report holds it.
func (l *launch) explain(err error) error {
	switch {
	case l.probeRan():
	case process.Said(err, "permission denied") && process.Said(err, "daemon socket", "docker api", "podman socket"):
		return fmt.Errorf("this user may not open the %s daemon's socket; run sandgauge as root, or as a user who may", l.Tool)
	case process.Said(err, "cannot connect to the docker daemon", "failed to connect to the docker api", "connect to podman"):
		return fmt.Errorf("the %s daemon is not running where its client looks for it; start it, and audit again", l.Tool)
	case process.Said(err, "no such image", "image not known") && !l.Pull:
		return errNoImage
	}
	return err
}
