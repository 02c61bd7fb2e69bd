package initramfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"
)

// Unpack returns the ELF kernel that a bzImage holds.
func (k Kernel) Unpack() ([]byte, error) {
	image, err := os.ReadFile(k.Path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return unpack(image)
}

// unpack follows the setup header of the kernel's Documentation/arch/x86/boot.rst.
func unpack(image []byte) ([]byte, error) {
	const (
		setupSectors, payloadOffset, payloadLength = 0x1f1, 0x248, 0x24c
		sector, maxKernel                          = 512, 1 << 30
	)
	number := func(at int) int { return int(binary.LittleEndian.Uint32(image[at:])) }
	if len(image) < 2*sector {
		return nil, errors.New("it is cut short")
	}
	start := (int(image[setupSectors])+1)*sector + number(payloadOffset)
	end := start + number(payloadLength)
	if end > len(image) || end < start+4 {
		return nil, errors.New("it is cut short")
	}
	// Whatever the compression, the last four bytes give the unpacked size.
	size := number(end - 4)
	if size > maxKernel {
		return nil, errors.New("it is damaged")
	}
	r, err := decompress(image[start:end])
	if err != nil {
		return nil, err
	}
	vmlinux := make([]byte, size)
	if _, err := io.ReadFull(r, vmlinux); err != nil || formatOf(vmlinux) != ELF {
		return nil, errors.New("it is damaged")
	}
	return vmlinux, nil
}

// decompress knows the compressions that distributions choose.
func decompress(payload []byte) (io.Reader, error) {
	r := bytes.NewReader(payload)
	switch string(payload[:2]) {
	case "\x1f\x8b":
		return gzip.NewReader(r)
	case "\x28\xb5":
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) // which leaves nothing to close
	case "\xfd7":
		return xz.NewReader(r, 0)
	case "\x02\x21":
		return lz4.NewReader(r), nil
	}
	return nil, errors.New("its compression is not gzip, zstd, xz or lz4")
}
