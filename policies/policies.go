// Package policies holds the starter policies.
package policies

import (
	"embed"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the starters, the one that asks least first.
var Names = []string{"minimal", "agent", "running", "container", "untrusted"}

// Text returns a starter's file, and whether there is one of that name.
func Text(name string) ([]byte, bool) {
	data, err := files.ReadFile(name + ".yaml")
	return data, err == nil
}

// Summary returns the first line of a starter's opening comment.
func Summary(name string) string {
	data, _ := Text(name)
	first, _, _ := strings.Cut(string(data), "\n")
	return strings.TrimPrefix(first, "# ")
}
