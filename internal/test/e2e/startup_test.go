package e2e

import (
	"strings"
	"testing"
)

// A new import can move a package in Go's order, and this one would then be of no use.
func TestStartupComesBeforeTheCostlyLibrary(t *testing.T) {
	s := newShell(t)
	s.env = append(s.env, "GODEBUG=inittrace=1")
	before, _, found := strings.Cut(s.run("version").stderr, "init github.com/santhosh-tekuri/jsonschema/v6 ")
	if !found || !strings.Contains(before, "/internal/cli/startup ") {
		t.Error(before)
	}
}
