//go:build lab

package suite

import (
	"os"
	"testing"
)

// programs is where the folder given with -programs is mounted.
const programs = "/opt/programs"

// needPrograms returns one folder of it, and skips the test if that is not there.
func needPrograms(t *testing.T, name string) string {
	t.Helper()
	if _, err := os.Stat(programs + "/" + name); err != nil {
		t.Skipf("it needs -programs, with a folder called %s; see docs/lab.md", name)
	}
	return programs + "/" + name
}
