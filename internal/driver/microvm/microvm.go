// Package microvm holds what the drivers of Firecracker and Cloud Hypervisor
// have in common. Both VMMs refuse a flag that is given twice, serve an API on
// a socket, and learnt to boot a bzImage late.
package microvm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// MemoryMiB is the size of a guest.
const MemoryMiB = 256

// Flags are an operator's additions to a command.
type Flags []string

// Value returns what follows a flag, and whether it is there.
func (f Flags) Value(name string) (string, bool) {
	for i, word := range f {
		switch flag, value, joined := strings.Cut(word, "="); {
		case flag != name:
		case joined || i+1 == len(f):
			return value, true
		default:
			return f[i+1], true
		}
	}
	return "", false
}

// Has reports whether a flag is there.
func (f Flags) Has(name string) bool {
	_, ok := f.Value(name)
	return ok
}

// Default returns the flag with its value, or nothing if the operator set it.
func (f Flags) Default(name, value string) []string {
	if f.Has(name) {
		return nil
	}
	return []string{name, value}
}

// Refuse returns an error if any of the named flags is there.
func (f Flags) Refuse(names ...string) error {
	if i := slices.IndexFunc(names, f.Has); i >= 0 {
		return fmt.Errorf("leave %s out of its settings: sandgauge must choose the guest, its console and its files", names[i])
	}
	return nil
}

// APISocket returns a path for the VMM's API in a private folder. We never call
// it. It is served because production serves it, on a thread whose filter is
// part of the VMM's ceiling.
func APISocket(job *driver.Job) (string, error) {
	const maxPath = 107 // unix(7)
	path := filepath.Join(job.Dir.Path, "api", "s")
	if len(path) > maxPath {
		return "", errors.New("the temporary folder's path is too long for a socket; set TMPDIR to a shorter one")
	}
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	LetWrite(filepath.Dir(path), 0o770)
	return path, nil
}

// LetWrite opens one of root's files to the group nobody, as which a trial of
// the user-ns layer runs the VMM. For a plain user it does nothing.
func LetWrite(path string, perm os.FileMode) {
	const nobody = 65534
	if os.Geteuid() == 0 && os.Chown(path, -1, nobody) == nil {
		_ = os.Chmod(path, perm) // if it matters, the VMM says so
	}
}

// Bootable returns the path of the kernel in a form that the VMM boots. A bzImage
// is unpacked if the VMM is older than since, its major and minor version. One
// that does not tell may try.
func Bootable(ctx context.Context, job *driver.Job, vmm string, k initramfs.Kernel, since [2]int) (string, error) {
	if k.Format != initramfs.BzImage || job.DryRun != nil {
		return k.Path, nil
	}
	banner, _ := process.Step(ctx, []string{vmm, "--version"}, nil)
	m := regexp.MustCompile(`^\S+ v?(\d{1,4})\.(\d{1,4})`).FindStringSubmatch(banner)
	if m == nil {
		return k.Path, nil
	}
	major, _ := strconv.Atoi(m[1])
	minor, _ := strconv.Atoi(m[2])
	if slices.Compare([]int{major, minor}, since[:]) >= 0 {
		return k.Path, nil
	}
	vmlinux, err := k.Unpack()
	if err != nil {
		return "", fmt.Errorf("version %d.%d boots no bzImage, and the guest's kernel cannot be unpacked: %w; give an ELF vmlinux with --kernel", major, minor, err)
	}
	return job.Dir.Write("vmlinux", bytes.NewReader(vmlinux), 0o644)
}
