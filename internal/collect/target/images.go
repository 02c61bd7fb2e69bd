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
	line := container.Line{Driver: container.Driver{
		Tool: container.Tool(spec.Driver), Client: []string{t.Engine.Path}, Image: cmp.Or(req.Images.Image, spec.Image),
	}}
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
	}
	t.Settings = whoseSettings(line.Image, flags)
	req.useContainer(t, line)
	return nil
}

func (req Request) useContainer(t *audit.Target, line container.Line) {
	line.Pull, line.Descriptors = req.Images.Pull, req.Descriptors.For(line.Flags)
	// The client is not the engine: only an observed one counts.
	t.Kind, t.Driver, t.Engine = string(line.Tool), line.Driver, driver.Engine{}
	var values []string
	t.Public, values = line.Words()
	t.Private = withParts(values)
	if len(line.Dropped) > 0 {
		notice := "Left out of the launch, so as not to collide with production or the probe: " + strings.Join(line.Dropped, ", ") + "."
		if t.Notes = append(t.Notes, notice); req.Notify != nil {
			req.Notify(t.Name + ": " + notice)
		}
	}
}

func setUpMicrosandbox(t *audit.Target, spec config.Target, req Request) error {
	d := microsandbox.Driver{Path: t.Engine.Path, Flags: spec.Flags, Image: cmp.Or(req.Images.Image, spec.Image), Pull: req.Images.Pull}
	t.Driver, t.Engine, t.Settings = d, driver.Engine{}, whoseSettings(d.Image, d.Flags)
	t.Private = append(t.Private, withParts([]string{d.Image})...)
	if host.KVMForbidden() {
		return errors.New("it needs /dev/kvm, which SANDGAUGE_NO_KVM forbids")
	}
	return nil
}
