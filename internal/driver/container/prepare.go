package container

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// This file gets ready what a container needs.

// make runs a command that makes something, having recorded how to remove it.
func (l *launch) make(ctx context.Context, argv []string, stdin io.Reader, undo []string) error {
	if l.job.DryRun != nil {
		l.job.DryRun(argv)
		return nil
	}
	if undo != nil {
		l.undo = slices.Insert(l.undo, 0, undo)
		if err := l.record(); err != nil {
			return err
		}
	}
	return process.Make(ctx, argv, stdin)
}

// readRuntimes asks Docker for its runtimes. That also shows, before anything
// has to be undone, that the daemon answers.
func (l *launch) readRuntimes(ctx context.Context) error {
	if l.Tool != Docker || l.job.DryRun != nil {
		return nil
	}
	// Any other failure is met again by the next step. It may only mean that
	// this docker is Podman under that name.
	list, _ := process.Step(ctx, l.command("info", "--format", `{{range $name, $r := .Runtimes}}{{$name}}={{$r.Path}}{{"\n"}}{{end}}`), nil)
	l.runtimes = map[string]string{}
	for line := range strings.SplitSeq(list, "\n") {
		name, program, _ := strings.Cut(line, "=")
		l.runtimes[name] = program
	}
	return ctx.Err()
}

// makeImage imports an image that holds nothing but the probe.
func (l *launch) makeImage(ctx context.Context) error {
	probe, size, err := l.job.Probe.Open("")
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err = errors.Join(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: probeDir[1:] + "/", Mode: 0o755}),
		w.WriteHeader(&tar.Header{Name: probePath[1:], Mode: 0o555, Size: size}),
	)
	_, copyErr := io.Copy(w, probe)
	if err := errors.Join(err, copyErr, w.Close()); err != nil {
		return err
	}
	l.Image = "localhost/" + l.name
	return l.make(ctx, l.command("import", "-", l.Image), &archive, l.command("rmi", l.Image))
}

// needImage pulls the operator's image, if that is allowed and it is missing.
func (l *launch) needImage(ctx context.Context) error {
	if !l.mayPull() || l.Image == "" || l.job.DryRun != nil || slices.Contains(l.Flags, "--rootfs") {
		return nil
	}
	_, err := l.InspectImage(ctx)
	return err
}

// borrowVolumes gives a name of ours to each named volume that does not exist.
// The run would make it, and leave it behind under the name of the operator's.
func (l *launch) borrowVolumes(ctx context.Context) error {
	named := regexp.MustCompile(`^(--volume=|--mount=(?:.*,)?(?:source|src)=)(\w[\w.-]+)([:,].*|)$`)
	var existing []string
	l.Flags = slices.Clone(l.Flags)
	for i, flag := range l.Flags {
		m := named.FindStringSubmatch(flag)
		if m == nil || !isVolume(flag) || l.job.DryRun != nil {
			continue
		}
		if existing == nil {
			list, err := process.Step(ctx, l.command("volume", "ls", "--quiet"), nil)
			if err != nil {
				return err
			}
			existing = strings.Split(list, "\n")
		}
		if !slices.Contains(existing, m[2]) {
			ours := fmt.Sprintf("%s-%s", l.name, m[2])
			l.Flags[i] = m[1] + ours + m[3]
			l.undo = append(l.undo, l.command("volume", "rm", "--force", ours))
		}
	}
	return nil
}

// isVolume reports whether a --volume or --mount flag mounts a volume.
func isVolume(flag string) bool {
	name, value, _ := strings.Cut(flag, "=")
	if name == "--volume" {
		return !path.IsAbs(value) && strings.Contains(value, ":")
	}
	return !slices.ContainsFunc(strings.Split(value, ","), func(field string) bool {
		return strings.HasPrefix(field, "type=") && field != "type=volume"
	})
}
