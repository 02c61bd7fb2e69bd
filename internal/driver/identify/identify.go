// Package identify tells, from a sandbox's processes, which engine runs it and
// what part each process plays. The engine is the one observed, not the one
// that the launch line advertises.
package identify

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

const deleted = " (deleted)"

// programName drops what a package manager, or an operator who moves a file
// aside, adds to a program's name.
func programName(path string) string {
	// crun runs from a sealed copy of itself, "/memfd:crun_cloned:/proc/self/exe".
	if strings.HasPrefix(path, "/memfd:crun_cloned") {
		return "crun"
	}
	name, _, _ := strings.Cut(filepath.Base(strings.TrimSuffix(path, deleted)), ";")
	if ext := filepath.Ext(name); slices.Contains([]string{".old", ".bak", ".orig", ".dpkg-new", ".dpkg-tmp"}, ext) {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

func byProgram(path string) (engine.Engine, bool) {
	name := programName(path)
	k := engine.Find(func(k engine.Engine) bool {
		return slices.ContainsFunc(k.Programs, func(pattern string) bool {
			ok, _ := filepath.Match(pattern, name)
			return ok
		})
	})
	return k, k.Name != ""
}

// at returns the named engine, as the file at path.
func at(name, path string) driver.Engine {
	return driver.Engine{Name: name, Class: engine.Named(name).Class, Path: path}
}

// OfProgram returns the engine that a program's file is named after.
func OfProgram(path string) driver.Engine {
	k, _ := byProgram(path)
	return at(k.Name, path)
}

// Around returns the sandbox of a workload that is a task of the host. Its
// engine is the nearest container runtime above it, or the one that a containerd
// shim or conmon above it was told to use. Those need not be among family.
func Around(workload host.Task, family host.Tasks) driver.Sandbox {
	s := driver.Sandbox{Members: members(driver.Member{Task: workload, Role: evidence.Workload}, family)}
	for _, parent := range ancestors(workload) {
		if e := OfProgram(parent.Exe()); e.Class == report.Container {
			s.Engine = e
			break
		}
		if m, ok := monitorOf(parent); ok {
			if e := OfProgram(m.runtime); e.Class == report.Container {
				s.Engine = e
			}
			break
		}
	}
	return s
}

// ancestors returns the processes above t, nearest first. What is also above
// sandgauge did not make the sandbox, and is left out.
func ancestors(t host.Task) host.Tasks {
	line := func(pid int) (list host.Tasks) {
		for !slices.ContainsFunc(list, func(t host.Task) bool { return t.PID == pid }) {
			parent, err := host.ReadTask(pid)
			if err != nil {
				break
			}
			list, pid = append(list, parent), parent.Parent
		}
		return list
	}
	ours := line(os.Getpid())
	return slices.DeleteFunc(line(t.Parent), func(t host.Task) bool { return slices.Contains(ours, t) })
}

// Mediated returns the sandbox of a workload that is no task of the host: the
// one sentry or VMM among family. It trusts the names of their programs, so
// family must hold only what the user's own launcher started.
func Mediated(family host.Tasks) driver.Sandbox {
	var found []driver.Sandbox
	for _, t := range family {
		if e, ok := mediator(t, family); ok {
			m := mediatorMember(t, e.Name)
			if e.Class == report.MicroVM {
				if shim, ok := kataShim(append(host.Tasks{t}, ancestors(t)...)); ok {
					e = at(engine.Kata, shim.Exe())
				}
			}
			found = append(found, driver.Sandbox{Engine: e, Members: members(m, family)})
		}
	}
	switch len(found) {
	case 0:
		return driver.Sandbox{Unseen: "neither the probe nor a known sentry or VMM is among this host's processes; run sandgauge on the sandbox's host, as root"}
	case 1:
		return found[0]
	}
	return driver.Sandbox{Unseen: "the launcher runs several sentries or VMMs, and the probe could be in any; give a line that starts one sandbox"}
}

func mediator(t host.Task, family host.Tasks) (driver.Engine, bool) {
	if t.Dead {
		return driver.Engine{}, false
	}
	if !isSentry(t) {
		if path, ok := krun(t); ok {
			return at(engine.Libkrun, path), true
		}
		if e := OfProgram(t.Exe()); e.Class == report.MicroVM {
			return e, true
		}
		return proofs{}.holderOfVM(t) // as Kata's shim is, if its VMM is built in
	}
	// The sentry's stubs are clones of it. A plain user may not read its
	// program, which is then that of the runsc above it.
	above := family.Ancestors(t)
	if slices.ContainsFunc(above, isSentry) {
		return driver.Engine{}, false
	}
	e := at(engine.GVisor, "")
	for _, p := range append(above[:min(1, len(above))], t) {
		if OfProgram(p.Exe()).Name == e.Name {
			e.Path = p.HostExe()
			break
		}
	}
	return e, true
}

func mediatorMember(t host.Task, name string) driver.Member {
	k := engine.Named(name)
	return driver.Member{Task: t, Role: evidence.Mediator, EngineFilter: k.Filters != nil && k.Filters(t.Args())}
}

// krun reports whether a process is a libkrun VMM, and returns the file that
// holds libkrun. A caller of the library becomes the VMM, and is then renamed.
// microsandbox starts itself again, with a subcommand that varies by version.
func krun(t host.Task) (path string, ok bool) {
	if exe := t.Exe(); programName(exe) == "msb" {
		return exe, flagValue(t.Args(), "--sandbox-id") != ""
	}
	if t.Name != "libkrun VM" && !t.HoldsVM() {
		return "", false
	}
	path = t.Library("libkrun.so")
	return path, path != ""
}

func isSentry(t host.Task) bool {
	args := t.Args()
	return len(args) > 0 && args[0] == "runsc-sandbox" && slices.Contains(args, "boot")
}

// members lists the subject, then the rest of its family as helpers.
func members(subject driver.Member, family host.Tasks) []driver.Member {
	list := []driver.Member{subject}
	for _, t := range family {
		if t.PID != subject.PID && !t.Dead {
			list = append(list, driver.Member{Task: t, Role: evidence.Helper})
		}
	}
	return list
}
