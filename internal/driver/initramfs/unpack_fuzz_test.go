package initramfs

import (
	"encoding/binary"
	"slices"
	"testing"
)

func FuzzUnpack(f *testing.F) {
	for _, magic := range []string{"\x1f\x8b\x08", "\x28\xb5\x2f\xfd", "\xfd7zXZ\x00", "\x02\x21\x4c\x18"} {
		f.Add([]byte(magic+"payload"), uint16(64))
	}
	f.Fuzz(func(t *testing.T, payload []byte, size uint16) {
		header := make([]byte, 1024)
		header[0x1f1] = 1
		binary.LittleEndian.PutUint32(header[0x24c:], uint32(len(payload)+4))
		if kernel, err := unpack(binary.LittleEndian.AppendUint32(slices.Concat(header, payload), uint32(size))); err == nil && len(kernel) != int(size) {
			t.Errorf("%d bytes, want %d", len(kernel), size)
		}
	})
}
