package harden

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/bwrap"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// bwrapRoute asks with bubblewrap's flags where it has one, and leaves the rest
// to the unit that starts it.
type bwrapRoute struct{ command.Driver }

func (bwrapRoute) obstacle(layer string) (report.Result, string) { return unitRoute{}.obstacle(layer) }

func (r bwrapRoute) add(t *trial, layers []string) error {
	d := r.Driver
	var flags, redirect, rest []string
	for _, layer := range layers {
		switch layer {
		case capDropLayer:
			flags = append(flags, "--cap-drop", "ALL")
		case seccompLayer:
			program, err := compile(workloadFilter())
			if err != nil {
				return err
			}
			var fd int
			d.Descriptors, fd = d.Descriptors.With(program)
			// The two flags cannot be mixed, and the last --seccomp wins.
			flag := "--seccomp"
			if slices.Contains(d.Argv, "--add-seccomp-fd") {
				flag = "--add-seccomp-fd"
			}
			flags, redirect = append(flags, flag, strconv.Itoa(fd)), []string{fmt.Sprintf("%d< hardened.bpf", fd)}
			var lines []string
			for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString(program)), 76) {
				lines = append(lines, string(line))
			}
			t.paste("shell", "Save the filter (sandgauge seccomp hardened.bpf shows what it does):", hereDocument("base64 -d > hardened.bpf", strings.Join(lines, "\n")))
		default:
			rest = append(rest, layer)
		}
	}
	if len(flags) > 0 {
		d.Argv = slices.Insert(slices.Clone(d.Argv), bwrap.EndOfOptions(d.Argv), flags...)
		t.target.Driver = d
		t.paste("flags", "Add after the other options of bwrap:", strings.Join(append(flags, redirect...), " "))
	}
	if len(rest) == 0 {
		return nil
	}
	return unitRoute{}.add(t, rest)
}
