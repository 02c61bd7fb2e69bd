package trace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// initialPIDNamespace is PROC_PID_INIT_INO.
const initialPIDNamespace = 0xeffffffc

// attachment is what a Tracer or a Recorder has in the kernel.
type attachment struct {
	held     []io.Closer
	programs []*ebpf.Program
	shared   [][]byte
}

// attach runs load, which fills in the attachment, and explains its failure.
func (a *attachment) attach(load func() error) error {
	var ns unix.Stat_t
	err := unix.Stat("/proc/self/ns/pid", &ns)
	switch {
	case err != nil:
		err = fmt.Errorf("/proc/self/ns/pid: %w", err)
	case ns.Ino != initialPIDNamespace:
		err = errors.New("the tracepoint uses the host's process ids; run in the host's pid namespace")
	default:
		if err = load(); errors.Is(err, os.ErrPermission) {
			_ = a.close() // the second try says more
			err = withoutLockLimit(load)
		}
		if err == nil {
			return nil
		}
	}
	_ = a.close() // the first error says more
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w (%w)", ErrPrivilege, err)
	}
	return fmt.Errorf("%w: %w", ErrUnsupported, err)
}

var lockLimit sync.Mutex

// withoutLockLimit lifts RLIMIT_MEMLOCK while load runs, if it may. Before Linux
// 5.11, eBPF's memory counts against that.
func withoutLockLimit(load func() error) error {
	lockLimit.Lock()
	defer lockLimit.Unlock()
	var old unix.Rlimit
	if unix.Prlimit(0, unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, &old) == nil {
		defer unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old) //nolint:errcheck // a limit can always be lowered
	}
	return load()
}

func (a *attachment) newMap(spec *ebpf.MapSpec) (*ebpf.Map, error) {
	m, err := ebpf.NewMap(spec)
	switch {
	case errors.Is(err, os.ErrPermission):
		return nil, os.ErrPermission // the library's text blames a limit
	case err != nil:
		return nil, fmt.Errorf("the kernel refused an eBPF map: %w", err)
	}
	a.held = append(a.held, m)
	return m, nil
}

// share makes an array, and maps its values into memory. Before Linux 6.0, a
// value may have at most 4 MiB.
func (a *attachment) share(name string, values, size int) (*ebpf.Map, []byte, error) {
	m, err := a.newMap(&ebpf.MapSpec{Name: name, Type: ebpf.Array, KeySize: 4, ValueSize: uint32(size), MaxEntries: uint32(values), Flags: unix.BPF_F_MMAPABLE})
	if err != nil {
		return nil, nil, err
	}
	memory, err := unix.Mmap(m.FD(), 0, values*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, os.NewSyscallError("mmap", err)
	}
	a.shared = append(a.shared, memory)
	return m, memory, nil
}

func (a *attachment) load(name string, kind ebpf.ProgramType, code asm.Instructions) (*ebpf.Program, error) {
	p, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: name, Type: kind, Instructions: code, License: "Apache-2.0"})
	if err != nil {
		return nil, err
	}
	a.held, a.programs = append(a.held, p), append(a.programs, p)
	return p, nil
}

// misses returns how often the kernel has skipped one of the programs.
func (a *attachment) misses() (total uint64, err error) {
	for _, p := range a.programs {
		stats, err := p.Stats()
		if err != nil {
			return 0, fmt.Errorf("reading the number of lost events: %w", err)
		}
		total += stats.RecursionMisses
	}
	return total, nil
}

func (a *attachment) close() error {
	var closing errgroup.Group // each detachment waits for an RCU grace period
	for _, c := range a.held {
		closing.Go(c.Close)
	}
	for _, memory := range a.shared {
		closing.Go(func() error { return unix.Munmap(memory) })
	}
	*a = attachment{}
	return closing.Wait()
}

// The tracepoint that follows forks, and its field for the child's id.
const newTask, childField = "task/task_newtask", "pid_t pid"

// onEvent runs a program at a tracepoint. build is given the offsets of the
// event's fields.
func (a *attachment) onEvent(event string, build func(at []int16) asm.Instructions, fields ...string) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the %s tracepoint: %w", path.Base(event), err)
		}
	}()
	format, err := readTracefs("events/" + event + "/format")
	if err != nil {
		return err
	}
	id, err := numberAfter(format, "ID: ")
	if err != nil {
		return err
	}
	var offsets []int16
	for _, field := range fields {
		at, err := numberAfter(format, "field:"+field+";\toffset:")
		if err != nil {
			return err
		}
		offsets = append(offsets, int16(at))
	}
	p, err := a.load("sandgauge_event", ebpf.TracePoint, build(offsets))
	if err != nil {
		return err
	}
	// The event only carries the program, which then runs on every CPU.
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(id), Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{}))}
	fd, err := unix.PerfEventOpen(&attr, -1, 0, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("perf_event_open", err)
	}
	a.held = append(a.held, os.NewFile(uintptr(fd), event))
	return os.NewSyscallError("ioctl", unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, p.FD()))
}

func numberAfter(text, label string) (n int, err error) {
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscanf(rest, "%d", &n); err != nil {
		return 0, fmt.Errorf("its format has no %q", label)
	}
	return n, nil
}

// readTracefs reads a file of tracefs. If that is not mounted, it uses a mount
// that is attached nowhere, and ends with its descriptor.
func readTracefs(name string) (string, error) {
	// Not the path under debugfs: looking there would mount tracefs on it.
	if data, err := os.ReadFile("/sys/kernel/tracing/" + name); err == nil {
		return string(data), nil
	}
	config, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return "", os.NewSyscallError("fsopen tracefs", err)
	}
	defer unix.Close(config)
	if err := unix.FsconfigCreate(config); err != nil {
		return "", os.NewSyscallError("fsconfig tracefs", err)
	}
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return "", os.NewSyscallError("fsmount tracefs", err)
	}
	defer unix.Close(root)
	data, err := os.ReadFile(fmt.Sprintf("/proc/self/fd/%d/%s", root, name))
	return string(data), err
}
