package assess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// This file judges which features of the host's kernel a sandbox can use. Each
// condition is itself a check that is open, closed or unmeasured.

func features(s *sandbox) report.Checks {
	k := viewKernel(s)
	for _, f := range catalog.Features {
		c := k.feature(f)
		if c.ID, c.Reason = f.ID, sentence(c.Reason); c.Result == report.Open {
			c.Cause = cmp.Or(c.Cause, catalog.CauseCall)
			_, c.Remedy = f.Closer(c.Cause)
		}
		k.judged = append(k.judged, c)
	}
	return k.judged
}

func unknown(reason string) report.Check { return report.Missing("", reason) }

// first returns the first check with a result, going by the order of the results.
func first(checks []report.Check, results ...report.Result) report.Check {
	return slices.MinFunc(checks, func(a, b report.Check) int { return slices.Index(results, a.Result) - slices.Index(results, b.Result) })
}

func anyOf(checks ...report.Check) report.Check {
	return first(checks, report.Open, report.Unmeasured, report.Closed)
}

// allOf is open for the first one's reason.
func allOf(checks ...report.Check) report.Check {
	return first(checks, report.Closed, report.Unmeasured, report.Open)
}

func because(cause string, c report.Check) report.Check {
	if c.Result == report.Open {
		c.Cause = cause
	}
	return c
}

func (k *kernelView) feature(f catalog.Feature) report.Check {
	switch {
	case k.Revision == 0:
		return report.Check{Result: report.Unmeasured, Cause: catalog.CauseNotCollected, Reason: "the release that took this evidence did not look. Audit again"}
	case k.kernel == report.EngineKernel:
		return closed("the sentry answers the workload's calls itself")
	case k.kernel == report.GuestKernel:
		return k.throughVMM(f)
	case !k.onHostKernel:
		return unknown("the kernel was not identified. " + k.unseen())
	case k.Linux == nil:
		return unknown("the host's kernel was not read. Audit again")
	}
	if lacks := k.Linux.Lacks(f.Parts...); lacks != "" {
		return closed(lacks)
	}
	switch {
	case f.Primitive != "":
		return k.tried(f)
	case f.Capability.Name != "":
		return allOf(k.capable(f), k.entrance(f))
	case f.ID == catalog.Tracing:
		return allOf(k.privilegedNeighbour(), k.entrance(f))
	case f.ID == catalog.KernelTLS:
		return allOf(k.entrance(f), k.loadsTLS())
	case f.ID == catalog.XFS:
		return because(catalog.CauseGiven, k.xfs())
	case f.ID == catalog.KVM:
		return k.device(wire.DeviceKVM, "/dev/kvm")
	case f.ID == catalog.KVMNesting:
		return allOf(k.nesting(), k.judged.Get(catalog.KVM))
	case f.ID == catalog.TAP:
		// Making an interface takes what configuring one does.
		return allOf(k.device(wire.DeviceTUN, "/dev/net/tun"), k.configuresNetwork())
	case len(f.Devices) > 0:
		return because(catalog.CauseGiven, k.devices(f))
	}
	return k.entrance(f)
}

// configuresNetwork says whether the workload can have CAP_NET_ADMIN over a network.
func (k *kernelView) configuresNetwork() report.Check {
	netfilter, _ := catalog.FeatureNamed("netfilter")
	return k.capable(netfilter)
}

// loadsTLS says whether the module is there, or could be fetched. TCP_ULP loads it
// only for a caller with the host's CAP_NET_ADMIN (net/ipv4/tcp_ulp.c). With that of
// any namespace, making a bond brings it in.
func (k *kernelView) loadsTLS() report.Check {
	if k.Linux.Part("TLS") != report.Loadable || k.Linux.Lacks("XFRM_ESPINTCP") == "" {
		return open("")
	}
	c := k.configuresNetwork()
	if c.Result == report.Closed {
		return closed("the module tls is not loaded, and loading it takes CAP_NET_ADMIN")
	}
	return c
}

// throughVMM judges a guest, which reaches the host's kernel only by what its
// VMM has open.
func (k *kernelView) throughVMM(f catalog.Feature) report.Check {
	has := k.subject.Handles
	switch {
	case !f.ThroughVMM():
		return closed("the guest's own kernel answers the workload's calls")
	case has == nil:
		return unknown("the VMM's descriptors were not read. Run as root")
	case f.ID == catalog.TAP && has.TAP:
		return because(catalog.CauseGiven, open("the VMM has a TAP device of the host"))
	case f.ID == catalog.TAP:
		return closed("the VMM has no TAP device")
	case !has.KVM:
		return closed("the VMM emulates the processor, and does not use KVM")
	case f.ID == catalog.KVM:
		return because(catalog.CauseNeeded, open("the guest runs on the host's KVM"))
	}
	flag := k.Guest.Item(catalog.FactsStep, "cpuid/virtualization")
	switch {
	case len(flag.Data) > 0:
		return allOf(because(catalog.CauseGiven, open("the guest's processor offers "+short(string(flag.Data)))), k.nesting())
	case flag.OK():
		return closed("the guest's processor offers no virtualization")
	}
	return allOf(unknown("only a probe sees the guest's processor. Audit the same settings"), k.nesting())
}

