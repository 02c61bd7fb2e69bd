package assess_test

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// onKernel gives the host a kernel of which only these settings are known, as pairs
// of a name and a value.
func onKernel(settings ...string) change {
	return func(ev *evidence.Target) {
		ev.Revision, ev.Linux = 1, &evidence.Linux{Settings: map[string]string{}}
		for i := 0; i < len(settings); i += 2 {
			ev.Linux.Settings[settings[i]] = settings[i+1]
		}
	}
}

func withPart(option string, state report.PartState) change {
	return func(ev *evidence.Target) { ev.Linux.Parts = map[report.PartState][]string{state: {option}} }
}

func TestFeatures(t *testing.T) {
	const netAdmin = 1 << 12
	allowing := func(calls ...string) change { return filteredBy(filter(seccomp.Allow, refuse, calls...)) }
	hostUsers := process(func(p *evidence.Process) { p.Namespaces["user"] = namespaces("4026531836")["user"] })
	unread := process(func(p *evidence.Process) { p.Stacks, p.StacksUnread = nil, "run as root" })
	vmm := func(h evidence.Handles) change { return process(func(p *evidence.Process) { p.Handles = &h }) }
	mounts := func(table string) change { return process(func(p *evidence.Process) { p.MountInfo = []byte(table) }) }
	tlsUnloaded := func(ev *evidence.Target) {
		ev.Linux.Parts = map[report.PartState][]string{report.Loadable: {"TLS"}, report.NotBuilt: {"XFRM_ESPINTCP"}}
	}
	const overlay = "1 0 0:9 / / rw - overlay o rw,upperdir=/var/lib/u,workdir=/w\n"
	node := func(name string) change {
		return answers(catalog.DeviceStep("/dev/snd/*"), wire.Item{Name: name, Node: &wire.Node{Type: wire.Char}})
	}
	check(t, []row{
		{"tight", container(onKernel(), allowing("read")), "feature/af-alg=closed; feature/io-uring=closed; feature/netfilter=closed; feature/ktls=closed; feature/ptrace=closed"},
		{"sockets", container(onKernel(), allowing("socket")), "feature/af-alg=open; feature/af-rxrpc=open; feature/af-packet=closed; feature/netfilter=closed"},
		{"through io_uring", container(onKernel(), allowing("io_uring_setup")), "feature/af-alg=open; feature/af-alg~io_uring; feature/ktls=open"},
		{"io_uring turned off", container(onKernel(linux.IOURingDisabled, "2"), allowing("io_uring_setup")), "feature/io-uring=closed; feature/af-alg=closed"},
		{"not built", container(onKernel(), withPart("CRYPTO_USER_API", report.NotBuilt), allowing("socket")), "feature/af-alg=closed; feature/sctp=open"},
		{"loads on demand", container(onKernel(), withPart("CRYPTO_USER_API", report.Loadable), allowing("socket")), "feature/af-alg=open; feature/af-alg~on demand"},
		{"tls unloaded", container(onKernel(), tlsUnloaded, allowing("setsockopt")), "feature/ktls=closed"},
		{"tls within loading", container(onKernel(), tlsUnloaded, allowing("setsockopt"), holding(netAdmin)), "feature/ktls=open"},
		{"tls loaded", container(onKernel(), withPart("TLS", report.Loaded), allowing("setsockopt")), "feature/ktls=open"},
		{"refused by AppArmor", container(onKernel(), allowing("socket"), answers(catalog.FeaturesStep, wire.Item{Name: "alg", Items: []wire.Item{{Errno: "EACCES"}}})), "feature/af-alg=closed"},
		{"capability", container(onKernel(), allowing("socket"), holding(netAdmin)), "feature/netfilter=open; feature/xfrm=open; feature/af-packet=closed"},
		{"regained", container(onKernel(), allowing("socket"), regaining(netAdmin)), "feature/net-sched=open; feature/net-sched~set-user-ID"},
		{"capability over another's network", container(onKernel(), allowing("socket"), holding(netAdmin), sharing("net")), "feature/netfilter=closed"},
		{"user namespace", container(onKernel(), hostUsers, allowing("socket", "unshare", "mount")), "feature/netfilter=open; feature/mount=open; feature/af-packet~user namespace"},
		{"no user namespaces", container(onKernel(linux.UserNamespaceQuota, "0"), hostUsers, allowing("socket", "unshare")), "feature/user-namespaces=closed; feature/netfilter=closed"},
		{"no network namespaces", container(onKernel(linux.NetNamespaceQuota, "0"), hostUsers, allowing("socket", "clone3", "fsopen")), "feature/netfilter=closed; feature/mount=open"},
		{"BPF for root alone", container(onKernel(linux.BPFDisabled, "2"), hostUsers, allowing("bpf")), "feature/bpf=closed"},
		{"BPF with the capability", container(onKernel(linux.BPFDisabled, "2"), hostUsers, allowing("bpf"), holding(1<<39)), "feature/bpf=open"},
		{"ptrace beside the host", container(onKernel(), allowing("pidfd_getfd"), sharing("pid")), "feature/ptrace=open"},
		{"ptrace alone", container(onKernel(), allowing("ptrace")), "feature/ptrace=closed"},
		{"filters unread", container(onKernel(), unread), "feature/af-alg=unmeasured; feature/io-uring=unmeasured"},
		{"overlay on XFS", container(onKernel(), mounts(overlay), hostFile(catalog.MountsStep.Arg, "1 0 8:1 / / rw - ext4 a rw\n2 1 8:2 / /var rw - xfs b rw\n")), "feature/xfs=open"},
		{"overlay beside XFS", container(onKernel(), mounts(overlay), hostFile(catalog.MountsStep.Arg, "1 0 8:1 / / rw - ext4 a rw\n2 1 8:2 / /var/l rw - xfs b rw\n")), "feature/xfs=closed"},
		{"sound", container(onKernel(), node("/dev/snd/controlC0")), "feature/sound=open"},
		{"no sound", container(onKernel(), answers(catalog.DeviceStep("/dev/snd/*"))), "feature/sound=closed"},
		{"sentry", gVisor(onKernel(), allowing("socket", "io_uring_setup")), "feature/af-alg=closed; feature/io-uring=closed; feature/kvm=closed"},
		{"guest", microVM(onKernel(), vmm(evidence.Handles{KVM: true, TAP: true}), guestFact("cpuid/virtualization", "")), "feature/kvm=open; feature/tap=open; feature/kvm-nested=closed; feature/af-alg=closed"},
		{"nesting guest", microVM(onKernel(), vmm(evidence.Handles{KVM: true}), guestFact("cpuid/virtualization", "vmx")), "feature/kvm-nested=open; feature/tap=closed"},
		{"VMM unread", microVM(onKernel()), "feature/kvm=unmeasured; feature/tap=unmeasured; feature/bpf=closed"},
		{"not found", container(onKernel(), notFound), "feature/af-alg=unmeasured; feature/kvm=unmeasured"},
	})
}

