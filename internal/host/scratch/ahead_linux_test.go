package scratch

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAFileThatIsWrittenAhead(t *testing.T) {
	const program = "#!/bin/sh\necho ran"
	for name, c := range map[string]struct {
		ahead string
		// opens counts the reads of the source, for two files.
		opens int
	}{
		"beside the folder":      {"", 2},
		"on another file system": {"/dev/shm", 2},
		"where nothing can be":   {"/nonexistent", 3},
	} {
		t.Run(name, func(t *testing.T) {
			base, opens := t.TempDir(), 0
			t.Setenv("TMPDIR", base)
			d, err := New()
			if err != nil {
				t.Fatal(err)
			}
			if c.ahead != "" {
				t.Setenv("TMPDIR", c.ahead)
			}
			source := WriteAhead(func() (io.Reader, int64, error) {
				opens++
				return strings.NewReader(program), int64(len(program)), nil
			})
			for _, name := range []string{"rootfs/first", "second"} {
				content, size, _ := source()
				path, err := d.Write(name, content, 0o755)
				if out, errRun := exec.Command(path).Output(); err != nil || string(out) != "ran\n" || size != int64(len(program)) {
					t.Errorf("%s: %v, %v, %q, %d bytes", name, err, errRun, out, size)
				}
			}
			err = d.Close()
			if left, _ := os.ReadDir(base); err != nil || len(left) > 0 || opens != c.opens {
				t.Errorf("%v; left %v; %d opens", err, left, opens)
			}
		})
	}
}
