// Package engines tells, from a sandbox's processes, which engine runs it and
// what part each process plays. The engine is the one observed, not the one
// that the launch line advertises.
package engines

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/report"
)

// known describes an engine by its program.
type known struct {
	name  string
	class report.Class
	// programs holds patterns for the name of its file.
	programs []string
	// filters reports whether, started with args, it installs a seccomp filter
	// of its own that refuses calls.
	filters func(args []string) bool
}

var table = []known{
	{name: "runc", class: report.Container, programs: []string{"runc"}},
	{name: "crun", class: report.Container, programs: []string{"crun"}},
	{name: "bubblewrap", class: report.Container, programs: []string{"bwrap"}},
	{name: "gvisor", class: report.UserspaceKernel, programs: []string{"runsc"}, filters: func([]string) bool { return true }},
	{name: "qemu", class: report.MicroVM, programs: []string{"qemu-system-*", "qemu-kvm"}, filters: qemuSandboxed},
	{name: "firecracker", class: report.MicroVM, programs: []string{"firecracker", "firecracker-v*"}},
	{name: "cloud-hypervisor", class: report.MicroVM, programs: []string{"cloud-hypervisor", "cloud-hypervisor-static*"}},
}

func qemuSandboxed(args []string) bool {
	for i, arg := range args {
		if strings.TrimLeft(arg, "-") == "sandbox" && i+1 < len(args) {
			mode, _, _ := strings.Cut(args[i+1], ",")
			return mode == "on" || mode == "enable=on"
		}
	}
	return false
}

func byProgram(path string) (known, bool) {
	// crun runs from a sealed copy of itself, "/memfd:crun_cloned:/proc/self/exe".
	name := filepath.Base(strings.TrimSuffix(path, " (deleted)"))
	if strings.HasPrefix(path, "/memfd:crun_cloned") {
		name = "crun"
	}
	i := slices.IndexFunc(table, func(k known) bool {
		return slices.ContainsFunc(k.programs, func(pattern string) bool {
			ok, _ := filepath.Match(pattern, name)
			return ok
		})
	})
	if i < 0 {
		return known{}, false
	}
	return table[i], true
}

// OfProgram returns the engine that a program's file is named after.
func OfProgram(path string) driver.Engine {
	k, _ := byProgram(path)
	return driver.Engine{Name: k.name, Class: k.class, Path: path}
}

// Around returns the sandbox of a workload that is a task of the host. Its
// engine is the nearest container runtime above it among family.
func Around(workload host.Task, family host.Tasks) driver.Sandbox {
	s := driver.Sandbox{Members: members(driver.Member{Task: workload, Role: evidence.Workload}, family)}
	for _, parent := range family.Ancestors(workload) {
		if e := OfProgram(parent.Exe()); e.Class == report.Container {
			s.Engine = e
			break
		}
	}
	return s
}

// Mediated returns the sandbox of a workload that is no task of the host: the
// one sentry or VMM among family.
func Mediated(family host.Tasks) driver.Sandbox {
	var found []driver.Sandbox
	for _, t := range family {
		if e, ok := mediator(t, family); ok {
			k := table[slices.IndexFunc(table, func(k known) bool { return k.name == e.Name })]
			m := driver.Member{Task: t, Role: evidence.Mediator, EngineFilter: k.filters != nil && k.filters(t.Args())}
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
		e := OfProgram(t.Exe())
		return e, e.Class == report.MicroVM
	}
	// The sentry's stubs are clones of it. A plain user may not read its
	// program, which is then that of the runsc above it.
	above := family.Ancestors(t)
	if slices.ContainsFunc(above, isSentry) {
		return driver.Engine{}, false
	}
	e := driver.Engine{Name: "gvisor", Class: report.UserspaceKernel}
	for _, p := range append(above[:min(1, len(above))], t) {
		if OfProgram(p.Exe()).Name == e.Name {
			e.Path = p.Exe()
			break
		}
	}
	return e, true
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
