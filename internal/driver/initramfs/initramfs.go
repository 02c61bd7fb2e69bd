// Package initramfs gives a virtual machine its boot files: a kernel from the
// host, and an initial file system whose init is the probe.
package initramfs

import (
	"errors"
	"io"

	"github.com/cavaliergopher/cpio"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/wire"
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
