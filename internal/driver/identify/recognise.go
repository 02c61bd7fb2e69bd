package identify

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// This file tells which processes of a census are engines. Nobody vouches for
// them, so a name only says which proof to look for.

// engineOf returns the engine whose name and program a process has.
func (c *census) engineOf(p *process) (engine.Engine, bool) {
	k, named := byProgram(p.exe)
	// A runtime may run a nameless copy of itself.
	if args := p.Args(); !named && len(args) > 0 {
		k, named = byProgram(args[0])
	}
	return k, named && c.proofs.is(p.ExeLink(), k)
}

// tends reports whether a process is a runtime or a monitor.
func (c *census) tends(p *process) bool {
	if _, ok := monitorOf(p.Task); ok {
		return true
	}
	k, ok := c.engineOf(p)
	return ok && k.Class != report.MicroVM
}

// runtimeOf returns what is known of the runtime that made p's container.
func (c *census) runtimeOf(p *process) *Running {
	recorded := c.states[start{p.PID, p.Start}]
	r := &Running{ID: recorded.id}
	r.Engine.Name = recorded.engine
	if p.parent == nil {
		return r
	}
	if k, ok := c.engineOf(p.parent); ok && k.Class == report.Container {
		r.Engine, r.Live = driver.Engine{Name: k.Name, Path: p.parent.exe}, p.parent.Task
		if k.Name != engine.Bubblewrap && slices.Contains(p.parent.Args(), "run") {
			r.ID = cmp.Or(r.ID, lastArg(p.parent.Task))
		}
	} else if m, ok := monitorOf(p.parent.Task); ok {
		r.ID = cmp.Or(r.ID, m.id)
		k, _ := byProgram(m.runtime)
		if _, err := os.Stat(m.runtime); k.Class == report.Container && (os.IsNotExist(err) || c.proofs.is(m.runtime, k)) {
			r.Engine, r.Named = driver.Engine{Name: k.Name, Path: m.runtime}, m.named
		}
	}
	return r
}

// lastArg returns the container's id from a runtime's command line.
func lastArg(t host.Task) string {
	args := t.Args()
	if len(args) < 2 || strings.ContainsAny(args[len(args)-1], "=/ ") {
		return ""
	}
	return args[len(args)-1]
}

// found reports whether p is a sentry, a gofer, a VMM or Kata's shim, and notes
// it. One that is confined may be the first process of a container instead.
func (c *census) found(p *process, confined bool) bool {
	if part := c.gvisorPart(p, confined); part != "" {
		if part == "gofer" {
			c.gofers = append(c.gofers, p)
			return true
		}
		r := &Running{ID: lastArg(p.Task), Live: p.Task}
		if p.exe == "" {
			r.Live = p.parent.Task
		}
		r.Engine = at(engine.GVisor, r.Live.HostExe())
		c.add(p, evidence.Mediator, r).Members[0] = mediatorMember(p.Task, engine.GVisor)
		c.sentries = append(c.sentries, p)
		return true
	}
	if kata := engine.Named(engine.Kata); !confined && programName(p.exe) == kata.Shim && c.proofs.is(p.ExeLink(), kata) {
		r := &Running{ID: flagValue(p.Args(), "-id"), Live: p.Task}
		r.Engine = at(kata.Name, p.exe)
		if p.HoldsVM() { // its VMM is built in
			c.add(p, evidence.Mediator, r)
		} else {
			c.add(p, evidence.Helper, r)
		}
		return true
	}
	if confined && (len(p.children) > 0 || !p.HoldsVM()) {
		return false
	}
	e, ok := c.vmm(p)
	if ok && confined {
		// Of a container's processes, only crun itself turns into a VMM.
		made := c.runtimeOf(p)
		ok = made.Engine.Name == "" && made.ID == "" && c.cgroupID(p) == "" || e.Name == engine.Libkrun && p.RunsHostFile(p.above())
	}
	if ok {
		r := &Running{ID: c.cgroupID(p), Live: p.Task}
		r.Engine = e
		c.add(p, evidence.Mediator, r).Members[0] = mediatorMember(p.Task, e.Name)
	}
	return ok
}

func (p *process) above() host.Task {
	if p.parent == nil {
		return host.Task{}
	}
	return p.parent.Task
}

// gvisorPart returns "boot" for a sentry, "gofer" for a gofer, and else "".
func (c *census) gvisorPart(p *process, confined bool) string {
	if p.Threads < 2 { // it is a Go program
		return ""
	}
	args := p.Args()
	if len(args) == 0 {
		return ""
	}
	part := map[string]string{"runsc-sandbox": "boot", "runsc-gofer": "gofer"}[args[0]]
	if part == "" || !slices.Contains(args, part) {
		return ""
	}
	gvisor := engine.Named(engine.GVisor)
	switch {
	case p.exe == "":
		// Its own user may not read a sentry's program, which is that of the
		// runsc above it.
		if p.parent != nil && c.proofs.is(p.parent.ExeLink(), gvisor) {
			return part
		}
	case confined && c.runtimeOf(p).Engine.Name != "", !p.RunsHostFile(p.above()):
	case c.proofs.is(p.ExeLink(), gvisor) && p.onlyClones():
		return part
	}
	return ""
}

// onlyClones reports whether all that descends from p runs p's program, as a
// sentry's stubs do.
func (p *process) onlyClones() bool {
	return !slices.ContainsFunc(p.children, func(child *process) bool {
		return child.exe != p.exe && child.exe != "" || !child.onlyClones()
	})
}

// vmm returns the engine of a process that runs a virtual machine. One that we
// do not know has no name.
func (c *census) vmm(p *process) (driver.Engine, bool) {
	e := driver.Engine{Class: report.MicroVM, Path: p.exe}
	if k, named := byProgram(p.exe); named && k.Class == report.MicroVM && c.proofs.is(p.ExeLink(), k) {
		e.Name = k.Name
		return e, true
	}
	if p.Threads < 2 { // each virtual processor has a thread
		return e, false
	}
	if path, ok := krun(p.Task); ok && (path != p.exe || c.proofs.is(p.ExeLink(), engine.Named(engine.Libkrun))) {
		e.Name, e.Path = engine.Libkrun, path
		return e, true
	}
	return c.proofs.holderOfVM(p.Task)
}

// belowMediator adds a descendant of a sentry, a VMM or Kata's shim.
func (c *census) belowMediator(r *Running, p *process) {
	join(r, p, evidence.Helper)
	if r.Subject().Role != evidence.Helper {
		return
	}
	if e, ok := c.vmm(p); ok {
		r.Members = slices.Insert(r.Members[:len(r.Members)-1], 0, mediatorMember(p.Task, e.Name))
	}
}
