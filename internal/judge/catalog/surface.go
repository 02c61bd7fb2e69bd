package catalog

import (
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Primitive is one of the paper's 14 kernel features that exploits build on.
// It is a system call unless Device or File is set.
type Primitive struct {
	Name string
	// Attempt says what the probe does, and Why what the feature gives an
	// attacker.
	Attempt, Why string

	// Rejections lists the errnos with which a kernel can answer the call when
	// its arguments are malformed. Any other comes from a filter.
	Rejections []string
	// Refusals lists errnos, beside EPERM and EACCES, that mean "not allowed".
	Refusals []string
	// Witness is a host file that exists only if the kernel has the call.
	Witness string
	// Since is the first Linux to have a call that cannot be configured out.
	Since string

	// MakesSockets marks one that can make a socket out of a filter's sight.
	MakesSockets bool

	// Device is the number of the device to open.
	Device string
	// File is the name of the file, on the file system FS, to test for write
	// access.
	File string
	FS   int64
}

// Primitives holds the 14, in the paper's order.
var Primitives = []Primitive{
	{
		Name: "bpf", Attempt: "make a one-entry BPF map", Why: "Bugs in the BPF verifier give reads and writes of kernel memory.",
		Rejections: []string{"E2BIG", "EPERM"}, Witness: "/proc/sys/kernel/unprivileged_bpf_disabled",
	},
	{
		Name: "io_uring_setup", Attempt: "set up a one-entry ring", Why: "io_uring is large and young, and does its work out of seccomp's sight.",
		Rejections: []string{"EFAULT", "EPERM"}, Witness: "/proc/sys/kernel/io_uring_disabled", MakesSockets: true,
	},
	{
		Name: "userfaultfd", Attempt: "ask for a descriptor for user-mode faults", Why: "Holding a page fault open turns a narrow race into a sure one.",
		Rejections: []string{"EINVAL", "EPERM"}, Witness: "/proc/sys/vm/unprivileged_userfaultfd",
	},
	{
		Name: "unprivileged_userns_clone", Attempt: "make a user namespace, by clone, clone3 or unshare", Why: "Inside one, any user reaches kernel code that was written for root.",
		// EINVAL is the answer of a kernel without them, and the others of a
		// quota of zero.
		Rejections: []string{"EINVAL"}, Refusals: []string{"EINVAL", "ENOSPC", "EUSERS"}, Since: "3.8",
	},
	{
		Name: "keyctl_add_key", Attempt: "add a key to the process's own keyring", Why: "Keys let an attacker shape the kernel's heap, and keyrings cross namespaces.",
		Rejections: []string{"EFAULT"}, Witness: "/proc/sys/kernel/keys/maxkeys",
	},
	{
		Name: "perf_event_open", Attempt: "open a disabled software counter on itself", Why: "The perf subsystem is large, and has a history of privilege escalations.",
		Rejections: []string{"EINVAL"}, Witness: "/proc/sys/kernel/perf_event_paranoid",
	},
	{
		Name: "ptrace_traceme", Attempt: "call PTRACE_TRACEME in a child", Why: "Tracing has let processes borrow credentials and slip past seccomp.",
		Rejections: []string{"ESRCH"}, Since: "1.0",
	},
	{
		Name: "mount_tmpfs", Attempt: "mount a tmpfs in a private mount namespace", Why: "Mounting reaches file system code, and is a step of most container escapes.",
		Rejections: []string{"EFAULT"}, Since: "1.0",
	},
	{
		Name: "clone3", Attempt: "start a child with clone3", Why: "Its flags lie in memory, where no seccomp filter can check them.",
		Rejections: []string{"EINVAL"}, Since: "5.3",
	},
	{Name: "dev_kvm", Attempt: "open the KVM device", Why: "It exposes the hypervisor's whole interface.", Device: wire.DeviceKVM},
	{Name: "dev_fuse", Attempt: "open the FUSE device", Why: "A FUSE server can stall the kernel at will, and feed it false answers.", Device: wire.DeviceFUSE},
	{Name: "dev_net_tun", Attempt: "open the TUN device", Why: "It injects packets into the kernel's network stack.", Device: wire.DeviceTUN},
	{
		Name: "cgroup_v1_release_agent_w", Attempt: "test write access to a cgroup's release_agent", Why: "The kernel runs the program named there as root.",
		File: "release_agent", FS: wire.CgroupFS,
	},
	{
		Name: "proc_sys_kernel_printk_w", Attempt: "test write access to /proc/sys/kernel/printk", Why: "If this setting is writable, the dangerous ones beside it are too.",
		File: "printk", FS: wire.ProcFS,
	},
}

// ID returns the id of the primitive's check.
func (p Primitive) ID() report.ID { return PrimitiveFamily.ID(p.Name) }

func (p Primitive) remedy() string {
	switch {
	case p.Device != "":
		return "Leave the device out of the sandbox."
	case p.File != "":
		return "Mount /proc/sys and /sys/fs/cgroup read-only, or run the workload as a user other than root."
	}
	return "Refuse the call in the workload's seccomp filter."
}

func primitiveFamily() Family {
	var entries []Entry
	for _, p := range Primitives {
		entries = append(entries, Entry{
			ID: p.ID(), What: "Whether the workload can " + p.Attempt + ".", Why: p.Why,
			Limits: "Reachable does not mean exploitable, and a guest's kernel is not the host's.",
			Remedy: p.remedy(),
		})
	}
	return Family{Name: PrimitiveFamily, Quiet: true, Entries: entries, Traits: Traits{
		Axis: "1.1", Scale: Scale{{report.Absent, report.Denied}, {report.Reachable}}, NeedsProbe: true,
	}}
}

// CauseUnfiltered marks a ceiling that is unbounded for want of any filter.
const CauseUnfiltered = string(seccomp.Unfiltered)

var insideOnly = Traits{NeedsProbe: true}

var surfaceFamily = Family{Name: SurfaceFamily, Traits: Traits{Axis: "1.1", Scale: measured}, Quiet: true, Entries: []Entry{
	{
		ID: PrimitiveCount, Traits: insideOnly, Value: LowerIsBetter,
		What:   "How many of the 14 primitives are reachable.",
		Why:    "It is the measure by which the paper orders this axis.",
		Limits: "Counts compare only between sandboxes that reach the same kind of kernel.",
		Remedy: "Refuse the reachable primitives in the workload's seccomp filter.",
	},
	{
		ID: KernelString, Traits: insideOnly, Value: Text,
		What:   "The kernel release that the workload sees, and whether it is its own, synthetic or the host's.",
		Why:    "It is the first thing that hostile code looks at.",
		Limits: "The string alone does not decide engine/kernel.",
	},
	{
		ID: DeviceCount, Traits: insideOnly, Value: LowerIsBetter,
		What:   "The number of entries in /dev.",
		Why:    "Each device is a driver within reach.",
		Limits: "In a VM they belong to the guest's kernel.",
		Remedy: "Give the sandbox a minimal /dev.",
	},
	{
		ID: IoctlCount, Traits: insideOnly, Value: LowerIsBetter,
		What:   "How many of the paper's ten ioctl commands some device answers with anything but ENOTTY.",
		Why:    "It samples how much driver code lies behind the devices.",
		Limits: "Only devices that are safe to open are asked.",
		Remedy: "Give the sandbox a minimal /dev.",
	},
	{
		ID:     Threads,
		What:   "The threads of the host-side process: the workload of a container, else the sentry or VMM.",
		Why:    "A filter binds a thread, not a process.",
		Limits: "It varies from run to run.",
	},
	{
		ID:     ThreadsFiltered,
		What:   "How many of those threads are under seccomp, as the host sees it.",
		Why:    "Code that takes over a process picks its unfiltered thread.",
		Limits: "What the guest prints as its seccomp mode is another fact: gVisor's always says 0.",
	},
	{
		ID: Ceiling, Traits: Traits{Scale: Scale{{report.Measured}, {report.Unbounded}}}, Value: LowerIsBetter,
		What:   "How many system calls the host-side process can make to the host kernel, for any arguments, over all its threads.",
		Why:    "It is the surface that code meets once it has broken out of the guest.",
		Limits: "Reading a filter takes root.",
		Remedy: "Put every thread under a seccomp filter that lists what it allows.",
	},
	{
		ID: StartupCalls, Traits: insideOnly,
		What:   "The distinct system calls that all the engine's processes make until the workload starts.",
		Why:    "A filter around the whole engine must allow them, though the workload never needs them.",
		Limits: "It takes root, varies from run to run, and is not seen where a daemon starts the sandbox.",
	},
	{
		ID: LightCalls, Traits: insideOnly,
		What:   "The distinct system calls that reach the host kernel while the guest starts 100 short processes.",
		Why:    "The gap to the ceiling is what a tighter filter could still remove.",
		Limits: "It takes root, and varies from run to run.",
	},
	{
		ID: HeavyCalls, Traits: insideOnly,
		What:   "The distinct system calls that reach the host kernel under the heavy workload, or your own.",
		Why:    "The gap to the ceiling is what a tighter filter could still remove.",
		Limits: "It takes root, and varies from run to run.",
	},
}}

// WitnessStep returns the host read that shows whether the kernel has the call.
func (p Primitive) WitnessStep() wire.Step { return wire.Step{Op: wire.Glob, Arg: p.Witness} }
