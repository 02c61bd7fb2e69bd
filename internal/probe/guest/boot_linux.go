package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// hostname is the name of the sandboxes that sandgauge makes itself.
const hostname = "sandgauge-guest"

func boot(how wire.Boot) error {
	if how == "" {
		return nil
	}
	if os.Getpid() != 1 {
		return errors.New("this probe sets up a sandbox, and must be its first process")
	}
	if how == wire.BootVM {
		// Under emulation every call is slow enough for Go's monitor thread to step
		// in, which cost a quarter of the probe's time. It now waits until we do.
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
		return cmp.Or(mount("proc", "/proc", "proc", 0), mount("sysfs", "/sys", "sysfs", 0), mount("dev", "/dev", "devtmpfs", 0))
	}
	return enterEmptyRoot()
}

func shutDown(how wire.Boot) {
	if how == wire.BootVM {
		_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // tcdrain(3)
		_ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF)
	}
}

func mount(source, target, fstype string, flags uintptr) error {
	if fstype != "" {
		_ = os.Mkdir(target, 0o755) // if it matters, the mount says so
	}
	if err := unix.Mount(source, target, fstype, flags, ""); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}

// enterEmptyRoot leaves the host's files behind. The new root is built over
// /proc, the one directory that is sure to exist.
func enterEmptyRoot() error {
	const root, plain = "/proc", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	if err := mount("tmpfs", root, "tmpfs", unix.MS_NOSUID); err != nil {
		return err
	}
	// Inside a container that masks parts of its own /proc or /sys, the kernel
	// refuses new ones. The sandbox then does without, and the report shows it.
	_ = mount("proc", root+"/proc", "proc", plain)
	_ = mount("sysfs", root+"/sys", "sysfs", plain|unix.MS_RDONLY)
	if err := os.Mkdir(root+"/dev", 0o755); err != nil {
		return err
	}
	for _, name := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"} {
		if err := cmp.Or(os.WriteFile(root+name, nil, 0o600), mount(name, root+name, "", unix.MS_BIND)); err != nil {
			return err
		}
	}
	// pivot_root(".", ".") stacks the old root on the new: pivot_root(2).
	if err := os.Chdir(root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	return cmp.Or(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"), unix.Sethostname([]byte(hostname)))
}
