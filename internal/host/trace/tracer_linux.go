package trace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

var errTooMany = fmt.Errorf("at most %d processes can be counted apart", MaxProcesses)

// Tracer counts syscalls until it is closed. It is safe for concurrent use.
type Tracer struct {
	arch seccomp.Arch

	mu     sync.Mutex
	pids   []int
	lost   uint64
	kernel attachment
	// The memory of the two maps, which the kernel writes to as well.
	owners, counters []byte
}

func open() (*Tracer, error) {
	arch, err := seccomp.ParseArch(runtime.GOARCH)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	t := &Tracer{arch: arch}
	if err := t.kernel.attach(t.load); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Tracer) load() (err error) {
	var owners, counters *ebpf.Map
	if owners, t.owners, err = t.kernel.share("sandgauge_pids", 1, maxPID); err != nil {
		return err
	}
	if counters, t.counters, err = t.kernel.share("sandgauge_calls", 1, countersSize); err != nil {
		return err
	}
	if err := t.kernel.onEvent(newTask, func(at []int16) asm.Instructions { return forkProgram(owners, counters, at[0]) }, childField); err != nil {
		return err
	}
	count, err := t.kernel.load("sandgauge_count", ebpf.RawTracepoint, countProgram(owners, counters))
	if err != nil {
		return err
	}
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sys_enter", Program: count})
	if err != nil {
		return fmt.Errorf("the sys_enter tracepoint: %w", err)
	}
	t.kernel.held = append(t.kernel.held, attached)
	return nil
}

func rowOf(index int) byte { return byte(firstRow + 2*index) }

// Add counts more running processes, each apart from now on even if it descends
// from one given before. One that has exited is listed with no calls. An orphan
// is no longer anyone's descendant, unless it was born while being counted.
func (t *Tracer) Add(pids ...int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owners == nil {
		return os.ErrClosed
	}
	for _, pid := range pids {
		switch {
		case pid <= 0 || pid >= maxPID:
			return fmt.Errorf("%d is not a process id", pid)
		case slices.Contains(t.pids, pid):
			continue
		case len(t.pids) == MaxProcesses:
			return errTooMany
		}
		t.owners[pid] = rowOf(len(t.pids))
		t.pids = append(t.pids, pid)
	}
	// A descendant can fork between being listed and being marked, so look again
	// until nothing is new. The children of marked ones are the kernel's job.
	for again := len(pids) > 0; again; {
		children, err := listChildren()
		if err != nil {
			return err
		}
		again = false
		for _, pid := range pids {
			if row := rowOf(slices.Index(t.pids, pid)); t.owners[pid] == row { // else the id was recycled
				again = t.markDescendants(children, pid, row|rowDescendant) || again
			}
		}
	}
	return nil
}

func (t *Tracer) markDescendants(children map[int][]int, parent int, row byte) (changed bool) {
	list := children[parent]
	delete(children, parent) // a listing is not atomic, and so could hold a cycle
	for _, child := range list {
		old := t.owners[child]
		if old != rowNone && old&rowDescendant == 0 {
			continue // a given process
		}
		t.owners[child] = row
		changed = t.markDescendants(children, child, row) || old == rowNone || changed
	}
	return changed
}

// listChildren returns the children of every process.
func listChildren() (map[int][]int, error) {
	children := map[int][]int{}
	for _, task := range host.AllTasks() {
		children[task.Parent] = append(children[task.Parent], task.PID)
	}
	if len(children) == 0 {
		return nil, errors.New("/proc shows no process")
	}
	return children, nil
}

// Launch calls cmd.Start, and counts the command from its execve on. It does not
// see what a daemon starts on the command's behalf: Add that.
func (t *Tracer) Launch(cmd *exec.Cmd) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owners == nil {
		return os.ErrClosed
	}
	if len(t.pids) == MaxProcesses {
		return errTooMany
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	launcher := (*atomic.Uint32)(unsafe.Pointer(&t.counters[launcherAt]))
	(*atomic.Uint32)(unsafe.Pointer(&t.counters[launchRowAt])).Store(uint32(rowOf(len(t.pids))))
	launcher.Store(uint32(unix.Gettid()))
	defer launcher.Store(0)
	if err := cmd.Start(); err != nil {
		t.drain(rowOf(len(t.pids))) // the execve that failed
		return err
	}
	t.pids = append(t.pids, cmd.Process.Pid)
	return nil
}

// Take returns the calls entered since the last Take, or since the start. If
// there are none, the error is ErrNoEvents, and the Tracer goes on counting.
func (t *Tracer) Take() (Counts, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owners == nil {
		return Counts{}, os.ErrClosed
	}
	lost, err := t.kernel.misses()
	if err != nil {
		return Counts{}, err
	}
	counts := Counts{Lost: lost - t.lost}
	t.lost = lost
	for i, pid := range t.pids {
		counts.Processes = append(counts.Processes, Process{PID: pid, Own: t.drain(rowOf(i)), Descendants: t.drain(rowOf(i) | rowDescendant)})
	}
	if len(counts.All()) == 0 {
		return counts, ErrNoEvents
	}
	return counts, nil
}

// drain empties a row of counters. A call made meanwhile lands in this result or
// in the next.
func (t *Tracer) drain(row byte) Calls {
	all := unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&t.counters[0])), countersSize/8)
	cells := all[int(row)*stripes*numbers:][:stripes*numbers]
	calls := Calls{}
	for i := range cells {
		if cells[i].Load() == 0 {
			continue
		}
		name := OtherCalls
		if number := i % numbers; number < numbers-1 {
			name = t.arch.Name(uint32(number))
		}
		calls[name] += cells[i].Swap(0)
	}
	return calls
}

// Close ends the counting.
func (t *Tracer) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.owners, t.counters = nil, nil
	return t.kernel.close()
}
