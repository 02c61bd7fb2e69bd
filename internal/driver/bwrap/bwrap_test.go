package bwrap

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestEndOfOptions(t *testing.T) {
	for line, want := range map[string]int{
		"bwrap": 1, "bwrap /p --flag": 1, "bwrap --unshare-all -- --odd": 2, "bwrap --setenv A --b --dev /dev /p": 6, "bwrap --bind a": 3,
	} {
		if got := EndOfOptions(strings.Fields(line)); got != want {
			t.Errorf("%s: %d, want %d", line, got, want)
		}
	}
}

func TestOperandsAgreeWithTheRealHelp(t *testing.T) {
	if testing.Short() {
		t.Skip("runs bwrap")
	}
	help, err := exec.Command("bwrap", "--help").Output()
	if err != nil {
		t.Skip("bwrap is not installed")
	}
	options := regexp.MustCompile(`(?m)^ +(--[a-z0-9-]+)((?: [A-Z0-9_]{2,}\b)*)`).FindAllStringSubmatch(string(help), -1)
	if len(options) < 30 {
		t.Fatalf("only %d options in:\n%s", len(options), help)
	}
	for _, m := range options {
		if got, want := EndOfOptions([]string{"bwrap", m[1], "a", "b", "c", "d"}), 2+len(strings.Fields(m[2])); got != want {
			t.Errorf("%s%s ends at %d, want %d", m[1], m[2], got, want)
		}
	}
}
