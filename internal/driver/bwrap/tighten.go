package bwrap

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Driver launches through a line that starts with bwrap.
type Driver struct{ command.Driver }

// Method implements tighten.Driver. It asks with bubblewrap's flags where there
// is one, unless the line starts another engine in turn.
func (d Driver) Method(seen report.Engine) tighten.Method {
	if seen.Name != engine.Bubblewrap {
		return tighten.Method{}
	}
	return tighten.Method{Takes: []string{tighten.CapDrop, tighten.Seccomp}, Apply: d.apply}
}

func (d Driver) apply(r *tighten.Request, layers []string) (driver.Driver, error) {
	var flags, redirect []string
	for _, layer := range layers {
		switch layer {
		case tighten.CapDrop:
			flags = append(flags, "--cap-drop", "ALL")
		case tighten.Seccomp:
			program, err := tighten.Compile(tighten.WorkloadFilter())
			if err != nil {
				return nil, err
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
			r.Paste("shell", "Save the filter (sandgauge seccomp hardened.bpf shows what it does):", tighten.HereDocument("base64 -d > hardened.bpf", strings.Join(lines, "\n")))
		}
	}
	d.Argv = slices.Insert(slices.Clone(d.Argv), EndOfOptions(d.Argv), flags...)
	r.Paste("flags", "Add after the other options of bwrap:", strings.Join(append(flags, redirect...), " "))
	return d, nil
}
