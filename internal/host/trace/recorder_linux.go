package trace

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Recorder notes what one launch at a time calls, and what fails.
//
// A daemon may start the sandbox, so until Follow nobody knows which processes
// are its. Each process that loads a filter therefore starts a group, with its
// descendants, and Take drops the groups that proved to be someone else's.
type Recorder struct {
	arch   seccomp.Arch
	kernel attachment
	events *ebpf.Map
	// groups holds the group of each process id.
	groups []atomic.Uint32
	// dropped counts the events for which there was no room.
	dropped *atomic.Uint64

	misses   uint64
	runtime  []uint32
	filtered bool
}

// NewRecorder attaches a Recorder, which the caller must Close.
func NewRecorder() (*Recorder, error) {
	arch, err := seccomp.ParseArch(runtime.GOARCH)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	r := &Recorder{arch: arch}
	if err := r.kernel.attach(r.load); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Recorder) load() error {
	var m recorderMaps
	var groups, dropped []byte
	var err error
	if m.groups, groups, err = r.kernel.share("sandgauge_groups", maxPID>>pageBits, 4<<pageBits); err != nil {
		return err
	}
	if m.dropped, dropped, err = r.kernel.share("sandgauge_lost", 1, 8); err != nil {
		return err
	}
	m.events, err = r.kernel.newMap(&ebpf.MapSpec{Name: "sandgauge_events", Type: ebpf.Hash, KeySize: eventSize, ValueSize: 8, MaxEntries: maxEvents})
	if err != nil {
		return err
	}
	r.events, r.dropped = m.events, (*atomic.Uint64)(unsafe.Pointer(&dropped[0]))
	r.groups = unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&groups[0])), maxPID)
	return errors.Join(
		r.kernel.onEvent(newTask, func(at []int16) asm.Instructions { return m.onFork(at[0]) }, childField),
		r.kernel.onEvent("raw_syscalls/sys_enter", func(at []int16) asm.Instructions { return m.onEnter(at[0], at[1]) }, "long id", "unsigned long args[6]"),
		r.kernel.onEvent("raw_syscalls/sys_exit", func(at []int16) asm.Instructions { return m.onExit(at[0], at[1]) }, "long id", "long ret"),
	)
}

// Reset forgets everything. Call it before each launch.
func (r *Recorder) Reset() error {
	clear(r.groups)
	r.runtime, r.filtered = nil, false
	events, err := r.read()
	for e := range events {
		err = errors.Join(err, r.events.Delete(e))
	}
	r.dropped.Store(0)
	misses, statsErr := r.kernel.misses()
	r.misses = misses
	return errors.Join(err, statsErr)
}

// Follow names the process whose children, from now on, are the workload, and
// the other processes of its sandbox. The starter's own calls are left out.
func (r *Recorder) Follow(starter int, others []int) {
	r.filtered = r.groups[starter].Load() != groupNone
	for _, pid := range append([]int{starter}, others...) {
		r.runtime = append(r.runtime, r.groups[pid].Load())
	}
	r.groups[starter].Store(groupStarter)
}

// InWorkload reports whether a live process is part of the workload.
func (r *Recorder) InWorkload(pid int) bool { return r.groups[pid].Load() == groupWorkload }

// Take returns what has happened since Reset, or ErrLost.
func (r *Recorder) Take() (Recording, error) {
	misses, err := r.kernel.misses()
	if err != nil {
		return Recording{}, err
	}
	if misses != r.misses || r.dropped.Load() != 0 {
		return Recording{}, ErrLost
	}
	empty := func() Activity { return Activity{map[Call]bool{}, map[Failure]uint64{}} }
	recording := Recording{Workload: empty(), Runtime: empty(), Filtered: r.filtered}
	events, err := r.read()
	for e, n := range events {
		a := recording.Workload
		if slices.Contains(r.runtime, e.Group) {
			a = recording.Runtime
		} else if e.Group != groupWorkload {
			continue
		}
		switch name := r.arch.Name(e.Number); {
		case int32(e.Number) < 0: // rt_sigreturn leaves no number, and any value
		case e.Errno == 0:
			a.Calls[Call{name, e.Args}] = true
		default:
			a.Failures[Failure{name, syscall.Errno(e.Errno)}] += n
		}
	}
	return recording, err
}

func (r *Recorder) read() (map[event]uint64, error) {
	events := map[event]uint64{}
	var e event
	var n uint64
	entries := r.events.Iterate()
	for entries.Next(&e, &n) {
		events[e] = n
	}
	return events, entries.Err()
}

// Close ends the recording.
func (r *Recorder) Close() error {
	r.groups, r.dropped = nil, nil
	return r.kernel.close()
}
