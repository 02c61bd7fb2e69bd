// Package qemu boots a real Linux guest under QEMU, with the probe as its init
// and its serial line as the probe's streams.
package qemu

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/driver/process"
	"github.com/sandgauge/sandgauge/internal/host"
)

// Driver launches through the emulator at Path.
type Driver struct {
	Path, Kernel string
	// Arch is the guest's, as Go names it. It is the host's if empty.
	Arch string
	// Flags follow ours, and so override them.
	Flags []string
	// KVM allows hardware virtualization. QEMU falls back by itself to
	// software emulation if that does not initialise.
	KVM bool
}

// Program is the name of the emulator for this machine's architecture.
func Program() string {
	if runtime.GOARCH == "arm64" {
		return "qemu-system-aarch64"
	}
	return "qemu-system-x86_64"
}

// CanUseKVM reports whether this user can and may open /dev/kvm.
func CanUseKVM() bool {
	if host.KVMForbidden() {
		return false
	}
	f, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err == nil {
		f.Close()
	}
	return err == nil
}

// Line returns the command that boots the guest with the given initramfs.
func (d Driver) Line(initrd string) []string {
	// The generic processor keeps the host's brand out. Left alone, it would
	// offer the guest AMD's virtualization instructions under emulation.
	machine, cpu, console := "q35", "qemu64,svm=off", "ttyS0"
	if cmp.Or(d.Arch, runtime.GOARCH) == "arm64" {
		machine, cpu, console = "virt,gic-version=max", "cortex-a57", "ttyAMA0"
		if d.KVM {
			cpu = "max" // under KVM an Arm guest can only have the host's
		}
	}
	accel := []string{"-accel", "tcg"}
	if d.KVM {
		accel = slices.Concat([]string{"-accel", "kvm"}, accel)
	}
	return slices.Concat([]string{d.Path}, accel, []string{
		"-M", machine, "-cpu", cpu, "-m", "256",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
		"-kernel", d.Kernel, "-initrd", initrd,
		// Only a panic may print between the probe's lines.
		"-append", "console=" + console + " loglevel=1 panic=-1 no_timer_check",
	}, d.Flags)
}

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	initrd, err := initramfs.Write(job)
	if err != nil {
		return err
	}
	return process.Run(ctx, job, process.Command{Argv: d.Line(initrd), Disposable: true})
}