// nesting says whether the host's KVM lets a guest have guests.
func (k *kernelView) nesting() report.Check {
	switch cmp.Or(k.setting(linux.NestedIntel), k.setting(linux.NestedAMD)) {
	case "N", "0":
		return closed("the host's KVM has nesting turned off")
	case "":
		return because(catalog.CauseGiven, open("it has KVM, and nothing shows that nesting is off"))
	}
	return because(catalog.CauseGiven, open("it has KVM, and the host has nesting turned on"))
}

// entrance says whether a call that leads to the feature gets to the kernel.
func (k *kernelView) entrance(f catalog.Feature) report.Check {
	var ways []report.Check
	for _, name := range f.Sockets {
		// The security modules see a socket by whichever route it is made.
		if made := k.Guest.Item(catalog.FeaturesStep, name).Items; len(made) > 0 && made[0].Errno == "EACCES" {
			return closed("a security module refuses the socket (EACCES)")
		}
		ways = append(ways, k.through(catalog.SocketCall(name), name))
	}
	for _, call := range f.Calls {
		ways = append(ways, k.through(call, call.Name))
	}
	if f.Ring {
		ring := k.judged.Get(catalog.IOURing)
		if ring.Result == report.Open {
			ring = open("the filter refuses the call, but io_uring does the same work out of its sight")
		}
		ways = append(ways, ring)
	}
	c := anyOf(ways...)
	if c.Result == report.Open && len(f.Parts) > 0 && k.Linux.Part(f.Parts[0]) == report.Loadable && f.Module != "" {
		c.Reason += ", and the module " + f.Module + " would be loaded on demand"
	}
	return c
}

// tried judges a feature that the probe has attempted. The attempt stands, unless
// the workload has a way that the probe did not take.
func (k *kernelView) tried(f catalog.Feature) report.Check {
	p := catalog.Primitives[slices.IndexFunc(catalog.Primitives, func(p catalog.Primitive) bool { return p.Name == f.Primitive })]
	attempt := syscallPrimitive(k.sandbox, p)
	if attempt.Result == report.Reachable {
		return open("the probe could " + p.Attempt)
	}
	if attempt.Result == report.Absent {
		return closed("the kernel has no such call")
	}
	inferred := allOf(k.entrance(f), k.permitted(f.ID))
	if attempt.Result != report.Denied {
		return inferred
	}
	otherRoute := attempt.Cause != "" && k.query != nil
	otherUser := attempt.Cause == "" && k.onHost(k.attainable&^k.held, privilegeFor[f.ID])
	if inferred.Result == report.Open && (otherRoute || otherUser) {
		if otherUser {
			inferred.Reason = "a set-user-ID program would give it the capability"
		}
		return inferred
	}
	return closed("the attempt was refused: " + attempt.Reason)
}

// capable says whether the workload can have the feature's capability over a
// namespace of the kind that it needs.
func (k *kernelView) capable(f catalog.Feature) report.Check {
	const cloneNewNS, cloneNewNet = 0x20000, 0x40000000
	name, bit := "CAP_"+f.Capability.Name, evidence.Caps(1)<<f.Capability.Bit
	kind, flag := "net", uint32(cloneNewNet)
	if f.ID == catalog.Mounting {
		kind, flag = "mnt", cloneNewNS
	}
	fresh := k.newNamespace(flag, kind == "net")

	direct := closed("it does not have " + name)
	switch {
	case k.held&bit != 0:
		direct = open("it holds " + name)
	case k.attainable&bit != 0:
		direct = open("a set-user-ID program would give it " + name)
	case k.subject == nil:
		direct = unknown("whether it could regain " + name + " is not known. " + k.unseen())
	}
	// What it holds in a user namespace of its own does not count over the host's.
	if shared, _ := k.shares(kind); direct.Result == report.Open && k.ownUsers && shared {
		if k.attainable&capSysAdmin == 0 || fresh.Result == report.Closed {
			direct = closed("its " + name + " counts over no namespace that it has or can make")
		}
	}

	users := k.judged.Get(catalog.UserNamespaces)
	if users.Result == report.Open {
		users = open("it can make a user namespace, and have " + name + " there")
	}
	if tried := k.Guest.Item(catalog.FeaturesStep, wire.NetworkNamespace).Items; len(tried) > 0 && refusal(tried[0].Errno) && k.setting(linux.UserNamespaceByRule) == "1" {
		users = closed("AppArmor allows it no capability in a new user namespace")
	}
	switch users = allOf(users, fresh); {
	case direct.Result == report.Open && users.Result == report.Open:
		return because(catalog.CauseBoth, open(direct.Reason+", and it can make a user namespace"))
	case direct.Result == report.Closed && users.Result == report.Closed:
		return closed(direct.Reason + ", nor can it have that in a new user namespace")
	}
	return anyOf(because(catalog.CauseCapability, direct), because(catalog.CauseUserNamespace, users))
}

