package identify

import (
	"cmp"
	"os"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// Running is a sandbox that was found on the host. A container has every one of
// its processes as a workload, the oldest first.
type Running struct {
	driver.Sandbox
	// ID is the container's, if it has one. It is untrusted.
	ID string
	// Live is the process that runs the engine. Where the runtime has exited it
	// is zero, and Named is the path by which it was called, if that is known.
	Live  host.Task
	Named string
	// Gofers serve a sentry's files. StrayGofer is set if one of this host's
	// could not be matched to its sentry.
	Gofers     host.Tasks
	StrayGofer bool
}

// Subject returns the sentry, the VMM, or a container's oldest process.
func (r *Running) Subject() driver.Member { return r.Members[0] }

// Census is what runs on the host.
type Census struct {
	Sandboxes []*Running
	// Hidden counts the processes that this user may not examine.
	Hidden int
}

// process is a task, and what has been learnt of it.
type process struct {
	host.Task
	host.Place
	exe      string
	parent   *process
	children []*process
	owner    *Running
}

// census sorts processes into sandboxes.
type census struct {
	Census
	proofs proofs
	states map[start]state
	// hostMounts are our own mount namespace and that of process 1.
	hostMounts []string
	ownMount   string
	ownIDs     []string
	// containers holds each by its namespaces and by its id.
	containers map[string]*Running
	sentries   []*process
	gofers     []*process
}

// TakeCensus finds every sandbox among the processes that we can see. It runs
// nothing. Where there is doubt, a process counts as a container's workload,
// which is judged the most strictly.
func TakeCensus() Census {
	self := host.Task{PID: os.Getpid()}
	c := &census{
		proofs: proofs{}, states: readStates(), containers: map[string]*Running{}, ownIDs: self.ContainerIDs(),
		ownMount: self.FirstMount(), hostMounts: []string{self.Place().Mounts, host.Task{PID: 1}.Place().Mounts},
	}
	for _, p := range oldestFirst(host.AllTasks()) {
		if p.Dead || p.Kernel {
			continue
		}
		if p.Mounts == "" && p.Alive() {
			c.Hidden++
		}
		c.sort(p)
	}
	c.matchGofers()
	// A Kata shim may not have started its VMM yet.
	c.Sandboxes = slices.DeleteFunc(c.Sandboxes, func(r *Running) bool { return r.Subject().Role == evidence.Helper })
	return c.Census
}

// oldestFirst links tasks into a tree. Within one clock tick, a parent comes
// before its children.
func oldestFirst(tasks host.Tasks) []*process {
	byPID := map[int]*process{}
	for _, t := range tasks {
		byPID[t.PID] = &process{Task: t, Place: t.Place(), exe: t.Exe()}
	}
	var all []*process
	for _, t := range tasks {
		p := byPID[t.PID]
		if parent := byPID[t.Parent]; parent != nil && parent.Start <= t.Start {
			p.parent, parent.children = parent, append(parent.children, p)
		} else {
			all = append(all, p)
		}
	}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].children...)
	}
	slices.SortStableFunc(all, func(a, b *process) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

// sort gives a process to its sandbox, if it has one. Membership of a container
// comes first, so that nothing inside one can pose as an engine.
func (c *census) sort(p *process) {
	if r := c.containerOf(p); r != nil {
		join(r, p, evidence.Workload)
		return
	}
	if p.parent != nil && p.parent.owner != nil {
		c.belowMediator(p.parent.owner, p)
		return
	}
	confined := c.confined(p)
	if c.found(p, confined) || !confined {
		return
	}
	r := c.add(p, evidence.Workload, c.runtimeOf(p))
	r.Engine.Class = report.Container
	if id := c.cgroupID(p); id != "" {
		r.ID, c.containers[id] = id, r
	}
	if first := p.FirstMount(); first != "" && !c.inHostMounts(p) && (p.parent == nil || p.parent.FirstMount() != first) && first != c.ownMount {
		c.containers[first], c.containers[cmp.Or(p.Mounts, first)] = r, r
	}
	if p.Depth > 0 && p.PIDs != "" && c.containers[p.PIDs] == nil {
		c.containers[p.PIDs] = r
	}
}

func (c *census) inHostMounts(p *process) bool {
	return p.Mounts != "" && slices.Contains(c.hostMounts, p.Mounts)
}

func (c *census) cgroupID(p *process) string {
	for _, id := range p.ContainerIDs() {
		if !slices.Contains(c.ownIDs, id) {
			return id
		}
	}
	return ""
}

// containerOf returns the container that a process was born in, or has entered.
func (c *census) containerOf(p *process) *Running {
	switch {
	case c.containers[p.Mounts] != nil:
		return c.containers[p.Mounts]
	case p.Mounts == "" && c.containers[p.FirstMount()] != nil:
		return c.containers[p.FirstMount()]
	case p.parent != nil && p.parent.owner != nil && p.parent.owner.Engine.Class == report.Container:
		return p.parent.owner
	case c.inHostMounts(p):
		return c.containers[p.PIDs] // as after nsenter --pid
	}
	return c.containers[c.cgroupID(p)]
}

// confined reports whether a process is the first of a container. A mount
// namespace alone does not make one: many a system service has that.
func (c *census) confined(p *process) bool {
	if _, recorded := c.states[start{p.PID, p.Start}]; recorded {
		return true
	}
	if c.inHostMounts(p) {
		return false
	}
	if p.Depth > 0 || !p.SharesOurRoot() {
		return true
	}
	return p.parent != nil && p.Mounts != p.parent.Mounts && p.Mounts != "" && c.tends(p.parent)
}

// add starts a sandbox around p, with the engine's processes above it as helpers.
func (c *census) add(p *process, role evidence.Role, r *Running) *Running {
	join(r, p, role)
	for above := p.parent; above != nil && c.tends(above); above = above.parent {
		r.Members = append(r.Members, driver.Member{Task: above.Task, Role: evidence.Helper})
	}
	c.Sandboxes = append(c.Sandboxes, r)
	return r
}

func join(r *Running, p *process, role evidence.Role) {
	p.owner, r.Members = r, append(r.Members, driver.Member{Task: p.Task, Role: role})
}

// matchGofers goes by the parent where that serves one sandbox, as a pod's shim
// does, and else by the container's id.
func (c *census) matchGofers() {
	byParent, byID := map[*process][]*Running{}, map[string][]*Running{}
	for _, s := range c.sentries {
		if s.parent != nil && c.tends(s.parent) {
			byParent[s.parent] = append(byParent[s.parent], s.owner)
		}
		byID[s.owner.ID] = append(byID[s.owner.ID], s.owner)
	}
	stray := false
	for _, g := range c.gofers {
		served := byParent[g.parent]
		if served == nil {
			served = byID[lastArg(g.Task)]
		}
		for _, r := range served {
			r.Gofers, r.Members = append(r.Gofers, g.Task), append(r.Members, driver.Member{Task: g.Task, Role: evidence.Helper})
		}
		stray = stray || served == nil
	}
	for _, s := range c.sentries {
		s.owner.StrayGofer = stray
	}
}
