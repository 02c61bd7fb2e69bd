package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteFollowsALinkAndNeverWidens(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(file, []byte("old"), 0o600), os.Symlink(file, link), Write(link, []byte("new"), 0o666)); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(file)
	st, _ := os.Stat(file)
	if entries, _ := os.ReadDir(dir); string(content) != "new" || st.Mode().Perm() != 0o600 || len(entries) != 2 {
		t.Errorf("%q, %v, %v", content, st.Mode(), entries)
	}
}

func TestReadRefusesWhatIsTooLarge(t *testing.T) {
	if _, err := ReadFrom(strings.NewReader(strings.Repeat("x", 1<<20)), "f", 1<<20); err != nil {
		t.Error(err)
	}
	if _, err := ReadFrom(strings.NewReader(strings.Repeat("x", 1<<20+1)), "f", 1<<20); err == nil || err.Error() != "f: larger than the limit of 1 MiB" {
		t.Error(err)
	}
}
