package target

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/bwrap"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/control"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/driver/oci"
	"github.com/sandgauge/sandgauge/internal/driver/qemu"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/text/plaintext"
)

// builtin is a driver that can be asked for by name. To add an engine, add its
// package under internal/driver and a row to builtins.
type builtin struct {
	name string
	// program is the engine's file, and install the package that has it, if
	// distributions have one.
	program, install string
	// keys are what sandgauge.yaml may set.
	keys []string
	// anyOS is set if it needs no Linux host.
	anyOS bool
	// onRequest is set if it is audited only when named. A target of sandgauge.yaml
	// may then have its name, and wins over it.
	onRequest bool
	// setUp gives the target its driver. The engine is at t.Engine.Path.
	setUp func(t *audit.Target, spec config.Target, req Request) error
}

var (
	programKeys   = []string{"path", "flags"}
	ociKeys       = []string{"path", "flags", "patch"}
	containerKeys = []string{"path", "flags", "image", "runtime", "like"}
	composeKeys   = []string{"path", "flags", "image", "runtime", "file", "service"}
)

var builtins = []builtin{
	{name: "control", setUp: setUpControl},
	{name: "runc", program: "runc", install: "runc", keys: ociKeys, setUp: setUpOCI},
	{name: "crun", program: "crun", install: "crun", keys: ociKeys, setUp: setUpOCI},
	{name: "runsc", program: "runsc", install: "runsc", keys: ociKeys, setUp: setUpOCI},
	{name: "bwrap", program: "bwrap", install: "bubblewrap", keys: programKeys, setUp: setUpBwrap},
	{name: "qemu", program: qemu.Program(), install: "qemu-system", keys: []string{"path", "flags", "kernel"}, anyOS: true, setUp: setUpQEMU},
	{name: "firecracker", program: "firecracker", keys: []string{"path", "flags", "kernel", "jailer"}, setUp: setUpFirecracker},
	{name: "cloud-hypervisor", program: "cloud-hypervisor", keys: []string{"path", "flags", "kernel"}, setUp: setUpCloudHypervisor},
	{name: "docker", program: "docker", install: "docker.io", keys: containerKeys, anyOS: true, setUp: setUpContainer},
	{name: "podman", program: "podman", install: "podman", keys: containerKeys, anyOS: true, setUp: setUpContainer},
	{name: "kubernetes", program: "kubectl", install: "kubectl", keys: kubernetesKeys, anyOS: true, onRequest: true, setUp: setUpKubernetes},
	{name: "microsandbox", program: "msb", keys: []string{"path", "flags", "image"}, setUp: setUpMicrosandbox},
	{name: "e2b", keys: proxiedKeys, anyOS: true, setUp: setUpE2B},
	{name: "arrakis", keys: arrakisKeys, anyOS: true, setUp: setUpArrakis},
	{name: "daytona", keys: proxiedKeys, anyOS: true, setUp: setUpDaytona},
	{name: "compose", keys: composeKeys, anyOS: true, onRequest: true, setUp: setUpCompose},
	{name: "devcontainer", keys: composeKeys[:5], anyOS: true, onRequest: true, setUp: setUpDevContainer},
	{name: "srt", program: "srt", install: "@anthropic-ai/sandbox-runtime from npm", keys: programKeys, onRequest: true, setUp: setUpSRT},
	{name: "codex", program: "codex", install: "@openai/codex from npm", keys: programKeys, onRequest: true, setUp: setUpCodex},
	{name: "claude", program: "claude", install: "@anthropic-ai/claude-code from npm", keys: programKeys, onRequest: true, setUp: setUpClaude},
	{name: "gemini", program: "gemini", install: "@google/gemini-cli from npm", keys: containerKeys[:4], onRequest: true, setUp: setUpGemini},
}

func builtinNamed(name string) (builtin, bool) {
	if i := slices.IndexFunc(builtins, func(b builtin) bool { return b.name == name }); i >= 0 {
		return builtins[i], true
	}
	return builtin{}, false
}

// Drivers describes the built-in drivers to the reader of sandgauge.yaml.
func Drivers() []config.Driver {
	var drivers []config.Driver
	for _, b := range builtins {
		drivers = append(drivers, config.Driver{Name: b.name, Keys: b.keys, Yields: b.onRequest})
	}
	return drivers
}

// absent is the error of an engine that this machine does not have.
type absent struct{ error }

// badInput is the error of a file that a target names.
type badInput struct{ error }

// NotInstalled reports whether the target's engine is not on this machine.
func NotInstalled(t audit.Target) bool {
	_, ok := errors.AsType[absent](t.Unavailable)
	return ok
}

// goos is a variable so that a test can be on another system.
var goos = runtime.GOOS

func (b builtin) prepare(t *audit.Target, spec config.Target, req Request) {
	t.Kind, t.Launcher = b.name, b.name
	if goos != "linux" && !b.anyOS {
		t.Unavailable = absent{errors.New("it needs a Linux host")}
		return
	}
	if b.program != "" {
		program := cmp.Or(spec.Path, b.program)
		t.Public = publicWords(slices.Concat([]string{b.program}, spec.Flags))
		t.Engine = identify.OfProgram(b.program)
		if t.Engine.Path = host.FindProgram(program); t.Engine.Path == "" {
			advice := "install the package " + b.install
			if b.install == "" {
				advice = "get it from its makers"
			}
			t.Unavailable = absent{fmt.Errorf("%s is not installed; %s", program, advice)}
			return
		}
	}
	t.Unavailable = b.setUp(t, spec, req)
}

func setUpControl(t *audit.Target, _ config.Target, _ Request) error {
	t.Driver, t.Engine = control.Driver{}, driver.Engine{Name: engine.Namespaces, Class: report.Container}
	return nil
}

func setUpOCI(t *audit.Target, spec config.Target, _ Request) error {
	d := oci.Driver{Path: t.Engine.Path, Flags: spec.Flags, GVisor: t.Engine.Class == report.UserspaceKernel}
	if spec.Patch != "" {
		patch, err := userfile.Read(spec.Patch, config.MaxSize)
		if err != nil {
			return badInput{err}
		}
		d.Patches, t.Settings = [][]byte{plaintext.Clean(patch)}, report.SettingsOperator
		if _, err := d.Spec(); err != nil {
			return badInput{fmt.Errorf("%s: %w", spec.Patch, err)}
		}
	}
	t.Driver = d
	return nil
}

func setUpBwrap(t *audit.Target, spec config.Target, req Request) error {
	t.Driver = bwrap.Driver{Driver: command.Driver{Argv: bwrap.Line(t.Engine.Path, spec.Flags), Descriptors: req.Descriptors.NamedIn(spec.Flags)}}
	return nil
}

func setUpQEMU(t *audit.Target, spec config.Target, _ Request) (err error) {
	d := qemu.Driver{Path: t.Engine.Path, Kernel: spec.Kernel, Flags: spec.Flags, KVM: qemu.CanUseKVM()}
	if d.Kernel == "" {
		d.Kernel, err = initramfs.FindKernel()
	} else if f, openErr := os.Open(d.Kernel); openErr != nil {
		err = fmt.Errorf("the guest's kernel cannot be read: %w", errors.Unwrap(openErr))
	} else {
		f.Close()
	}
	if t.Driver, t.SuppliedKernel = d, true; !d.KVM && err == nil {
		t.Notes = append(t.Notes, "The guest ran under software emulation, which QEMU does not support as a security boundary.")
	}
	return err
}
