package initramfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Format is how a kernel image is packed. It reads as a noun in a message.
type Format string

// The formats that a VMM may boot, and all others.
const (
	ELF        Format = "an ELF vmlinux"
	BzImage    Format = "a bzImage"
	ARM64Image Format = "an uncompressed arm64 Image"
	Other      Format = "compressed, or no kernel"
)

// headerSize covers the x86 setup header's signature.
const headerSize = 0x206

// formatOf goes by the signatures of the kernel's Documentation/arch/x86/boot.rst
// and Documentation/arch/arm64/booting.rst.
func formatOf(header []byte) Format {
	has := func(offset int, magic string) bool {
		return len(header) >= offset && strings.HasPrefix(string(header[offset:]), magic)
	}
	switch {
	case has(0, "\x7fELF"):
		return ELF
	case has(0x202, "HdrS"):
		return BzImage
	case has(0x38, "ARM\x64"):
		return ARM64Image
	}
	return Other
}

// Kernel is an image that this user can read.
type Kernel struct {
	Path   string
	Format Format
}

// ReadKernel examines the image at path.
func ReadKernel(path string) (Kernel, error) {
	if st, err := os.Stat(path); err == nil && !st.Mode().IsRegular() {
		return Kernel{}, errors.New("the guest's kernel is not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return Kernel{}, fmt.Errorf("the guest's kernel cannot be read: %w", errors.Unwrap(err))
	}
	defer f.Close()
	header, err := io.ReadAll(io.LimitReader(f, headerSize))
	return Kernel{Path: path, Format: formatOf(header)}, err
}

// FindKernel returns the newest kernel in /boot that we may read.
func FindKernel() (string, error) {
	kernels, err := readable("/boot", "vmlinuz-*", "Image*")
	if err != nil {
		return "", err
	}
	return kernels[0].Path, nil
}

// MicroVMKernel returns the kernel at path, or if that is empty the best in
// /boot, for a VMM that has no firmware and so unpacks nothing on arm64.
func MicroVMKernel(path, arch string) (Kernel, error) { return microVMKernel("/boot", path, arch) }

func microVMKernel(dir, path, arch string) (Kernel, error) {
	formats, advice := []Format{ELF, BzImage}, "give an uncompressed ELF vmlinux or a bzImage with --kernel"
	if arch == "arm64" {
		formats, advice = []Format{ARM64Image}, "give an uncompressed arm64 Image with --kernel; zcat makes one from a gzipped vmlinuz"
	}
	kernels, what := make([]Kernel, 1), "the guest's kernel"
	var err error
	if path != "" {
		kernels[0], err = ReadKernel(path)
	} else {
		what = "the newest kernel in " + dir
		kernels, err = readable(dir, "vmlinux*", "vmlinuz-*", "Image*")
	}
	if err != nil {
		return Kernel{}, err
	}
	for _, format := range formats {
		if i := slices.IndexFunc(kernels, func(k Kernel) bool { return k.Format == format }); i >= 0 {
			return kernels[i], nil
		}
	}
	return Kernel{}, fmt.Errorf("%s is %s, which it cannot boot on %s; %s", what, kernels[0].Format, arch, advice)
}

// readable returns the kernels of a folder that we may read, newest first.
func readable(dir string, patterns ...string) ([]Kernel, error) {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are valid
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("there is no kernel in %s for its guest; give one with --kernel", dir)
	}
	age := func(path string) int64 {
		if st, err := os.Stat(path); err == nil {
			return -st.ModTime().Unix()
		}
		return 0
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(age(a), age(b)) })
	var kernels []Kernel
	for _, path := range paths {
		if k, err := ReadKernel(path); err == nil {
			kernels = append(kernels, k)
		}
	}
	if len(kernels) == 0 {
		return nil, fmt.Errorf("only root may read the kernels in %s; give a readable one with --kernel", dir)
	}
	return kernels, nil
}
