package initramfs

import (
	"bytes"
	"encoding/binary"
	"os/exec"
	"strings"
	"testing"
)

// bzImage packs a kernel with a command line of the kernel's scripts/Makefile.lib.
func bzImage(t *testing.T, kernel, command string) []byte {
	t.Helper()
	argv := strings.Fields(command)
	if _, err := exec.LookPath(argv[0]); err != nil {
		t.Skip(err)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(kernel)
	payload, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	if argv[0] != "gzip" { // which ends in the size anyway
		payload = binary.LittleEndian.AppendUint32(payload, uint32(len(kernel)))
	}
	const stub = 100
	image := make([]byte, 3*512+stub)
	copy(image, headers[BzImage])
	image[0x1f1] = 2
	binary.LittleEndian.PutUint32(image[0x248:], stub)
	binary.LittleEndian.PutUint32(image[0x24c:], uint32(len(payload)))
	return append(append(image, payload...), "the decompressor"...)
}

func TestUnpack(t *testing.T) {
	// xz's filter for x86 rewrites the targets of calls.
	kernel := headers[ELF] + strings.Repeat("\xe8\x10\x00\x00\x00 a call", 5000)
	for name, command := range map[string]string{
		"gzip": "gzip -n -9", "zstd": "zstd -22 --ultra", "xz": "xz --check=crc32 --x86 --lzma2=dict=32MiB", "lz4": "lz4 -l -9 - -",
	} {
		t.Run(name, func(t *testing.T) {
			image := bzImage(t, kernel, command)
			if got, err := unpack(image); err != nil || string(got) != kernel {
				t.Errorf("got %d bytes of %d: %v", len(got), len(kernel), err)
			}
		})
	}
}

func TestUnpackNamesTheCause(t *testing.T) {
	whole := bzImage(t, headers[ELF]+strings.Repeat("kernel", 999), "gzip")
	for cause, image := range map[string][]byte{
		"it is cut short": whole[:len(whole)-20],
		"cut short":       whole[:0x210],
		"damaged":         bzImage(t, "no kernel", "gzip"),
		"its compression": bytes.Replace(whole, []byte("\x1f\x8b"), []byte("BZ"), 1),
	} {
		if _, err := unpack(image); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}
