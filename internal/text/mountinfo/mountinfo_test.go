package mountinfo

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const table = `36 35 98:0 /a\040b /mnt\134x rw,noatime master:1 shared:2 - ext3 /dev/root rw,errors=continue
37 35 0:5 / /empty ro - tmpfs  rw
38 35 0:6 / /no-separator rw tmpfs none rw
cut
`

func TestParse(t *testing.T) {
	want := []Mount{
		{ID: "36", Parent: "35", Device: "98:0", Root: "/a b", Point: `/mnt\x`, Type: "ext3", Source: "/dev/root", SuperOptions: "rw,errors=continue"},
		{ID: "37", Parent: "35", ReadOnly: true, Device: "0:5", Root: "/", Point: "/empty", Type: "tmpfs", SuperOptions: "rw"},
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

func TestHolding(t *testing.T) {
	tree := NewTree(Parse([]byte(`5 2 0:5 / /home/a/key rw - tmpfs covered rw
6 2 0:6 / /home rw - tmpfs mask rw
7 6 0:7 / /home rw - tmpfs top rw
8 7 0:8 / /home/a/project rw - tmpfs project rw
2 1 8:1 / / rw - ext4 root rw
`)))
	for name, want := range map[string]string{"/": "root", "/homes": "root", "/home/a/key": "top", "/home/a/project": "project", "/home/a/project/x": "project"} {
		if m, _ := tree.Holding(name); m.Source != want {
			t.Errorf("%s is on %q, want %q", name, m.Source, want)
		}
	}
}
