package cloudhypervisor

import (
	"bytes"
	"strings"
	"testing"
)

// A serial line delivers its text in pieces of any size.
func TestPanicWatch(t *testing.T) {
	const panicked = "[    1.234567] Kernel panic - not syncing: No working init found.\r\n"
	quoted := "@sandgauge NONCE0123456 000007 0badc0de " + `{"op":"read","data":"Kernel panic - not syncing"}` + "\r\n"
	for text, want := range map[string]bool{"booting\r\n" + panicked: true, strings.TrimSpace(panicked): false, quoted: false} {
		for size := 1; size <= len(text); size++ {
			var out bytes.Buffer
			w := &panicWatch{Writer: &out}
			var err error
			for i := 0; i < len(text) && err == nil; i += size {
				_, err = w.Write([]byte(text[i:min(i+size, len(text))]))
			}
			if (err != nil) != want || out.String() != text {
				t.Fatalf("%q in pieces of %d: error %v, and %q passed on", text, size, err, &out)
			}
		}
	}
}
