package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file judges what a workload has beside files: the terminal, the kernel's own
// files, and Landlock.

func terminal(s *sandbox) report.Check {
	typeInto := seccomp.Call{Name: "ioctl", Args: []seccomp.Arg{seccomp.Equals(1, 0x5412)}} // TIOCSTI
	switch {
	case s.kernel != report.HostKernel:
		return closed("The workload has a kernel of its own.")
	case s.subject == nil:
		return report.Missing("", s.unseen())
	case !s.subject.InCallersSession:
		return closed("The workload has a session of its own, or no terminal.")
	}
	attempt := s.Guest.Item(catalog.ProcessStep, wire.Typing)
	_, attainable := s.caps()
	own, _ := s.userNamespace()
	legacy := strings.TrimSpace(string(s.Before.Item(catalog.TypingStep, catalog.TypingStep.Arg).Data)) != "0"
	c := open("The workload keeps its caller's terminal, and can read what is typed there.")
	types := (attempt.Untried != "" || attempt.Errno == "EBADF") && !viewOf(s).filterRefuses(typeInto) || viewOf(s).filterMisses(typeInto)
	if types && (legacy || !own && attainable&capSysAdmin != 0) {
		c = grave("The workload keeps its caller's terminal, and can type commands into it.")
	}
	c.Items = report.Grants{{Kind: report.DeviceGrant, Name: "/dev/tty", Access: report.Write}}
	return c
}

func (v *view) kernelFiles() report.Check {
	var items report.Grants
	for name, isOf := range map[string]func(wire.Node) bool{"/sys": func(n wire.Node) bool { return n.FS == wire.SysFS }, "/sys/fs/cgroup": wire.Node.OfCgroup} {
		if v.kernel == report.HostKernel && slices.ContainsFunc(slices.Concat(v.surveyed(wire.File), v.surveyed(wire.Dir)), func(i wire.Item) bool {
			// No attempt can be made on a folder here, so one counts only if it was mounted by itself.
			m, _ := v.mounts.Holding(i.Name)
			return isOf(*i.Node) && (i.Node.Type == wire.File || i.Node.Mounted && m.Root != "/") && v.may(i.Node, access.Write)
		}) {
			items = append(items, report.Grant{Kind: report.FolderGrant, Name: name, Access: report.Write})
		}
	}
	slices.SortFunc(items, func(a, b report.Grant) int { return strings.Compare(a.Name, b.Name) })
	c := found("It can write the host's %s.", items, v.closedIfHostKernelSurveyed("The host's /sys and cgroups cannot be written."))
	if c.Grave = liftsOwnLimits(v.sandbox); c.Grave {
		c.Reason = "It can write the host's cgroups, and so lift its own limits."
	}
	return c
}

// liftsOwnLimits reports whether the workload can move to another cgroup, or change
// the limits of its own. Where cgroup namespaces are delegation boundaries, it can
// do neither from the top of its own: cgroups(7).
func liftsOwnLimits(s *sandbox) bool {
	v := viewOf(s)
	shared, known := s.shares("cgroup")
	return s.onHostKernel && slices.ContainsFunc(s.surveyed(wire.File), func(i wire.Item) bool {
		m, _ := v.mounts.Holding(i.Name)
		delegated := known && !shared && strings.Contains(m.SuperOptions, "nsdelegate")
		return i.Node.OfCgroup() && !delegated && v.may(i.Node, access.Write)
	})
}

// landlocked reports whether the probe found itself under Landlock.
func landlocked(s *sandbox) bool {
	return s.onHostKernel && s.Guest.Item(catalog.ProcessStep, wire.LandlockDepth).Value > 0
}

func landlock(s *sandbox) report.Check {
	depth := s.Guest.Item(catalog.ProcessStep, wire.LandlockDepth)
	c := report.Missing("", sentence("the probe could not ask the kernel ("+ending(depth)+")"))
	switch {
	case s.Running != nil:
		c.Reason = needsProbe
	case depth.OK() && depth.Value > 0:
		c = applied(false, sprintf("The workload is under %s.", prose.Count(int(depth.Value), "Landlock rule set")))
	case depth.OK():
		c = off("The workload is under no Landlock rules.")
	case depth.Errno == "EOPNOTSUPP" || depth.Errno == "ENOSYS" && (!s.onHostKernel || s.subject != nil && s.subject.Threads[0].Seccomp == 0):
		c = off("The workload's kernel has no Landlock.")
	case s.subject != nil && s.onHostKernel && !s.subject.Threads[0].NoNewPrivs && s.subject.Threads[0].CapPermitted&capSysAdmin == 0:
		c = off("Its filter refuses Landlock's calls, and Landlock needs no_new_privs.")
	}
	c.ID = catalog.Landlock
	return c
}
