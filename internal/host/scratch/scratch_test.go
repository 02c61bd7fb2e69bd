package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSweepTakesOnlyWhatADeadRunLeft(t *testing.T) {
	base := t.TempDir()
	t.Setenv("TMPDIR", base)
	open := func() *Dir {
		d, err := New()
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	live, dead := open(), open()
	defer live.Close()
	undone, alike, link := filepath.Join(base, "undone"), filepath.Join(base, "sandgauge-notes"), filepath.Join(base, prefix+"aaaaaaaaaaaaaaaa")
	if err := errors.Join(dead.Undo("touch", undone), dead.lock.Close(), os.Mkdir(alike, 0o700), os.Symlink(alike, link)); err != nil {
		t.Fatal(err)
	}

	Sweep()
	for path, want := range map[string]bool{live.Path: true, dead.Path: false, undone: true, alike: true, link: true} {
		if _, err := os.Lstat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}
