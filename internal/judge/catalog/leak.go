package catalog

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Leak is one fact about the host that a sandbox may give away.
type Leak struct {
	Name string
	// Extra marks one of our additions to the paper's 28.
	Extra bool
	// Fact names it in words, and Why says what it tells an attacker.
	Fact, Why string

	// Routes are the ways to read it. It leaks if any gives the host's value.
	Routes []Route
	// Against, if set, replaces Routes on the host's side.
	Against []Route
	// Match returns the guest's values that are the host's. By default those
	// are the ones that the host has too.
	Match func(Sides) []string
	// Trivial reports a value that proves nothing when it matches.
	Trivial func(string) bool
	// Common reports a value that a guest with a kernel of its own may well
	// share with its host by chance.
	Common func(string) bool
	// FromImage marks a fact that is fixed by the kernel's image.
	FromImage bool
	// Secret marks a value that identifies the machine.
	Secret bool

	// Setting says how the sandbox's configuration gives the fact away, and so
	// how to fix that. It is empty for a fact that comes from the kernel.
	Setting string
}

// Route is one way to read a fact.
type Route struct {
	Step wire.Step
	// Item picks one item of the step's answer. If it is empty, all count.
	Item string
	// Label names the route in a report.
	Label string
	// Values returns what an item says, in the same form on every route.
	Values func(wire.Item) []string
}

// Sides holds the values to compare.
type Sides struct {
	Guest, Before, After []string
	// HostKernel is set if the guest was shown to run on the host's kernel.
	HostKernel bool
	// OwnNetwork is set if it was shown not to be in the host's network namespace.
	OwnNetwork bool
}

// ID returns the id of the leak's check.
func (l Leak) ID() report.ID { return LeakFamily.ID(l.Name) }

// HostRoutes returns the ways to read the host's value.
func (l Leak) HostRoutes() []Route {
	if l.Against != nil {
		return l.Against
	}
	return l.Routes
}

// Matches returns the guest's values that are the host's.
func (l Leak) Matches(s Sides) []string {
	if l.Match != nil {
		return l.Match(s)
	}
	host := map[string]bool{}
	for _, v := range slices.Concat(s.Before, s.After) {
		host[v] = true
	}
	return keep(s.Guest, func(v string) bool { return host[v] })
}

func keep(values []string, wanted func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return !wanted(v) })
}

// The causes of a leak.
const (
	CauseConfiguration = "sandbox-configuration"
	CauseSharedKernel  = "shared-kernel"
	CauseEmulation     = "emulation-gap"
	CauseVMM           = "vmm-configuration"
)

// Cause returns why the fact leaks on the given kind of kernel, and what to do.
func (l Leak) Cause(kernel report.Kernel) (cause, remedy string) {
	switch {
	case kernel == report.GuestKernel:
		return CauseVMM, "Give the guest its own value in the VM's settings."
	case l.Setting != "":
		return CauseConfiguration, l.Setting
	case kernel == report.EngineKernel:
		return CauseEmulation, "The engine passes the host's value on. A microVM hides it."
	case !slices.ContainsFunc(l.Routes, func(r Route) bool { return r.Step == FactsStep }):
		return CauseSharedKernel, "Hide the files that give it away, or use gVisor or a microVM."
	}
	return CauseSharedKernel, "A system call or an instruction tells it, so a container cannot hide it. Use gVisor or a microVM."
}

// OfNetwork reports whether sharing the host's network gives the fact away.
func (l Leak) OfNetwork() bool { return strings.Contains(l.Setting, "network namespace") }

func leakFamily() Family {
	var entries []Entry
	for _, l := range Leaks() {
		var labels []string
		for _, r := range l.Routes {
			labels = append(labels, r.Label)
		}
		_, remedy := l.Cause(report.HostKernel)
		entries = append(entries, Entry{
			ID: l.ID(), What: "Whether the workload can learn the host's " + l.Fact + ".", Why: l.Why,
			Limits: "It is read through " + strings.Join(labels, ", ") + ".", Remedy: remedy,
		})
	}
	return Family{Name: LeakFamily, Quiet: true, Wanted: report.Virtualized, Entries: entries, Traits: Traits{
		Axis: "1.2", Scale: Scale{{report.Unreadable, report.Virtualized, report.Inconclusive}, {report.Leak}}, NeedsProbe: true,
	}}
}

var leakageFamily = Family{Name: LeakageFamily, Traits: Traits{Axis: "1.2", Scale: measured, Source: Derived, NeedsProbe: true}, Quiet: true, Entries: []Entry{
	{
		ID: LeakCount, Value: LowerIsBetter,
		What:   "How many of the paper's 28 probes leak.",
		Why:    "It is the measure by which the paper orders this axis.",
		Limits: "It depends on the host: a machine without DMI has no serial to leak.",
		Remedy: "See the leak/* checks.",
	},
	{
		ID: ExtraLeakCount, Value: LowerIsBetter,
		What:   "How many of sandgauge's additional probes leak.",
		Why:    "They identify a host as well as the paper's do.",
		Limits: "They are counted apart, so that leakage/count compares with the paper's.",
		Remedy: "See the leak/* checks.",
	},
}}
