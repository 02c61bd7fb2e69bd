package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/cloudhypervisor"
	"github.com/sandgauge/sandgauge/internal/driver/firecracker"
	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/files/config"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// This file sets up the VMMs that cannot run without KVM.

func setUpFirecracker(t *audit.Target, spec config.Target, _ Request) (err error) {
	t.Notes = append(t.Notes, "This driver has been tested with the real Firecracker 1.14.1 and 1.16.1, and the jailer of 1.16.1, on x86-64.")
	d := firecracker.Driver{Path: t.Engine.Path, Flags: spec.Flags, Jailer: slices.Clone(spec.Jailer)}
	if d.Kernel, err = setUpMicroVM(t, spec, d.Check()); err != nil {
		return err
	}
	if t.Driver = d; d.Jailer == nil {
		t.Notes = append(t.Notes, "Firecracker ran without its jailer, which its makers recommend for production.")
		return nil
	}
	t.Settings, t.Public = report.SettingsOperator, slices.Concat(publicWords(d.Jailer), t.Public)
	if d.Jailer[0] = host.FindProgram(d.Jailer[0]); d.Jailer[0] == "" {
		return notFound(spec.Jailer[0])
	}
	if os.Geteuid() != 0 {
		return errors.New("the jailer needs root")
	}
	return nil
}

func setUpCloudHypervisor(t *audit.Target, spec config.Target, _ Request) (err error) {
	t.Notes = append(t.Notes, "This driver has been tested with the real Cloud Hypervisor 44.0 and 53.0, on x86-64.")
	d := cloudhypervisor.Driver{Path: t.Engine.Path, Flags: spec.Flags}
	d.Kernel, err = setUpMicroVM(t, spec, d.Check())
	t.Driver = d
	return err
}

// setUpMicroVM returns the guest's kernel, or the first thing that stands in
// the way. The operator can fix their settings on any machine, so those lead.
func setUpMicroVM(t *audit.Target, spec config.Target, badSettings error) (initramfs.Kernel, error) {
	t.SuppliedKernel = true
	if badSettings != nil {
		return initramfs.Kernel{}, badSettings
	}
	if err := kvmAccess(); err != nil {
		return initramfs.Kernel{}, err
	}
	return initramfs.MicroVMKernel(spec.Kernel, runtime.GOARCH)
}

// kvmAccess does not open the device, which could load a module.
func kvmAccess() error {
	if host.KVMForbidden() {
		return errors.New("it needs /dev/kvm, which SANDGAUGE_NO_KVM forbids")
	}
	switch err := unix.Access("/dev/kvm", unix.R_OK|unix.W_OK); {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("it needs /dev/kvm, which this machine lacks; qemu runs without")
	case err != nil:
		return fmt.Errorf("it needs /dev/kvm: %w; join the group that owns it, or run as root", err)
	}
	return nil
}
