package assess

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// kernelView is what stands between a workload and the host's kernel: its
// filters, its capabilities and the host's settings.
type kernelView struct {
	*sandbox
	// query is nil if the filters were not read, and noFilter is set if a thread
	// has none.
	query    *seccomp.Query
	noFilter bool
	// arches are the conventions that the kernel accepts, the native one first.
	arches []seccomp.Arch

	held, attainable evidence.Caps
	// ownUsers is set if those count only in a user namespace of its own.
	ownUsers bool
	judged   report.Checks
}

// compatibility names the build options that make a kernel accept a convention.
var compatibility = map[seccomp.Arch][]string{
	seccomp.I386: {"IA32_EMULATION"}, seccomp.X32: {"X86_X32_ABI", "X86_X32"}, seccomp.ARM: {"COMPAT"},
}

// conventions returns those that the host's kernel may accept, the native one first.
func conventions(s *sandbox) []seccomp.Arch {
	native, err := seccomp.ParseArch(s.Host.Arch)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(native.Family(), func(a seccomp.Arch) bool { return s.Linux != nil && s.Linux.Lacks(compatibility[a]...) != "" })
}

func viewKernel(s *sandbox) *kernelView {
	k := &kernelView{sandbox: s}
	if s.Linux != nil {
		k.arches = conventions(s)
	}
	if s.subject == nil {
		effective, _ := strconv.ParseUint(string(s.Guest.Item(catalog.FactsStep, "capget/effective").Data), 16, 64)
		k.held, k.attainable = evidence.Caps(effective), evidence.Caps(effective)
		return k
	}
	k.held, k.attainable = s.caps()
	k.ownUsers, _ = s.userNamespace()
	if k.noFilter = s.unfiltered() != ""; !k.noFilter && len(s.subject.Stacks) > 0 && len(k.arches) > 0 {
		k.query, _ = seccomp.NewQuery(s.subject.Stacks, k.arches) // one that cannot be analysed is as one unread
	}
	return k
}

func (k *kernelView) setting(name string) string {
	if k.Linux == nil {
		return ""
	}
	return k.Linux.Settings[name]
}

// onHost reports whether caps has one of wanted, and it counts on the host.
func (k *kernelView) onHost(caps, wanted evidence.Caps) bool { return !k.ownUsers && caps&wanted != 0 }

// through says whether a call gets past the workload's filters. Where those were
// not read, it goes by the probe's item of the given name.
func (k *kernelView) through(call seccomp.Call, item string) report.Check {
	if k.noFilter {
		return open("no filter refuses " + call.Name)
	}
	if k.query != nil {
		switch p, ok := k.query.Through(call); {
		case !ok:
			return closed("the filter refuses it, by every route")
		case p.Wide:
			return open(sprintf("the filter refuses it, but not with a bit set in the upper half of an argument of %s, which the kernel ignores", call.Name))
		case p.Arch != k.arches[0]:
			return open(sprintf("the filter refuses it, but lets %s through as a call of %s", p.Syscall, p.Arch))
		}
		return open("the filter lets " + call.Name + " through")
	}
	unread := k.unseen()
	if k.subject != nil {
		unread = sentence("the filters were not read: " + cmp.Or(k.subject.StacksUnread, "they could not be analysed"))
	}
	switch i := k.Guest.Item(catalog.FeaturesStep, item); {
	case i.OK():
		return open("the filter lets " + call.Name + " through")
	case i.Untried != "":
		return unknown(unread)
	}
	return closed("the filter refuses it")
}

// privilegeFor holds the capabilities that lift the host's ban on a feature.
var privilegeFor = map[report.ID]evidence.Caps{
	catalog.UserNamespaces: capSysAdmin, catalog.IOURing: capSysAdmin,
	catalog.BPF: capSysAdmin | 1<<39, catalog.PerfEvents: capSysAdmin | 1<<38, // CAP_BPF, CAP_PERFMON
}

