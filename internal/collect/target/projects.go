package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/target/compose"
	"github.com/sandgauge/sandgauge/internal/collect/target/devcontainer"
	"github.com/sandgauge/sandgauge/internal/collect/target/twin"
	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// This file sets up the containers that something else describes: a compose file,
// a dev container, or another container.

var errNoClient = absent{errors.New("neither docker nor podman is installed; install the package docker.io or podman")}

// newLine starts a line with the first of the clients that is installed. Without
// one it can still be filled, so that a mistake in a file is found first.
func newLine(clients ...string) (container.Line, error) {
	var line container.Line
	for _, client := range clients {
		line.Tool, line.Client = container.Docker, []string{host.FindProgram(client)}
		if strings.HasPrefix(filepath.Base(client), "podman") {
			line.Tool = container.Podman
		}
		if line.Client[0] != "" {
			return line, nil
		}
	}
	if len(clients) == 1 {
		return line, notFound(clients[0])
	}
	return line, errNoClient
}

// clients returns the programs that may start a target's container.
func clients(spec config.Target) []string {
	if spec.Path != "" {
		return []string{spec.Path}
	}
	return []string{"docker", "podman"}
}

// daemonContext bounds the questions that are put to a daemon before a launch,
// which may include a pull.
func (req Request) daemonContext(timeout time.Duration) (context.Context, context.CancelFunc) {
	limit := time.Minute
	if req.Images.Pull {
		limit *= 10
	}
	return context.WithTimeout(req.context(), cmp.Or(timeout, limit))
}

// useDescribed completes a target whose line was made from the user's settings.
func (req Request) useDescribed(t *audit.Target, spec config.Target, line container.Line) error {
	if err := req.adjust(&line, spec); err != nil {
		return err
	}
	if err := userfile.Spare(mayName(line.Flags...)...); err != nil {
		return badInput{err}
	}
	t.Settings = report.SettingsOperator
	req.useContainer(t, line)
	return nil
}

// project loads a target's compose files, once for all their services.
func (req Request) project(spec config.Target) (*compose.Project, error) {
	o := compose.Options{Files: spec.Files}
	if len(o.Files) == 1 {
		o = compose.ForFile(o.Files[0])
	}
	key := strings.Join(o.Files, "\n")
	if p := req.projects[key]; p != nil {
		return p, nil
	}
	p, err := compose.Load(req.context(), o)
	req.projects[key] = p
	return p, err
}

func setUpCompose(t *audit.Target, spec config.Target, req Request) error {
	p, err := req.project(spec)
	if err != nil {
		return badInput{err}
	}
	if spec.Service == "" {
		active, err := p.Active()
		if err != nil {
			return badInput{err}
		} else if len(active) > 1 {
			return badInput{fmt.Errorf("%s: choose one of the services with the key service: %s", t.Name, strings.Join(active, ", "))}
		}
		spec.Service = active[0]
	}
	s, err := p.Service(spec.Service)
	if err != nil {
		return badInput{err}
	}
	line, missing := newLine(clients(spec)...)
	if err := req.fillFromService(t, &line, s); err != nil {
		return badInput{err}
	}
	return cmp.Or(req.useDescribed(t, spec, line), missing)
}

func (req Request) fillFromService(t *audit.Target, line *container.Line, s *compose.Service) error {
	if t.Launcher, t.Source = "compose", (audit.Source{Files: s.Files(), Part: s.Name}); len(t.Source.Files) > 1 {
		req.note(t, fmt.Sprintf("Compose merged %d files.", len(t.Source.Files)))
	}
	req.notify(t, s.Warning)
	return s.Launch(line)
}

func (req Request) buildComposeLine(t *audit.Target, pasted container.ComposeLine) error {
	s, err := compose.FromLine(req.context(), pasted)
	if err != nil {
		return err
	}
	line := container.Line{Driver: pasted.Driver}
	if path := host.FindProgram(line.Client[0]); path == "" {
		t.Unavailable = notFound(line.Client[0])
	} else if line.Client[0] = path; filepath.Base(path) == "sudo" || filepath.Base(path) == "doas" {
		req.note(t, "The compose files were read with sandgauge's own variables and home, which sudo would change.")
	}
	if err := req.fillFromService(t, &line, s); err != nil {
		return err
	}
	return req.useDescribed(t, config.Target{}, line)
}

func setUpDevContainer(t *audit.Target, spec config.Target, req Request) error {
	files := spec.Files
	if len(files) == 0 {
		if files = devcontainer.Find("."); len(files) == 0 {
			return badInput{errors.New("this folder has no .devcontainer/devcontainer.json")}
		}
	}
	if len(files) > 1 {
		return badInput{fmt.Errorf("name one dev container: %s", strings.Join(files, ", "))}
	}
	c, err := devcontainer.Read(files[0])
	if err != nil {
		return badInput{err}
	}
	line, missing := newLine(clients(spec)...)
	line.Image, line.Pull = cmp.Or(req.Images.Image, spec.Image), req.Images.Pull && !req.DryRun
	ctx, cancel := req.daemonContext(t.Timeout)
	defer cancel()
	l, err := c.Launch(ctx, &line)
	if err != nil {
		return badInput{err}
	}
	t.Source = audit.Source{Files: l.Files, Part: c.Service}
	req.notify(t, l.Warnings...)
	if l.NoImage != nil && req.DryRun && missing == nil {
		req.notify(t, "the line lacks what the image's metadata adds: "+l.NoImage.Error())
		l.NoImage = nil
	}
	return cmp.Or(req.useDescribed(t, spec, line), missing, l.NoImage)
}

// copyContainer makes a line a twin of a container.
func (req Request) copyContainer(t *audit.Target, line *container.Line, name string) error {
	ctx, cancel := req.daemonContext(t.Timeout)
	defer cancel()
	err := twin.Copy(ctx, line, name)
	if errors.Is(err, container.ErrNoContainer) {
		return badInput{fmt.Errorf("%s has no container %q; %[1]s ps lists them", line.Tool, name)}
	}
	return err
}

// twinOf returns the target of --like: that of the first client which knows the
// container, or else of the first that is installed, which then says why not.
func (req Request) twinOf(name string) config.Target {
	ctx, cancel := req.daemonContext(req.Timeout)
	defer cancel()
	spec := config.Target{Name: targetName(name), Like: name}
	for _, client := range clients(spec) {
		line, missing := newLine(client)
		if missing != nil {
			continue
		}
		if _, err := line.Inspect(ctx, name); err == nil {
			spec.Driver = client
			break
		}
		spec.Driver = cmp.Or(spec.Driver, client)
	}
	spec.Driver = cmp.Or(spec.Driver, "docker")
	return spec
}
