package assess

import (
	"maps"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Capabilities, from capabilities(7).
const (
	capDACOverride evidence.Caps = 1 << 1
	capSetUID      evidence.Caps = 1 << 7
	capSysModule   evidence.Caps = 1 << 16
	capSysRawIO    evidence.Caps = 1 << 17
	capSysAdmin    evidence.Caps = 1 << 21
)

func exposures(s *sandbox) report.Checks {
	judges := map[report.ID]func(*sandbox) report.Check{
		catalog.RuntimeSocket: runtimeSocket, catalog.HostRoot: hostRoot, catalog.HostDisk: hostDisk, catalog.HostPID: hostPID,
		catalog.HostCapabilities: dangerousCaps, catalog.HostSettings: kernelSettings, catalog.Privileged: privileged,
		catalog.Home: home, catalog.HostNetwork: hostNet, catalog.ClusterToken: clusterToken, catalog.NestedKVM: nestedKVM,
	}
	var checks report.Checks
	for _, id := range catalog.IDs(catalog.ExposureFamily) {
		c := unlessTheGuestsOwn(s, id, judges[id](s))
		c.ID = id
		checks = append(checks, c)
	}
	return checks
}

func closed(reason string) report.Check { return report.Check{Result: report.Closed, Reason: reason} }
func open(reason string) report.Check   { return report.Check{Result: report.Open, Reason: reason} }

func grave(reason string) report.Check {
	return report.Check{Result: report.Open, Grave: true, Reason: reason}
}

// inHostNamespace judges an exposure that exists only for a workload that is in
// the host's namespace of a kind.
func inHostNamespace(s *sandbox, kind, name string, then func() report.Check) report.Check {
	if s.kernel != report.HostKernel {
		return closed("The workload has a kernel of its own.")
	}
	shared, known := s.shares(kind)
	switch {
	case s.subject == nil:
		return report.Missing("", s.unseen())
	case !known:
		return report.Missing("", "This user may not read the workload's namespaces. Run as root.")
	case !shared:
		return closed(sprintf("The workload has its own %s namespace.", name))
	}
	return then()
}

func hostPID(s *sandbox) report.Check {
	c := inHostNamespace(s, "pid", "pid", func() report.Check {
		// Landlock keeps a workload from the files of all other processes, and may from signals too.
		if landlocked(s) && s.Guest.Item(catalog.ProcessStep, wire.Signal).Errno == "EPERM" && slices.Equal(s.subject.Threads[0].UIDs, s.selfThread().UIDs) {
			return closed("The workload sees the host's processes, and Landlock keeps it from them.")
		}
		return grave("The workload shares the host's pid namespace.")
	})
	// /proc/PID/root leads out wherever ptrace would be allowed, which it never
	// is from another user namespace.
	if shared, _ := s.shares("user"); shared && s.onHostKernel && !landlocked(s) && c.Result == report.Closed {
		for _, found := range viewOf(s).sightings[evidence.ProcDir] {
			if sameInode(*found.at.Node, found.Node) {
				c = grave(sprintf("The host's /proc is mounted%s, and leads to its processes' files.", viewOf(s).where(found.at)))
				c.Remedy = "Mount a /proc of the sandbox's own, and not the host's."
			}
		}
	}
	return c
}

func hostNet(s *sandbox) report.Check {
	const reason = "The workload shares the host's network namespace."
	if s.kernel != report.EngineKernel {
		return inHostNamespace(s, "net", "network", func() report.Check { return open(reason) })
	}
	// A sentry passes sockets through only if it is left in the host's.
	if shared, known := s.shares("net"); known && shared {
		return open(reason)
	} else if known {
		return closed("The sentry has its own network namespace.")
	}
	const links = "netlink/links"
	guest, host := s.Guest.Item(catalog.FactsStep, links), s.Before.Item(catalog.FactsStep, links)
	if guest.OK() && host.OK() && len(guest.Data) < len(host.Data) && !slices.Contains(guest.Data, '\n') {
		return closed("The sandbox has none of the host's interfaces.")
	}
	return report.Missing("", "This user may not read the sentry's namespaces. Run as root.")
}

// caps returns what any thread of the subject holds, and what one could hold
// after running a set-user-ID program.
func (s *sandbox) caps() (held, attainable evidence.Caps) {
	for _, t := range s.subject.Threads {
		held |= t.CapPermitted
		if !t.NoNewPrivs {
			attainable |= t.CapBounding | t.CapInherited
		}
	}
	return held, attainable | held
}

func dangerousCaps(s *sandbox) report.Check {
	return inHostNamespace(s, "user", "user", func() report.Check {
		held, attainable := s.caps()
		var names []string
		regained := false
		for _, bit := range slices.Sorted(maps.Keys(catalog.DangerousCaps)) {
			if attainable&(1<<bit) != 0 {
				regained = regained || held&(1<<bit) == 0
				names = append(names, catalog.DangerousCaps[bit])
			}
		}
		if len(names) == 0 {
			return closed("The workload holds none of them.")
		}
		if i := slices.Index(names, "CAP_SYS_ADMIN"); i > 0 {
			names[0], names[i] = names[i], names[0] // the one that must not be cut from the list
		}
		if regained {
			return grave(sprintf("A set-user-ID program would give the workload %s on the host.", some(names)))
		}
		return grave(sprintf("The workload holds %s on the host.", some(names)))
	})
}

func privileged(s *sandbox) report.Check {
	return inHostNamespace(s, "user", "user", func() report.Check {
		const all = capSysAdmin | capSysModule | capSysRawIO
		switch held, attainable := s.caps(); {
		case held&all == all:
			return grave("The workload has root's full powers on the host.")
		case attainable&all == all:
			return grave("Any set-user-ID program would give the workload root's full powers on the host.")
		}
		return closed("The workload cannot have root's full powers.")
	})
}

func nestedKVM(s *sandbox) report.Check {
	c := s.unlessSurveyed(closed("There is no live /dev/kvm."))
	for _, device := range deviceNodes(s, wire.DeviceKVM) {
		if liveKVM(device) {
			return open("The workload has a live /dev/kvm.")
		}
		if device.Untried != "" {
			c = report.Missing("", sentence("/dev/kvm is there, and was not opened: "+short(device.Untried)))
		} else if device.Node.ReadErrno == "EACCES" && viewOf(s).may(device.Node, access.Read) {
			c = report.Missing("", "Only root may open /dev/kvm, and the workload could become root. Audit it as root.")
		}
	}
	flag := s.Guest.Item(catalog.FactsStep, "cpuid/virtualization")
	switch {
	case len(flag.Data) == 0 || s.onHostKernel || s.kernel == report.EngineKernel:
		return c
	case s.kernel == report.GuestKernel:
		return open(sprintf("The guest's processor offers %s.", short(string(flag.Data))))
	}
	return report.Missing("", "The processor offers virtualization, and this may be a guest. "+s.unseen())
}
