package mountinfo

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const table = `36 35 98:0 /a\040b /mnt\134x rw,noatime master:1 shared:2 - ext3 /dev/root rw,errors=continue
37 35 0:5 / /empty rw - tmpfs  rw
38 35 0:6 / /no-separator rw tmpfs none rw
cut
`

func TestParse(t *testing.T) {
	want := []Mount{
		{Device: "98:0", Root: "/a b", Point: `/mnt\x`, Type: "ext3", Source: "/dev/root", SuperOptions: "rw,errors=continue"},
		{Device: "0:5", Root: "/", Point: "/empty", Type: "tmpfs", SuperOptions: "rw"},
	}
	if diff := cmp.Diff(want, Parse([]byte(table))); diff != "" {
		t.Error(diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(table))
	f.Fuzz(func(t *testing.T, data []byte) {
		if mounts := Parse(data); len(mounts) > len(data)/9 {
			t.Errorf("%d mounts from %d bytes", len(mounts), len(data))
		}
	})
}
