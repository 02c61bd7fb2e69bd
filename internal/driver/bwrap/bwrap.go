// Package bwrap launches the probe under bubblewrap, which has no defaults of
// its own.
package bwrap

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver/command"
)

// Line returns our launch line: every namespace, an empty root, and no
// capability even for root. The operator's flags come last, and so can mount
// over ours.
func Line(path string, flags []string) []string {
	return slices.Concat(
		[]string{
			path, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL",
			"--hostname", "sandgauge-guest", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev",
		},
		flags,
		[]string{"--ro-bind", command.Placeholder, "/probe", "/probe"},
	)
}
