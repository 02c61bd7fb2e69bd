// Package oci launches the probe under an OCI runtime (runc, crun or runsc),
// from a bundle that holds nothing else.
package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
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
	// Patches are merged into our config.json in turn, as in RFC 7386.
	Patches [][]byte
}

// Spec returns the container's configuration.
func (d Driver) Spec() (*specs.Spec, error) {
	// runsc makes the user namespace of a plain user by itself.
	spec := defaultSpec(os.Geteuid() != 0 && !d.GVisor)
	for _, patch := range d.Patches {
		config, err := json.Marshal(spec)
		if err == nil {
			config, err = jsonpatch.MergePatch(config, patch)
		}
		if err != nil {
			return nil, errors.New("the patch is not a JSON object")
		}
		// A runtime would pass over a misspelt setting in silence.
		dec := json.NewDecoder(bytes.NewReader(config))
		dec.DisallowUnknownFields()
		spec = new(specs.Spec)
		if err := dec.Decode(spec); err != nil {
			return nil, fmt.Errorf("the patch does not fit config.json: %w", err)
		}
		if spec.Process == nil || spec.Root == nil || spec.Linux == nil {
			return nil, errors.New("the patch removes a section that config.json needs")
		}
		// It may be a whole config.json, whose program must never start.
		spec.Process.Args, spec.Process.Cwd, spec.Process.Terminal, spec.Root.Path = []string{"/probe"}, "/", false, "rootfs"
		// A named cgroup could be production's, and deleting ours would kill it.
		spec.Linux.CgroupsPath, spec.Hooks = "", nil
	}
	return spec, nil
}

// Runtime returns the runtime and its global flags, with its state kept in dir.
func (d Driver) Runtime(dir string, spec *specs.Spec) []string {
	argv := []string{d.Path, "--root", filepath.Join(dir, "state")}
	if d.GVisor {
		argv = append(argv, "--network=none")
		if r := spec.Linux.Resources; r == nil || r.Pids == nil && r.Memory == nil && r.CPU == nil {
			argv = append(argv, "--ignore-cgroups")
		}
		if os.Geteuid() != 0 {
			argv = append(argv, "--rootless")
		}
	}
	return append(argv, d.Flags...)
}

// IsSealed implements driver.Sealed.
func (d Driver) IsSealed() bool { return len(d.Patches) == 0 && len(d.Flags) == 0 }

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
	spec, err := d.Spec()
	if err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if _, err := job.Dir.Write("config.json", bytes.NewReader(config), 0o644); err != nil {
		return err
	}

	runtime := d.Runtime(job.Dir.Path, spec)
	if job.DryRun == nil {
		// A runtime that is killed leaves its cgroups.
		if err := job.Dir.Undo(slices.Concat(runtime, []string{"delete", "--force", job.Dir.ID()})...); err != nil {
			return err
		}
	}
	argv := slices.Concat(runtime, []string{"run", "--bundle", job.Dir.Path, job.Dir.ID()})
	return process.Run(ctx, job, process.Command{Argv: argv, Probe: probe, Tidy: d.IsSealed()})
}
