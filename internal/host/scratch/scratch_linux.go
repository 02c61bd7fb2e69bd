package scratch

import (
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/host"
)

// roomNeeded covers the probe and a runtime's state.
const roomNeeded = 8 << 20

func usable(base string) error {
	var fs unix.Statfs_t
	switch err := unix.Statfs(base, &fs); {
	case err != nil:
		return err
	case fs.Flags&unix.ST_NOEXEC != 0:
		return errors.New("mounted noexec")
	case fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < roomNeeded:
		return unix.ENOSPC
	}
	return nil
}

// writeUnnamed returns a file in the first of the bases, open only for reading. It is nil
// if that cannot be had, as on a file system without O_TMPFILE.
func writeUnnamed(content io.Reader) *os.File {
	syscall.ForkLock.RLock() // as in Write
	defer syscall.ForkLock.RUnlock()
	out, err := os.OpenFile(os.TempDir(), os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		return nil
	}
	in, errOpen := os.Open(heldPath(out))
	_, err = io.Copy(out, content)
	if errors.Join(errOpen, err, out.Close()) != nil {
		in.Close()
		return nil
	}
	return in
}

func link(f *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, heldPath(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func heldPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// AdoptOrphans makes this process the parent of any descendant that detaches
// itself. The function that it returns ends and reaps every child, so the
// program must have started none that it wants to keep.
func AdoptOrphans() (endAll func()) {
	self := os.Getpid()
	// A program that exec'd us may have left children. They are not ours.
	inherited := map[int]uint64{}
	if hasChildren() {
		for _, t := range host.AllTasks().Family(func(t host.Task) bool { return t.Parent == self }) {
			inherited[t.PID] = t.Start
		}
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, Kill by session still holds
	return func() {
		if reap(); hasChildren() {
			Kill(func(t host.Task) bool { return t.Parent == self && inherited[t.PID] != t.Start })
			reap()
		}
	}
}

// reap takes the exit status of each child that has ended.
func reap() {
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); pid <= 0 {
			return
		}
	}
}

func hasChildren() bool {
	var info unix.Siginfo
	return !errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}
