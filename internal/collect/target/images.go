package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/driver/microsandbox"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// This file sets up the targets that start from an image.

// Images holds the command line's choices for those targets. They win over the
// file's.
type Images struct {
	Image, Runtime string
	Pull           bool
}

// Unused returns an error if a choice applies to none of the targets.
func (im Images) Unused(targets []audit.Target) error {
	taken := func(flag, value string) bool {
		return value == "" || slices.ContainsFunc(targets, func(t audit.Target) bool {
			switch d := t.Driver.(type) {
			case container.Driver:
				return flag == "image" && d.Image == value || flag == "runtime" && slices.Contains(slices.Concat(d.Client, d.Flags), "--runtime="+value)
			case nil: // it fails for a reason of its own
				b, _ := builtinNamed(t.Kind)
				return slices.Contains(b.keys, flag)
			}
			return flag == "image" && (t.Kind == "microsandbox" || t.Kind == "kubernetes" || t.Remote != nil)
		})
	}
	switch {
	case !taken("image", im.Image):
		return errors.New("--image goes with the targets docker, podman, microsandbox and kubernetes, and with e2b, arrakis and daytona; a launch line names its own")
	case !taken("runtime", im.Runtime):
		return errors.New("--runtime goes with the targets docker and podman; a launch line names its own")
	}
	return nil
}

// whoseSettings credits the engine only with a launch that nobody adjusted.
func whoseSettings(image string, flags []string) report.Settings {
	if image == "" && len(flags) == 0 {
		return report.SettingsDefaults
	}
	return report.SettingsOperator
}

func setUpContainer(t *audit.Target, spec config.Target, req Request) error {
	line := container.Line{Driver: container.Driver{Tool: container.Tool(spec.Driver), Client: []string{t.Engine.Path}}}
	if spec.Like != "" {
		if err := req.copyContainer(t, &line, spec.Like); err != nil {
			return err
		}
	}
	if err := req.adjust(&line, spec); err != nil {
		return err
	}
	t.Settings = whoseSettings(line.Image, slices.Concat(line.Client[1:], line.Flags, spec.Flags))
	req.useContainer(t, line)
	return nil
}

// adjust lays the image, flags and runtime that the user chose over a line.
func (req Request) adjust(line *container.Line, spec config.Target) error {
	if image := cmp.Or(req.Images.Image, spec.Image); image != "" {
		line.Image, line.BuiltBy = image, ""
	}
	flags := slices.Clone(spec.Flags)
	if runtime := cmp.Or(req.Images.Runtime, spec.Runtime); runtime != "" {
		flags = append(flags, "--runtime="+runtime)
	}
	rest, err := line.AddFlags(flags)
	switch {
	case err != nil:
		return fmt.Errorf("its flags cannot be used: %w", err)
	case len(rest) > 0: // a client would take it for the image
		return errors.New("its flags hold a word that is no flag; give the image under image")
	case line.Image != "" && !config.ValidWord(line.Image):
		return badInput{fmt.Errorf("%q is not the name of an image", line.Image)}
	}
	return nil
}

func (req Request) useContainer(t *audit.Target, line container.Line) {
	line.Pull, line.Descriptors = req.Images.Pull, req.Descriptors.For(line.Flags)
	// The client is not the engine: only an observed one counts.
	t.Kind, t.Launcher, t.Driver, t.Engine = string(line.Tool), cmp.Or(t.Launcher, string(line.Tool)), line.Driver, driver.Engine{}
	t.Public = line.PublicWords()
	if len(line.Dropped) > 0 {
		notice := "Left out of the launch, so as not to collide with production or the probe: " + strings.Join(line.Dropped, ", ") + "."
		if req.note(t, notice); len(t.Source.Files) == 0 && !req.DryRun { // flags that were typed must not vanish unsaid
			req.notify(t, notice)
		}
	}
	req.note(t, line.Notes...)
	for _, gap := range line.Gaps {
		if !slices.Contains(t.Gaps, gap) {
			if t.Gaps = append(t.Gaps, gap); req.DryRun {
				req.notify(t, "Not covered: "+gap.Setting+".")
			}
		}
	}
}

func setUpMicrosandbox(t *audit.Target, spec config.Target, req Request) error {
	d := microsandbox.Driver{Path: t.Engine.Path, Flags: spec.Flags, Image: cmp.Or(req.Images.Image, spec.Image), Pull: req.Images.Pull}
	t.Driver, t.Engine, t.Settings = d, driver.Engine{}, whoseSettings(d.Image, d.Flags)
	if host.KVMForbidden() {
		return errors.New("it needs /dev/kvm, which SANDGAUGE_NO_KVM forbids")
	}
	return nil
}
