package userfile

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// What a process leaves when it is killed is what the folder holds at that moment.
func TestAFileHasNoNameUntilItIsWhole(t *testing.T) {
	dir := t.TempDir()
	err := Stream(filepath.Join(dir, "db.json"), 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, "half")
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("a kill would leave %s", entries[0].Name())
		}
		return err
	})
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Error(err, entries)
	}
}
