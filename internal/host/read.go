package host

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

// readFile is os.ReadFile in four system calls instead of ten. A launch reads a
// file of every process on the host, twice.
func readFile(path string) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	for errors.Is(err, syscall.EINTR) {
		fd, err = syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(fd)
	for data := make([]byte, 0, 512); ; data = slices.Grow(data, max(1, len(data)/2)) {
		switch n, err := syscall.Read(fd, data[len(data):cap(data)]); {
		case n > 0:
			data = data[:len(data)+n]
		case n == 0:
			return data, nil
		case !errors.Is(err, syscall.EINTR):
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		}
	}
}
