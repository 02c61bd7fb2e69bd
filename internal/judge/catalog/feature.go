package catalog

import (
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// FeatureFamily says which parts of the host's kernel a sandbox can reach.
const FeatureFamily report.Family = "feature"

// The features that are judged in a way of their own.
const (
	UserNamespaces report.ID = "feature/user-namespaces"
	IOURing        report.ID = "feature/io-uring"
	BPF            report.ID = "feature/bpf"
	PerfEvents     report.ID = "feature/perf-events"
	Tracing        report.ID = "feature/ptrace"
	Mounting       report.ID = "feature/mount"
	KernelTLS      report.ID = "feature/ktls"
	XFS            report.ID = "feature/xfs"
	KVM            report.ID = "feature/kvm"
	KVMNesting     report.ID = "feature/kvm-nested"
	TAP            report.ID = "feature/tap"
)

// The causes of an open feature. Each has its own way to be closed.
const (
	CauseCall          = "call"
	CauseCapability    = "capability"
	CauseUserNamespace = "user-namespace"
	// CauseBoth is a capability that is held, and that a user namespace would give.
	CauseBoth = "capability-and-user-namespace"
	// CauseGiven is a device or a file system that the sandbox was given.
	CauseGiven = "given"
	// CauseNeeded is what a virtual machine cannot do without.
	CauseNeeded = "needed"
)

// Capability is one of capabilities(7), by its name less CAP_, and its bit.
type Capability struct {
	Name string
	Bit  int
}

var (
	netAdmin = Capability{"NET_ADMIN", 12}
	netRaw   = Capability{"NET_RAW", 13}
	sysAdmin = Capability{"SYS_ADMIN", 21}
)

// Feature is a part of the kernel that some of its flaws need.
type Feature struct {
	ID report.ID
	// Title completes "It can use".
	Title, Why string
	// Parts are build options, as in linux.Parts. The kernel needs one of them.
	Parts []string
	// Sockets, by their names in wire.Sockets, and Calls lead to it. One is enough.
	Sockets []string
	Calls   []seccomp.Call
	// Ring is set if io_uring can do the work of those, where no filter sees it.
	Ring bool
	// Capability is needed as well. It may be held in a new user namespace.
	Capability Capability
	// Module is loaded when it is first used.
	Module string
	// Primitive names the attempt that tries it.
	Primitive string
	// Devices are patterns for the nodes that lead to it.
	Devices []string
	// Setting and Remedy say how to close it, where the rest does not tell.
	Setting, Remedy string
}

const cloneNewUser = 0x10000000

// NewNamespace returns the calls that make namespaces, by a flag of clone(2).
// clone3 takes its flags in memory, where a filter cannot look.
func NewNamespace(flag uint32) []seccomp.Call {
	with := []seccomp.Arg{{Mask: flag, Value: flag}}
	return []seccomp.Call{{Name: "unshare", Args: with}, {Name: "clone", Args: with}, {Name: "clone3"}}
}

func calls(names ...string) (all []seccomp.Call) {
	for _, name := range names {
		all = append(all, seccomp.Call{Name: name})
	}
	return all
}

func socketFeature(name, family, part, module, why string, sockets ...string) Feature {
	return Feature{ID: FeatureFamily.ID(name), Title: family + " sockets", Why: why, Parts: []string{part}, Module: module, Sockets: sockets, Ring: true}
}

// Features holds those that can open others first.
var Features = []Feature{
	{
		ID: UserNamespaces, Title: "user namespaces", Why: "Inside one, any user reaches kernel code that was written for root.",
		Parts: []string{"USER_NS"}, Calls: NewNamespace(cloneNewUser), Primitive: "unprivileged_userns_clone", Remedy: refuseUserNamespaces,
	},
	{
		ID: IOURing, Title: "io_uring", Why: "It is large and young, and makes sockets out of a filter's sight.",
		Parts: []string{"IO_URING"}, Calls: calls("io_uring_setup"), Primitive: "io_uring_setup",
		Remedy: "Refuse io_uring_setup in the seccomp profile, or set the host's kernel.io_uring_disabled=2.",
	},
	{
		ID: BPF, Title: "BPF", Why: "Flaws in its verifier and its maps give reads and writes of kernel memory.",
		Parts: []string{"BPF_SYSCALL"}, Calls: calls("bpf"), Primitive: "bpf",
		Remedy: "Refuse bpf in the seccomp profile, or set the host's kernel.unprivileged_bpf_disabled=1 and drop CAP_BPF and CAP_SYS_ADMIN.",
	},
	{
		ID: PerfEvents, Title: "perf events", Why: "The subsystem is large, and any process may count its own events.",
		Parts: []string{"PERF_EVENTS"}, Calls: calls("perf_event_open"), Primitive: "perf_event_open", Remedy: "Refuse perf_event_open in the seccomp profile.",
	},
	{
		ID: "feature/userfaultfd", Title: "userfaultfd", Why: "Holding a page fault open turns a narrow race into a sure one.",
		Parts: []string{"USERFAULTFD"}, Calls: calls("userfaultfd"), Primitive: "userfaultfd", Remedy: "Refuse userfaultfd in the seccomp profile.",
	},
	{
		ID: "feature/keyring", Title: "keyrings", Why: "They cross namespaces, and request_key makes the kernel run a helper as root.",
		Parts: []string{"KEYS"}, Calls: calls("add_key", "request_key", "keyctl"), Remedy: "Refuse add_key, request_key and keyctl in the seccomp profile.",
	},
	{
		ID: Tracing, Title: "ptrace on a privileged process", Why: "A slip in the kernel's check hands over that process's memory or open files.",
		Calls: calls("ptrace", "pidfd_getfd"), Setting: "setting no-new-privileges, in a pid namespace of its own",
		Remedy: "Give it its own pid namespace and no-new-privileges (--security-opt no-new-privileges), or refuse ptrace and pidfd_getfd in the seccomp profile.",
	},
	socketFeature("af-alg", "AF_ALG", "CRYPTO_USER_API", "af_alg", "They expose every cipher of the kernel, and few programs need them.", "alg"),
	socketFeature("af-vsock", "AF_VSOCK", "VSOCKETS", "vsock", "They are for virtual machines, and any user may make them.", "vsock"),
	socketFeature("af-rxrpc", "AF_RXRPC", "AF_RXRPC", "rxrpc", "Only the AFS file system needs them, and any user may load their module.", "rxrpc"),
	socketFeature("af-rds", "AF_RDS", "RDS", "rds", "Only database clusters need them, and any user may load their module.", "rds"),
	socketFeature("sctp", "SCTP", "IP_SCTP", "sctp", "Few programs need the protocol, and any user may load its module.", "sctp", "sctp6"),
	{
		ID: "feature/af-packet", Title: "packet sockets", Why: "Their rings are shared with the kernel, and have had many races.",
		Parts: []string{"PACKET"}, Sockets: []string{"packet", "inet-packet"}, Ring: true, Capability: netRaw,
	},
	{
		ID: KernelTLS, Title: "kernel TLS", Why: "Any TCP socket can be given it, and it has had many flaws.",
		Parts: []string{"TLS", "XFRM_ESPINTCP"}, Module: "tls", Ring: true,
		Calls: []seccomp.Call{{Name: "setsockopt", Args: []seccomp.Arg{seccomp.Equals(1, 6), seccomp.Equals(2, 31)}}}, // SOL_TCP, TCP_ULP
	},
	{
		ID: "feature/netfilter", Title: "netfilter", Why: "nf_tables and its kin are the commonest way to root in recent kernels.",
		Parts: []string{"NETFILTER"}, Sockets: []string{"netlink-netfilter", "inet", "inet6"}, Ring: true, Capability: netAdmin,
	},
	{
		ID: "feature/net-sched", Title: "traffic control", Why: "Its queueing disciplines are many, old and little used.",
		Parts: []string{"NET_SCHED"}, Sockets: []string{"netlink-route"}, Ring: true, Capability: netAdmin,
	},
	{
		ID: "feature/xfrm", Title: "IPsec", Why: "It decrypts in place, and has written into pages that were not its own.",
		Parts: []string{"XFRM"}, Sockets: []string{"netlink-xfrm", "key", "netlink-route"}, Ring: true, Capability: netAdmin,
	},
	{
		ID: Mounting, Title: "mounting", Why: "It reaches the code of file systems, with options of the caller's choosing.",
		Calls: calls("mount", "fsopen"), Capability: sysAdmin,
	},
	{
		ID: XFS, Title: "a writable XFS file system", Why: "Its copy-on-write code runs for any user who can write a file.",
		Parts: []string{"XFS_FS"}, Setting: "keeping its writable files off XFS", Remedy: "Give it a read-only root, and its writable folders on tmpfs or another file system.",
	},
	{
		ID: "feature/sound", Title: "sound devices", Why: "Each has a large set of ioctls.", Parts: []string{"SND"},
		Devices: []string{"/dev/snd/*"}, Setting: "withholding /dev/snd", Remedy: "Do not give it /dev/snd, nor --privileged.",
	},
	{
		ID: "feature/usb", Title: "USB or emulated input devices", Why: "The kernel's drivers trust what a device says of itself.", Parts: []string{"USB", "HID"},
		Devices: []string{"/dev/bus/usb/*/*", "/dev/raw-gadget", "/dev/uhid"}, Setting: "withholding USB devices",
		Remedy: "Do not give it /dev/bus/usb, /dev/raw-gadget or /dev/uhid, nor --privileged.",
	},
	{
		ID: KVM, Title: "KVM", Why: "Whoever runs a guest's kernel drives the hypervisor's emulation.", Parts: []string{"KVM"},
		Setting: "withholding /dev/kvm", Remedy: "Do not give it /dev/kvm, nor --privileged.",
	},
	{
		ID: KVMNesting, Title: "nested KVM", Why: "It runs the hypervisor's most intricate code, shadow paging included.", Parts: []string{"KVM"},
		Setting: "turning nested virtualization off", Remedy: "Load the host's kvm_intel or kvm_amd with nested=0, or hide vmx and svm from the guest.",
	},
	{
		ID: TAP, Title: "a TAP device", Why: "The host's network stack takes its frames, offload headers and all.", Parts: []string{"TUN"},
		Setting: "withholding the TAP device", Remedy: "Give a VM no network card, or one served in user space. Do not give a container /dev/net/tun.",
	},
}

// FeatureNamed returns the feature whose id ends in name.
func FeatureNamed(name string) (Feature, bool) {
	i := slices.IndexFunc(Features, func(f Feature) bool { return f.ID.Name() == name })
	if i < 0 {
		return Feature{}, false
	}
	return Features[i], true
}

// SocketCall returns the call that makes the named one of wire.Sockets.
func SocketCall(name string) seccomp.Call {
	s := wire.Sockets[slices.IndexFunc(wire.Sockets, func(s wire.SocketKind) bool { return s.Name == name })]
	call := seccomp.Call{Name: "socket", Args: []seccomp.Arg{seccomp.Equals(0, uint32(s.Family))}}
	if !s.AnyType {
		call.Args = append(call.Args, seccomp.Arg{Index: 1, Mask: 0xf, Value: uint32(s.Type)}) // the rest are flags
	}
	if s.Protocol != wire.AnyProtocol {
		call.Args = append(call.Args, seccomp.Equals(2, uint32(s.Protocol)))
	}
	return call
}

const refuseUserNamespaces = "In the seccomp profile, refuse CLONE_NEWUSER to clone and unshare, and answer clone3 with ENOSYS. " +
	"bubblewrap has --disable-userns, and the host user.max_user_namespaces=0."

// Closer returns the one setting that closes the feature when it is open by the
// given cause, in a few words, and how to make it. The first is "" if none does.
func (f Feature) Closer(cause string) (setting, how string) {
	drop := fmt.Sprintf("Drop CAP_%s, as --cap-drop %[1]s does, and do not use --privileged.", f.Capability.Name)
	switch {
	case cause == CauseNeeded:
		return "", "A virtual machine needs it. Keep the host's kernel up to date."
	case cause == CauseUserNamespace:
		return "refusing user namespaces", refuseUserNamespaces
	case cause == CauseCapability:
		return "dropping CAP_" + f.Capability.Name, drop
	case cause == CauseBoth:
		return "dropping CAP_" + f.Capability.Name + " and refusing user namespaces", drop + " " + refuseUserNamespaces
	case f.Setting != "":
		return f.Setting, f.Remedy
	case f.Remedy != "":
		return "refusing " + f.Title, f.Remedy
	}
	filter := "allow socket only for the families and protocols that it needs"
	if len(f.Sockets) == 0 {
		filter = "refuse TCP_ULP to setsockopt"
	}
	return "refusing " + f.Title, fmt.Sprintf("%s Or, in the seccomp profile, %s, and refuse socketcall and io_uring_setup.", BlockModule(f.Module), filter)
}

// BlockModule says how to keep a module out of the host's kernel.
func BlockModule(module string) string {
	return fmt.Sprintf("If %s is a module, write \"install %[1]s /bin/false\" in a .conf file of the host's /etc/modprobe.d, and unload it.", module)
}

// FeaturesStep asks for the features, and DeviceStep for the nodes of one.
var FeaturesStep = wire.Step{Op: wire.Features}

// DeviceStep finds the nodes that match one of a feature's Devices.
func DeviceStep(pattern string) wire.Step { return wire.Step{Op: wire.Stat, Arg: pattern} }

func deviceSteps() (steps []wire.Step) {
	for _, f := range Features {
		for _, pattern := range f.Devices {
			steps = append(steps, DeviceStep(pattern))
		}
	}
	return steps
}

func featureFamily() Family {
	family := Family{Name: FeatureFamily, Traits: Traits{Scale: closedOrOpen, Since: 1}, Quiet: true}
	for _, f := range Features {
		cause, limits := CauseCall, "What a sentry or a guest's kernel serves itself is closed. A module that would load on demand is not."
		if f.Capability.Name != "" {
			cause, limits = CauseBoth, limits+" It needs CAP_"+f.Capability.Name+", which a new user namespace gives."
		}
		_, remedy := f.Closer(cause)
		family.Entries = append(family.Entries, Entry{
			ID: f.ID, What: "Whether the workload can use " + f.Title + " in the host's kernel.", Why: f.Why, Limits: limits, Remedy: remedy,
		})
	}
	return family
}

// ThroughVMM reports whether a guest can reach the feature, by way of its VMM.
func (f Feature) ThroughVMM() bool { return f.ID == KVM || f.ID == KVMNesting || f.ID == TAP }