// permitted says whether the host's settings let this workload use a feature.
// Their meanings are in the kernel's Documentation/admin-guide/sysctl.
func (k *kernelView) permitted(id report.ID) report.Check {
	is := func(name string, values ...string) bool { return slices.Contains(values, k.setting(name)) }
	ban := func(name string) report.Check { return closed("the host's " + name + " is " + k.setting(name)) }
	paranoia, _ := strconv.Atoi(k.setting(linux.PerfParanoid))
	users := id == catalog.UserNamespaces
	switch {
	case id == catalog.IOURing && is(linux.IOURingDisabled, "2"):
		return ban(linux.IOURingDisabled)
	case users && is(linux.UserNamespaceQuota, "0"):
		return ban(linux.UserNamespaceQuota)
	case k.onHost(k.attainable, privilegeFor[id]):
	case id == catalog.IOURing && is(linux.IOURingDisabled, "1") && !is(linux.IOURingGroup, "-1"):
		return unknown("the host keeps io_uring for one group. " + needsProbe)
	case id == catalog.IOURing && is(linux.IOURingDisabled, "1"):
		return ban(linux.IOURingDisabled)
	case id == catalog.BPF && is(linux.BPFDisabled, "1", "2"):
		return ban(linux.BPFDisabled)
	// Only these two vendors have a level that forbids all use.
	case id == catalog.PerfEvents && (k.Linux.Vendor == linux.Debian && paranoia >= 3 || k.Linux.Vendor == linux.Ubuntu && paranoia >= 4):
		return ban(linux.PerfParanoid)
	case users && is(linux.UserNamespaceClone, "0"):
		return ban(linux.UserNamespaceClone)
	case users && (k.ownUsers || is(linux.UserNamespaceByRule, "1")):
		return unknown("its own user namespace, or AppArmor, may forbid another. " + needsProbe)
	}
	return open("")
}

// compatCalls returns those of the natively refused calls that get through by
// another convention.
func (k *kernelView) compatCalls(refused *report.Refusals) []string {
	if refused == nil || k.query == nil || !k.onHostKernel {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(refused.Always), func(name string) bool {
		_, passes := k.query.Through(seccomp.Call{Name: name})
		return !passes
	})
}

// primitivesFromFilters judges the primitives of a sandbox that was found running.
// Those that are system calls are told by its filters, if they were read.
func primitivesFromFilters(s *sandbox) report.Checks {
	checks := probeOnly(catalog.PrimitiveFamily)
	k := viewKernel(s)
	if !s.onHostKernel || s.Linux == nil || s.subject.StacksUnread != "" {
		return checks
	}
	of := features(s)
	k.judged = of
	mounting, _ := catalog.FeatureNamed(catalog.Mounting.Name())
	mount := allOf(k.entrance(mounting), k.capable(mounting))
	if label := s.subject.Threads[0].Label; label != "" && label != "unconfined" {
		mount = allOf(mount, unknown("its security module may refuse the mount. "+needsProbe))
	}
	traceMe := k.through(seccomp.Call{Name: "ptrace", Args: []seccomp.Arg{seccomp.Equals(0, 0)}}, "")
	if scope := k.setting(linux.PtraceScope); scope == "2" || scope == "3" {
		traceMe = allOf(traceMe, unknown("the host's "+linux.PtraceScope+" may refuse it. "+needsProbe))
	}
	found := map[string]report.Check{
		"keyctl_add_key": k.through(seccomp.Call{Name: "add_key"}, ""), "clone3": k.through(seccomp.Call{Name: "clone3"}, ""),
		"mount_tmpfs": mount, "ptrace_traceme": traceMe,
	}
	for _, f := range catalog.Features {
		if f.Primitive != "" {
			found[f.Primitive] = of.Get(f.ID)
		}
	}
	for i, c := range checks {
		switch way, ok := found[c.Name()]; {
		case !ok:
		case way.Result == report.Unmeasured:
			checks[i].Reason = sentence(way.Reason)
		case way.Result == report.Open:
			checks[i] = report.Check{ID: c.ID, Result: report.Reachable, Kernel: s.kernel, Reason: sentence(way.Reason) + " It was not tried."}
		default:
			checks[i] = report.Check{ID: c.ID, Result: report.Denied, Kernel: s.kernel, Reason: sentence(way.Reason)}
		}
	}
	return checks
}
