package initramfs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var headers = map[Format]string{
	ELF:        "\x7fELF\x02\x01",
	BzImage:    "MZ" + strings.Repeat("\x00", 0x200) + "HdrS",
	ARM64Image: "MZ" + strings.Repeat("\x00", 0x36) + "ARM\x64",
	Other:      "\x1f\x8b\x08",
}

func TestMicroVMKernel(t *testing.T) {
	type file struct {
		name   string
		format Format
	}
	for _, c := range []struct {
		name, arch, given string
		// boot is oldest first.
		boot          []file
		want, wantErr string
	}{
		{name: "an ELF wins over a newer bzImage", arch: "amd64", boot: []file{{"vmlinux-1", ELF}, {"vmlinuz-2", BzImage}}, want: "vmlinux-1"},
		{name: "the newest", arch: "amd64", boot: []file{{"vmlinuz-2", BzImage}, {"vmlinuz-1", BzImage}}, want: "vmlinuz-1"},
		{name: "the one given", arch: "amd64", boot: []file{{"vmlinux-1", ELF}, {"mine", BzImage}}, given: "mine", want: "mine"},
		{name: "by content, not by name", arch: "arm64", boot: []file{{"vmlinuz-1", ARM64Image}, {"Image.gz", Other}}, want: "vmlinuz-1"},
		{name: "only a gzipped one", arch: "arm64", boot: []file{{"vmlinuz-1", Other}}, wantErr: "zcat"},
		{name: "another machine's", arch: "amd64", boot: []file{{"mine", ARM64Image}}, given: "mine", wantErr: "is an uncompressed arm64 Image, which it cannot boot"},
		{name: "none", arch: "amd64", wantErr: "there is no kernel"},
		{name: "missing", arch: "amd64", given: "mine", wantErr: "cannot be read"},
		{name: "a folder", arch: "amd64", given: ".", wantErr: "not a regular file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for i, f := range c.boot {
				path := filepath.Join(dir, f.name)
				if err := os.WriteFile(path, []byte(headers[f.format]), 0o644); err != nil {
					t.Fatal(err)
				}
				if err := os.Chtimes(path, time.Time{}, time.Unix(int64(1+i), 0)); err != nil {
					t.Fatal(err)
				}
			}
			if c.given != "" {
				c.given = filepath.Join(dir, c.given)
			}
			k, err := microVMKernel(dir, c.given, c.arch)
			if c.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), c.wantErr) {
					t.Errorf("got %v, %v; want an error with %q", k, err, c.wantErr)
				}
			} else if err != nil || filepath.Base(k.Path) != c.want {
				t.Errorf("got %v, %v; want %s", k, err, c.want)
			}
		})
	}
}

func FuzzFormat(f *testing.F) {
	for _, header := range headers {
		f.Add([]byte(header))
		f.Add([]byte(header[:len(header)-1]))
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		if whole, head := formatOf(image), formatOf(image[:min(len(image), headerSize)]); whole != head {
			t.Errorf("the file is %s, and its header %s", whole, head)
		}
	})
}
