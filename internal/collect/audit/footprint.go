package audit

import (
	"errors"
	"sync"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host/trace"
)

// counter counts a launch's host syscalls, phase by phase. The probe holds
// between phases, and each hold is named after the phase that it ends.
type counter struct {
	tracer *trace.Tracer

	mu      sync.Mutex
	subject driver.Member
	counted evidence.Footprint

	stopping sync.Once
	// detached ends when the tracer is gone.
	detached sync.WaitGroup
}

// reading is the phase in which the probe does its own work. It is not kept.
const reading = "reading"

// steps returns the workloads and the holds around them.
func (c *counter) steps(heavy wire.Step) []wire.Step {
	if c.tracer == nil {
		return []wire.Step{heavy}
	}
	hold := func(phase string) wire.Step { return wire.Step{Op: wire.Hold, Arg: phase} }
	return []wire.Step{hold(reading), {Op: wire.Workload, Arg: wire.Light}, hold(wire.Light), heavy, hold(heavy.Arg)}
}

func (c *counter) open() {
	var err error
	if c.tracer, err = trace.Start(); errors.Is(err, trace.ErrPrivilege) {
		err = trace.ErrPrivilege
	}
	if err != nil {
		c.counted.Uncounted = err.Error()
	}
}

// follow ends the start-up, and from then on counts the subject apart.
func (c *counter) follow(members []driver.Member, detached bool) {
	if c.tracer == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Of a sandbox that a daemon started, only the client was seen until now.
	if counts, err := c.tracer.Take(); err == nil && !detached {
		c.counted.Phases = append(c.counted.Phases, evidence.Phase{Name: evidence.StartUp, Calls: counts.All(), Lost: counts.Lost})
	}
	var pids []int
	for _, m := range members[:min(len(members), trace.MaxProcesses-1)] {
		pids = append(pids, m.PID)
	}
	if err := c.tracer.Add(pids...); err != nil {
		c.counted.Uncounted = err.Error()
		return
	}
	c.subject = members[0]
}

// end closes a phase.
func (c *counter) end(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subject.PID == 0 {
		return
	}
	counts, err := c.tracer.Take()
	if name == reading {
		return
	}
	if err != nil {
		c.counted.Uncounted = err.Error()
		return
	}
	phase := evidence.Phase{Name: name, Calls: map[string]uint64{}, Helpers: map[string]uint64{}, Lost: counts.Lost}
	add := func(sum map[string]uint64, calls trace.Calls) {
		for call, n := range calls {
			sum[call] += n
		}
	}
	for _, p := range counts.Processes {
		own, children := phase.Helpers, phase.Helpers
		if p.PID == c.subject.PID {
			// A workload's children are workload. A sentry's are its stubs, which
			// have filters of their own.
			if own = phase.Calls; c.subject.Role == evidence.Workload {
				children = phase.Calls
			}
		}
		add(own, p.Own)
		add(children, p.Descendants)
	}
	c.counted.Phases = append(c.counted.Phases, phase)
}

// stop ends the counting. The kernel takes as long to detach as runc does for
// three launches, so that goes on meanwhile.
func (c *counter) stop() {
	if c.tracer != nil {
		c.stopping.Do(func() { c.detached.Go(func() { c.tracer.Close() }) })
	}
}

func (c *counter) result() *evidence.Footprint {
	c.stop()
	return &c.counted
}
