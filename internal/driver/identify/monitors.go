package identify

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/host"
)

// monitor is a process that stays with a container after its runtime has
// exited: a containerd shim, or conmon.
type monitor struct {
	// id is the container's, or, for a pod's shim, that of its first container.
	id string
	// named is the runtime as the monitor calls it, and runtime the file that
	// this leads to. Both are empty if they could not be learnt.
	named, runtime string
}

func monitorOf(t host.Task) (monitor, bool) {
	var m monitor
	switch name := programName(t.Exe()); {
	case name == "conmon":
		args := t.Args()
		m.id, m.named = flagValue(args, "-c", "--cid"), flagValue(args, "-r", "--runtime")
	case strings.HasPrefix(name, "containerd-shim"):
		m.id = flagValue(t.Args(), "-id")
		// The shim works in the bundle, where it notes the runtime that it was
		// given. With none, it looks for runc in its own PATH.
		if noted, ok := readState(t.Cwd() + "/runtime"); ok {
			m.named = LookPath(t, cmp.Or(strings.TrimSpace(string(noted)), "runc"))
		}
	default:
		return m, false
	}
	if filepath.IsAbs(m.named) {
		// /usr/bin/runc may well be a link to crun.
		resolved, _ := filepath.EvalSymlinks(m.named)
		m.runtime = cmp.Or(resolved, m.named)
	}
	return m, true
}

// readState reads a runtime's small file. Anyone can leave a FIFO in its place.
func readState(path string) ([]byte, bool) {
	const maxState = 4 << 20
	if st, err := os.Lstat(path); err != nil || !st.Mode().IsRegular() {
		return nil, false
	}
	data, err := userfile.Read(path, maxState)
	return data, err == nil
}

// LookPath finds a program as the process would, or returns "".
func LookPath(t host.Task, name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, variable := range t.Environ() {
		if dirs, ok := strings.CutPrefix(variable, "PATH="); ok {
			for _, dir := range filepath.SplitList(dirs) {
				if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
					return path
				}
			}
		}
	}
	return ""
}

// flagValue returns the value of the first flag that has one of the names.
func flagValue(args []string, names ...string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return ""
}

// kataShim returns the first of the processes that is Kata's shim.
func kataShim(line host.Tasks) (host.Task, bool) {
	i := slices.IndexFunc(line, func(t host.Task) bool { return programName(t.Exe()) == engine.Named(engine.Kata).Shim })
	if i < 0 {
		return host.Task{}, false
	}
	return line[i], true
}
