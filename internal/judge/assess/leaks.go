package assess

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// reading is what one side's routes say of a fact.
type reading struct {
	values []string
	// readable is set if any route could be read, even if it was empty.
	readable bool
	// refused says how a route that exists was refused.
	refused string
	// missing says why a route has no outcome at all, or only part of one.
	missing string
}

func read(side evidence.Readings, routes ...catalog.Route) reading {
	var r reading
	for _, route := range routes {
		record, ok := side.Get(route.Step)
		if !ok {
			r.missing = route.Label + " was not read"
		} else if record.Partial != "" {
			r.missing = short(record.Partial)
		}
		if route.Item != "" {
			record.Items = []wire.Item{side.Item(route.Step, route.Item)}
		}
		for _, item := range record.Items {
			switch {
			case item.OK():
				r.readable, r.values = true, append(r.values, route.Values(item)...)
			case item.Untried != "":
				r.missing = route.Label + " was not read: " + short(item.Untried)
				r.values = append(r.values, route.Values(item)...) // what came before it broke off
			case wire.OutOfResources(item.Errno) || item.Signal == "SIGKILL":
				r.missing = sprintf("%s was not read (%s)", route.Label, ending(item))
			case !slices.Contains([]string{"ENOENT", "ENOTDIR", "ENXIO", "ENODEV", "EINVAL"}, item.Errno):
				// Sysfs gives the last three for a value that a device lacks.
				r.refused = sprintf("%s (%s)", route.Label, ending(item))
			}
		}
	}
	r.values = prose.Distinct(r.values)
	return r
}

func leaks(s *sandbox) report.Checks {
	var checks report.Checks
	for _, l := range catalog.Leaks() {
		c := leakCheck(s, l)
		c.ID = l.ID()
		checks = append(checks, c)
	}
	return checks
}

func leakCheck(s *sandbox, l catalog.Leak) report.Check {
	before, after := read(s.Before, l.HostRoutes()...), read(s.After, l.HostRoutes()...)
	matching := func(values []string) []string {
		return l.Matches(catalog.Sides{Guest: values, Before: asOfLaunch(s, l, before.values), After: after.values, HostKernel: s.onHostKernel, OwnNetwork: inHostsNetwork(s).Result == report.Closed})
	}
	trivial := func(v string) bool { return l.Trivial != nil && l.Trivial(v) }
	provesNothing := func(v string) bool {
		return trivial(v) || (s.kernel == report.GuestKernel || vouchedGuest(s)) && (l.Common != nil && l.Common(v) || l.FromImage && s.SuppliedKernel)
	}

	guest := read(s.Guest, l.Routes...)
	matches := matching(guest.values)
	if leaked := slices.DeleteFunc(slices.Clone(matches), provesNothing); len(leaked) > 0 {
		var routes []string
		for _, route := range l.Routes {
			if slices.ContainsFunc(read(s.Guest, route).values, func(v string) bool { return slices.Contains(leaked, v) }) {
				routes = append(routes, route.Label)
			}
		}
		c := report.Check{Result: report.Leak, Reason: sprintf("The host's, through %s.", prose.List(routes))}
		c.Cause, c.Remedy = leakCause(s, l, routes)
		if s.showValues {
			c.Value = strings.Join(leaked, ", ")
		}
		return c
	}

	telling := slices.ContainsFunc(guest.values, func(v string) bool { return !trivial(v) })
	switch gap := hostGap(s, l, before); {
	case guest.missing != "":
		return report.Missing("", sentence("in the sandbox, "+guest.missing))
	case !guest.readable && guest.refused != "":
		return report.Check{Result: report.Unreadable, Reason: sprintf("The workload may not read %s. Root in the sandbox might.", guest.refused)}
	case !guest.readable:
		return report.Check{Result: report.Unreadable, Reason: "The sandbox has no such source."}
	case telling && gap != "":
		return report.Missing("", gap)
	case len(guest.values) == 0 && len(before.values) == 0:
		return report.Check{Result: report.Inconclusive, Reason: "Neither side has a value."}
	case len(guest.values) == 0:
		return report.Check{Result: report.Virtualized, Reason: "The sandbox shows none."}
	case len(matches) == len(guest.values) || !telling && gap != "":
		return report.Check{Result: report.Inconclusive, Reason: "A match here proves nothing."}
	case len(before.values) == 0:
		return report.Check{Result: report.Virtualized, Reason: "The sandbox has its own, and the host has none."}
	}
	return report.Check{Result: report.Virtualized, Reason: "It differs from the host's."}
}

