// Package trace counts the syscalls that a sandbox's processes make to the host
// kernel.
//
// Two eBPF programs do the counting, in the kernel: one follows forks, and one
// runs at the sys_enter tracepoint. Nothing is stopped, and both go away with
// this process's descriptors. The tracepoint comes after seccomp and after
// ptrace emulation, so a call that either turns away is not counted.
//
// A Recorder works the same way, and notes what one workload calls and is refused.
package trace

import "errors"

// The reasons for which there is no count.
var (
	ErrPrivilege   = errors.New("counting syscalls needs CAP_SYS_ADMIN on the host; run as root")
	ErrUnsupported = errors.New("syscalls cannot be counted here")
	ErrNoEvents    = errors.New("the tracepoint saw no syscall from these processes")
)

// MaxProcesses is how many processes one Tracer can be given. Their threads and
// descendants are unlimited.
const MaxProcesses = 64

// OtherCalls is the name under which numbers beyond the native table, such as
// x32's, are counted together.
const OtherCalls = "other"

// Calls counts syscalls by name. Its length is the number of distinct ones.
type Calls map[string]uint64

// Process holds the counts of one process that the Tracer was given.
type Process struct {
	PID int
	// Own covers all its threads. Descendants leaves out those that are, or
	// descend from, another given process.
	Own, Descendants Calls
}

// Counts is what happened between two calls of Take.
type Counts struct {
	// Processes is in the order in which they were given.
	Processes []Process
	// Lost is how often the kernel skipped one of the programs. If it is not 0,
	// the counts are lower bounds.
	Lost uint64
}

// All returns the calls of all processes and their descendants.
func (c Counts) All() Calls {
	all := Calls{}
	for _, p := range c.Processes {
		for _, calls := range []Calls{p.Own, p.Descendants} {
			for name, n := range calls {
				all[name] += n
			}
		}
	}
	return all
}

// Start begins to count the syscalls of running processes, with all their
// threads and descendants, present and future. With none, it only gets ready
// for Add or Launch. The caller must Close the Tracer.
func Start(pids ...int) (*Tracer, error) {
	t, err := open()
	if err != nil {
		return nil, err
	}
	if err := t.Add(pids...); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}