// newNamespace says whether a process with the capability could make one.
func (k *kernelView) newNamespace(flag uint32, network bool) report.Check {
	tried := k.Guest.Item(catalog.FeaturesStep, wire.NetworkNamespace)
	switch {
	case network && (k.setting(linux.NetNamespaceQuota) == "0" || tried.Errno == "ENOSPC"):
		return closed("it may make no more network namespaces")
	case tried.OK() || k.query == nil: // no filter is known to tell one kind from another
		return open("")
	}
	var ways []report.Check
	for _, call := range catalog.NewNamespace(flag) {
		ways = append(ways, k.through(call, ""))
	}
	return anyOf(ways...)
}

// privilegedNeighbour says whether the workload can have a process beside it that
// is more privileged than itself.
func (k *kernelView) privilegedNeighbour() report.Check {
	const capSysPtrace = 1 << 19
	shared, known := k.shares("pid")
	switch scope := k.setting(linux.PtraceScope); {
	case scope == "3" || scope == "2" && k.attainable&capSysPtrace == 0 && k.judged.Get(catalog.UserNamespaces).Result == report.Closed:
		return closed("the host's " + linux.PtraceScope + " is " + scope)
	case !known:
		return unknown(k.unseen())
	case shared:
		return open("it shares the host's processes")
	case !k.everyThread(func(t evidence.Thread) bool { return t.NoNewPrivs }):
		return open("it can start a set-user-ID program, and inspect it")
	}
	return closed("it sees no process of the host, and can start no privileged one")
}

// device judges a feature that opening one device gives.
func (k *kernelView) device(number, name string) report.Check {
	switch c := devicePrimitive(k.sandbox, catalog.Primitive{Device: number}); c.Result {
	case report.Reachable:
		return because(catalog.CauseGiven, open("it can open "+name))
	case report.Unmeasured:
		return c
	}
	return anyOf(closed("it cannot open "+name), k.makesNode(name))
}

// makesNode is open if mknod would give the workload a device of the host whose
// path there matches.
func (k *kernelView) makesNode(pattern string) report.Check {
	switch {
	case k.subject == nil:
	case slices.ContainsFunc(k.subject.Makeable, func(i wire.Item) bool { matched, _ := path.Match(pattern, i.Name); return matched }):
		return because(catalog.CauseGiven, open("mknod would give it "+pattern))
	case k.subject.MakeableUnread != "":
		return unknown(k.subject.MakeableUnread)
	}
	return closed("")
}

func (k *kernelView) devices(f catalog.Feature) report.Check {
	ways := []report.Check{closed("it has no such device")}
	for _, pattern := range f.Devices {
		ways = append(ways, k.makesNode(pattern))
		r, ok := k.Guest.Get(catalog.DeviceStep(pattern))
		if k.Running != nil {
			r.Items = k.surveyed(wire.Char)
			ways = append(ways, k.unlessSurveyed(closed("")))
		} else if !ok {
			ways = append(ways, unknown("the probe did not report it"))
		}
		for _, i := range r.Items {
			if matched, _ := path.Match(pattern, i.Name); matched && i.Node != nil && i.Node.Type == wire.Char && !i.Node.NoDev && (i.Node.ReadErrno == "" || i.Node.WriteErrno == "") {
				return open("it may open " + strings.TrimSuffix(strings.TrimSuffix(pattern, "/*"), "/*"))
			}
		}
	}
	return anyOf(ways...)
}

// xfs looks for a writable mount that is XFS, or an overlay whose upper folder is.
func (k *kernelView) xfs() report.Check {
	own := k.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data
	if k.subject != nil && len(k.subject.MountInfo) > 0 {
		own = k.subject.MountInfo
	}
	if len(own) == 0 {
		return unknown("its mounts were not read. Mount /proc in it, or run as root")
	}
	host := mountinfo.Parse(k.Before.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data)
	for _, m := range mountinfo.Parse(own) {
		readOnly := slices.ContainsFunc(k.surveyed(wire.Dir), func(i wire.Item) bool { return i.Name == m.Point && i.Node.ReadOnly })
		if _, upper, ok := strings.Cut(m.SuperOptions, "upperdir="); ok && m.Type == "overlay" {
			upper, _, _ = strings.Cut(upper, ",")
			m.Type = typeUnder(host, upper)
		}
		if m.Type == "xfs" && !readOnly {
			return open("it can write to a file system that is XFS")
		}
	}
	return closed("nothing that it can write to is on XFS")
}

// typeUnder returns the type of the file system that holds a path.
func typeUnder(mounts []mountinfo.Mount, name string) string {
	var holder mountinfo.Mount
	for _, m := range mounts {
		if strings.HasPrefix(name+"/", strings.TrimSuffix(m.Point, "/")+"/") && len(m.Point) >= len(holder.Point) {
			holder = m
		}
	}
	return holder.Type
}
