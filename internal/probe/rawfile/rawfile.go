// Package rawfile reads files in as few system calls as it can, for the probe
// and for the host. A call is dear under a sentry, and a launch reads a file of
// every process on the host, twice.
package rawfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Read returns up to limit bytes of a file.
func Read(path string, limit int) ([]byte, error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open(path, flags, 0)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(path, flags, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var data []byte
	var page [4096]byte // most files hold a few bytes, and fresh memory costs a page fault
	for len(data) < limit {
		switch n, err := unix.Read(fd, page[:min(len(page), limit-len(data))]); {
		case n > 0:
			data = append(data, page[:n]...)
		case n == 0:
			return data, nil
		case !errors.Is(err, unix.EINTR):
			return data, &fs.PathError{Op: "read", Path: path, Err: err}
		}
	}
	return data, nil
}

// ErrTooMany comes with the first entries of a folder that has more.
var ErrTooMany = errors.New("a folder has too many entries")

// List returns a folder's entries, by name.
func List(dir string) ([]fs.DirEntry, error) {
	const maxEntries = 20000
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), dir) // os.Open, or O_NONBLOCK, would have it tried with epoll
	defer f.Close()
	entries, err := f.ReadDir(maxEntries)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	switch {
	case len(entries) == maxEntries:
		return entries, ErrTooMany
	case errors.Is(err, io.EOF):
		return nil, nil
	}
	return entries, err
}

// ErrnoName names the errno behind an error, such as "EPERM".
func ErrnoName(err error) string {
	if err == nil {
		return ""
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		return "EIO"
	}
	if errno == unix.EOPNOTSUPP {
		return "EOPNOTSUPP" // x/sys prefers its alias, ENOTSUP
	}
	if name := unix.ErrnoName(errno); name != "" {
		return name
	}
	return "errno " + strconv.Itoa(int(errno))
}
