package userfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// createUnnamed returns a file that has no name until link gives it the one asked
// for, so that a process which is killed while it writes leaves nothing behind.
// Not every file system has such files: open(2), O_TMPFILE.
func createUnnamed(name string, perm fs.FileMode) (f *os.File, link func() error) {
	f, err := os.OpenFile(filepath.Dir(name), os.O_WRONLY|unix.O_TMPFILE, perm)
	if err != nil {
		return nil, nil
	}
	held := "/proc/self/fd/" + strconv.Itoa(int(f.Fd()))
	if _, err := os.Stat(held); err != nil {
		f.Close()
		return nil, nil
	}
	return f, func() error { return unix.Linkat(unix.AT_FDCWD, held, unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW) }
}
