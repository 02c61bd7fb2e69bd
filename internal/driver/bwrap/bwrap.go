// Package bwrap launches the probe under bubblewrap, which has no defaults of
// its own.
package bwrap

import (
	"slices"
	"strings"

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

// operands gives the number of words that follow each option that takes any,
// from bwrap(1).
var operands = map[int]string{
	1: `--add-seccomp-fd --args --argv0 --block-fd --cap-add --cap-drop --chdir --dev --dir --exec-label --file-label --gid --hostname
		--info-fd --json-status-fd --lock-file --mqueue --overlay-src --perms --pidns --proc --remount-ro --ro-overlay --seccomp --size
		--sync-fd --tmp-overlay --tmpfs --uid --unsetenv --userns --userns-block-fd --userns2`,
	2: `--bind --bind-data --bind-fd --bind-try --chmod --dev-bind --dev-bind-try --file --ro-bind --ro-bind-data --ro-bind-fd
		--ro-bind-try --setenv --symlink`,
	3: `--overlay`,
}

// option is one option with its operands.
type option []string

// split divides the arguments of a bwrap line into its options and the rest.
func split(argv []string) (options []option, rest []string) {
	for rest = argv[1:]; len(rest) > 0 && strings.HasPrefix(rest[0], "--") && rest[0] != "--"; {
		words := 1
		for n, names := range operands {
			if slices.Contains(strings.Fields(names), rest[0]) {
				words = min(1+n, len(rest))
			}
		}
		options, rest = append(options, rest[:words]), rest[words:]
	}
	return options, rest
}

// EndOfOptions returns the index in a bwrap line at which its options end.
func EndOfOptions(argv []string) int {
	_, rest := split(argv)
	return len(argv) - len(rest)
}
