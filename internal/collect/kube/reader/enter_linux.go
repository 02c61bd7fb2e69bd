package reader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Enter runs this program again with argv, in the namespaces of the node's
// first process, so that it reads what sandgauge would if it ran on the node.
// It returns only if that fails.
func Enter(argv ...string) error {
	// The node's file system does not hold our program.
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	// setns(2) moves one thread, which must not share its root with others.
	// execve(2) then makes that thread the whole process.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("the reader must be privileged: %w", err)
	}
	for _, kind := range []string{"cgroup", "ipc", "net", "uts", "mnt"} { // the last changes what /proc is
		ns, err := os.Open("/proc/1/ns/" + kind)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = errors.Join(unix.Setns(int(ns.Fd()), 0), ns.Close())
		}
		if err != nil {
			return fmt.Errorf("the reader cannot enter the node's %s namespace: %w", kind, err)
		}
	}
	return unix.Exec(fmt.Sprint("/proc/self/fd/", self.Fd()), argv, []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"})
}
