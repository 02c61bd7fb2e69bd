package trace

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// initialPIDNamespace is PROC_PID_INIT_INO.
const initialPIDNamespace = 0xeffffffc

// attach loads and attaches both programs. On failure, the caller closes t.
func (t *Tracer) attach() error {
	var ns unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &ns); err != nil {
		return fmt.Errorf("/proc/self/ns/pid: %w", err)
	}
	if ns.Ino != initialPIDNamespace {
		return errors.New("the tracepoint uses the host's process ids; run in the host's pid namespace")
	}
	owners, err := t.share("sandgauge_pids", ownersSize, &t.owners)
	if err != nil {
		return err
	}
	counters, err := t.share("sandgauge_calls", countersSize, &t.counters)
	if err != nil {
		return err
	}
	if err := t.followForks(owners); err != nil {
		return fmt.Errorf("the task_newtask tracepoint: %w", err)
	}
	count, err := t.load("sandgauge_count", ebpf.RawTracepoint, countProgram(owners, counters))
	if err != nil {
		return err
	}
	attached, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: "sys_enter", Program: count})
	if err != nil {
		return fmt.Errorf("the sys_enter tracepoint: %w", err)
	}
	t.held = append(t.held, attached)
	return nil
}

// share makes a map with one value, and maps that value into memory.
func (t *Tracer) share(name string, size int, memory *[]byte) (*ebpf.Map, error) {
	m, err := ebpf.NewMap(&ebpf.MapSpec{Name: name, Type: ebpf.Array, KeySize: 4, ValueSize: uint32(size), MaxEntries: 1, Flags: unix.BPF_F_MMAPABLE})
	if errors.Is(err, os.ErrPermission) {
		return nil, os.ErrPermission // the library's text blames a limit
	} else if err != nil {
		return nil, fmt.Errorf("eBPF of Linux 5.11 or later is needed: %w", err)
	}
	t.held = append(t.held, m)
	*memory, err = unix.Mmap(m.FD(), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return m, os.NewSyscallError("mmap", err)
}

func (t *Tracer) load(name string, kind ebpf.ProgramType, code asm.Instructions) (*ebpf.Program, error) {
	p, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: name, Type: kind, Instructions: code, License: "Apache-2.0"})
	if err != nil {
		return nil, err
	}
	t.held, t.programs = append(t.held, p), append(t.programs, p)
	return p, nil
}

func (t *Tracer) followForks(owners *ebpf.Map) error {
	format, err := readTracefs("events/task/task_newtask/format")
	if err != nil {
		return err
	}
	id, err := numberAfter(format, "ID: ")
	if err != nil {
		return err
	}
	childAt, err := numberAfter(format, "field:pid_t pid;\toffset:")
	if err != nil {
		return err
	}
	p, err := t.load("sandgauge_fork", ebpf.TracePoint, forkProgram(owners, int16(childAt)))
	if err != nil {
		return err
	}
	// The event only carries the program, which then runs on every CPU.
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(id), Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{}))}
	fd, err := unix.PerfEventOpen(&attr, -1, 0, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("perf_event_open", err)
	}
	t.held = append(t.held, os.NewFile(uintptr(fd), "task_newtask"))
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