// The probe's attempt stands, unless the workload has a way that it did not take.
func TestFeaturesThatWereTried(t *testing.T) {
	const capBPF = 1 << 39
	tried := func(name, errno string) change {
		return answers(catalog.PrimitivesStep, wire.Item{Name: name, Errno: errno})
	}
	asked := func(items ...wire.Item) change { return answers(catalog.FeaturesStep, items...) }
	allowing := func(calls ...string) change { return filteredBy(filter(seccomp.Allow, refuse, calls...)) }
	hostUsers := process(func(p *evidence.Process) { p.Namespaces["user"] = namespaces("4026531836")["user"] })
	makeable := func(name string) change {
		return process(func(p *evidence.Process) { p.Makeable = []wire.Item{{Name: name}} })
	}
	confined := wire.Item{Name: wire.NetworkNamespace, Items: []wire.Item{{Errno: "EPERM"}}}
	check(t, []row{
		{"it worked", container(onKernel(), allowing("bpf"), tried("bpf", "")), "feature/bpf=open"},
		{"no such call", container(onKernel(), allowing("userfaultfd"), tried("userfaultfd", "ENOSYS")), "feature/userfaultfd=closed"},
		{"refused", container(onKernel(), hostUsers, allowing("bpf"), tried("bpf", "EPERM")), "feature/bpf=closed"},
		{"refused to this user", container(onKernel(), hostUsers, allowing("bpf"), regaining(capBPF), tried("bpf", "EPERM")), "feature/bpf=open; feature/bpf~set-user-ID"},
		{"filters unread", container(onKernel(), unreadFilter, asked(wire.Item{Name: "alg"}, wire.Item{Name: "vsock", Errno: "EPERM"}), tried("io_uring_setup", "EPERM")),
			"feature/af-alg=open; feature/af-vsock=closed"},
		{"AppArmor's user namespaces", container(onKernel(linux.UserNamespaceByRule, "1"), hostUsers, allowing("socket", "unshare"), tried("unprivileged_userns_clone", ""), asked(confined)),
			"feature/user-namespaces=open; feature/netfilter=closed"},
		{"mknod", container(onKernel(linux.NestedAMD, "1"), makeable("/dev/kvm")), "feature/kvm=open; feature/kvm-nested=open; feature/tap=closed"},
		{"no nesting", container(onKernel(linux.NestedIntel, "N"), makeable("/dev/kvm")), "feature/kvm=open; feature/kvm-nested=closed"},
	})
}

func TestPrimitivesOfARunningSandbox(t *testing.T) {
	allowing := func(calls ...string) change { return filteredBy(filter(seccomp.Allow, refuse, calls...)) }
	hostUsers := process(func(p *evidence.Process) { p.Namespaces["user"] = namespaces("4026531836")["user"] })
	unconfined := thread(func(t *evidence.Thread) { t.Label = "unconfined" })
	loose := allowing("unshare", "mount", "ptrace", "io_uring_setup", "bpf", "socket")
	check(t, []row{
		{"tight", container(onKernel(), allowing("read"), inspected), "primitive/bpf=denied; primitive/mount_tmpfs=denied; primitive/clone3=denied; feature/af-alg=closed"},
		{"loose", container(onKernel(), hostUsers, unconfined, loose, inspected),
			"primitive/bpf=reachable; primitive/bpf~not tried; primitive/mount_tmpfs=reachable; primitive/ptrace_traceme=reachable; primitive/clone3=denied; feature/netfilter=open"},
		{"the host forbids", container(onKernel(linux.IOURingDisabled, "1", linux.IOURingGroup, "-1", linux.UserNamespaceClone, "0"), hostUsers, loose, inspected),
			"primitive/io_uring_setup=denied; primitive/unprivileged_userns_clone=denied; feature/netfilter=closed"},
		{"only a probe can tell", container(onKernel(linux.PtraceScope, "2", linux.IOURingDisabled, "1", linux.IOURingGroup, "7"), hostUsers, loose, inspected),
			"primitive/mount_tmpfs=unmeasured; primitive/ptrace_traceme=unmeasured; primitive/io_uring_setup=unmeasured"},
		{"without --filters", container(onKernel(), unreadFilter, inspected), "primitive/bpf=unmeasured; feature/af-alg=unmeasured"},
	})
}