// leakCause says why a fact leaks through some routes, and what to do.
func leakCause(s *sandbox, l catalog.Leak, routes []string) (cause, remedy string) {
	cause, remedy = l.Cause(s.kernel)
	switch shared, known := s.shares("net"); {
	case cause == catalog.CauseVMM || cause == catalog.CauseEmulation:
		return cause, remedy
	case !l.OfNetwork() || shared || !known:
		return cause, cmp.Or(catalog.LauncherFix(l.ID(), s.Launcher, s.Engine), remedy)
	case slices.Contains(routes, "netlink"):
		return cause, "Its own network is set up as a copy of the host's. Give it addresses of its own, or no network."
	}
	return cause, "Its network is its own, but it has the host's /sys or /proc. Mount these afresh inside the sandbox, or hide them."
}

// hostGap says why the host's reading cannot clear a guest's value, or "".
func hostGap(s *sandbox, l catalog.Leak, host reading) string {
	sysfs := s.Before.Item(catalog.SysFSStep, catalog.SysFSStep.Arg).Node
	switch {
	case s.Remote != nil && remoteGap(s, l) != "":
		return remoteGap(s, l)
	case s.Remote == nil && !s.onThisHost():
		return "The sandbox was not shown to run on this machine, so there is nothing to compare with. Run sandgauge on its host."
	case host.missing != "":
		return sentence("on the host, " + host.missing)
	case host.refused != "" && !host.readable:
		return sprintf("The host's %s cannot be read. Run as root.", host.refused)
	case !host.readable && strings.HasPrefix(l.HostRoutes()[0].Label, "/sys/") && (sysfs == nil || sysfs.FS != wire.SysFS):
		return "The host's /sys is not mounted where sandgauge runs."
	case !host.readable && strings.HasPrefix(l.HostRoutes()[0].Label, "/proc/") && !s.Before.Item(catalog.BootIDStep, catalog.BootIDStep.Arg).OK():
		return "The host's /proc shows only processes where sandgauge runs."
	}
	return ""
}

func leakCounts(leaks report.Checks) report.Checks {
	var paper, extra report.Checks
	for i, l := range catalog.Leaks() {
		if l.Extra {
			extra = append(extra, leaks[i])
		} else {
			paper = append(paper, leaks[i])
		}
	}
	return report.Checks{count(catalog.LeakCount, paper, report.Leak, "leak"), count(catalog.ExtraLeakCount, extra, report.Leak, "leak")}
}

// guestHostnames returns the names that probes 17 to 19 give, without domains.
func guestHostnames(s *sandbox) []string {
	var names []string
	for _, l := range catalog.Leaks() {
		if strings.Contains(l.Name, "hostname") {
			for _, name := range read(s.Guest, l.Routes...).values {
				name, _, _ = strings.Cut(name, ".")
				names = append(names, name)
			}
		}
	}
	return prose.Distinct(names)
}

// hostSecrets returns the values that identify the host.
func (s *sandbox) hostSecrets() []string {
	var secrets []string
	for _, l := range catalog.Leaks() {
		if l.Secret {
			secrets = append(secrets, slices.DeleteFunc(read(s.Before, l.HostRoutes()...).values,
				func(v string) bool { return l.Trivial != nil && l.Trivial(v) })...)
		}
	}
	return secrets
}
