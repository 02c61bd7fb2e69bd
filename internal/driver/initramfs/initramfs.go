// Package initramfs gives a virtual machine its boot files: a kernel from the
// host, and an initial file system whose init is the probe.
package initramfs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavaliergopher/cpio"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/wire"
)

// Write makes the archive in the job's folder, and returns its path. It is not
// compressed: an emulated guest unpacks slowly.
func Write(job *driver.Job) (string, error) {
	probe, size, err := job.Probe.Open(wire.BootVM)
	if err != nil {
		return "", err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		archive := cpio.NewWriter(w)
		err := archive.WriteHeader(&cpio.Header{Name: "init", Mode: cpio.TypeReg | 0o755, Size: size})
		if err == nil {
			_, err = io.Copy(archive, probe)
		}
		w.CloseWithError(errors.Join(err, archive.Close()))
	}()
	return job.Dir.Write("initramfs.cpio", r, 0o644)
}

// FindKernel returns the newest kernel in /boot that we may read.
func FindKernel() (string, error) {
	var paths []string
	for _, pattern := range []string{"/boot/vmlinuz-*", "/boot/Image*"} {
		matches, _ := filepath.Glob(pattern) // the patterns are valid
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		return "", errors.New("there is no kernel in /boot for its guest; give one with --kernel")
	}
	age := func(path string) int64 {
		if st, err := os.Stat(path); err == nil {
			return -st.ModTime().Unix()
		}
		return 0
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(age(a), age(b)) })
	for _, path := range paths {
		if f, err := os.Open(path); err == nil {
			f.Close()
			return path, nil
		}
	}
	return "", errors.New("only root may read the kernels in /boot; give a readable one with --kernel")
}
