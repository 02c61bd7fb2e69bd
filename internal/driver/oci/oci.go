// Package oci launches the probe under an OCI runtime (runc, crun or runsc),
// from a bundle that holds nothing else.
package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// Driver launches through the runtime at Path.
type Driver struct {
	Path string
	// Flags are the runtime's global flags.
	Flags []string
	// GVisor is set for runsc.
	GVisor bool
}

// Spec returns the container's configuration.
func (d Driver) Spec() *specs.Spec {
	// runsc makes the user namespace of a plain user by itself.
	return defaultSpec(os.Geteuid() != 0 && !d.GVisor)
}

// Runtime returns the runtime and its global flags, with its state kept in dir.
func (d Driver) Runtime(dir string) []string {
	argv := []string{d.Path, "--root", filepath.Join(dir, "state")}
	if d.GVisor {
		argv = append(argv, "--network=none", "--ignore-cgroups")
		if os.Geteuid() != 0 {
			argv = append(argv, "--rootless")
		}
	}
	return append(argv, d.Flags...)
}

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	probe, err := job.Install("rootfs/probe", "")
	if err != nil {
		return err
	}
	// Were the runtime to make these, they could belong to another user.
	for _, dir := range []string{"rootfs/proc", "rootfs/sys", "rootfs/dev", "rootfs/tmp"} {
		if err := job.Dir.Mkdir(dir); err != nil {
			return err
		}
	}
	config, err := json.Marshal(d.Spec())
	if err != nil {
		return err
	}
	if _, err := job.Dir.Write("config.json", bytes.NewReader(config), 0o644); err != nil {
		return err
	}

	runtime := d.Runtime(job.Dir.Path)
	if job.DryRun == nil {
		// A runtime that is killed leaves its cgroups.
		if err := job.Dir.Undo(slices.Concat(runtime, []string{"delete", "--force", job.Dir.ID()})...); err != nil {
			return err
		}
	}
	argv := slices.Concat(runtime, []string{"run", "--bundle", job.Dir.Path, job.Dir.ID()})
	return process.Run(ctx, job, process.Command{Argv: argv, Probe: probe})
}
