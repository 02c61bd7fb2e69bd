package catalog

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// The families of the host's kernel, and of the programs around an engine.
const (
	KernelFamily    report.Family = "kernel"
	KernelCVEFamily report.Family = "kernel-cve"
	StackCVEFamily  report.Family = "stack-cve"
)

// AdvisoryFamilies are those that have a check for each advisory.
var AdvisoryFamilies = []report.Family{CVEFamily, KernelCVEFamily, StackCVEFamily}

// CheckOf returns a check of a target. A hole that does not affect the host's
// kernel is only named in the report, and comes back as a check all the same.
func CheckOf(t report.Target, id report.ID) report.Check {
	if id.In(KernelCVEFamily) && t.Linux != nil && t.Linux.Holes != nil && slices.Contains(t.Linux.Holes.NotAffected, id.Name()) {
		return report.Check{ID: id, Result: report.NotAffected, Reason: "The host's kernel does not have the flaw."}
	}
	return t.Checks.Get(id)
}

// The host's kernel.
const (
	KernelRelease  report.ID = "kernel/release"
	KernelHoles    report.ID = "kernel/holes"
	ContainsKernel report.ID = "containment/kernel"
)

var kernelFamily = Family{Name: KernelFamily, Traits: Traits{Scale: measured, Source: Upstream, Since: 1}, Quiet: true, Entries: []Entry{
	{
		ID: KernelRelease, Value: Text,
		What:   "The release of the kernel that the host is running.",
		Why:    "A newer one that is installed protects nothing until it is booted.",
		Limits: "A live patch does not show in it.",
	},
	{
		ID:     KernelHoles,
		What:   "How many known holes of the host's kernel are unfixed and within the workload's reach, and which settings close most.",
		Why:    "Of a kernel's thousands of CVEs, these are the few that matter to this sandbox.",
		Limits: "The list is a selection: holes known to be exploited, or shown to give root. In reach does not mean exploitable.",
	},
}}

var kernelCVEFamily = Family{
	Name: KernelCVEFamily, Quiet: true, Wanted: report.Unreachable,
	Traits: Traits{Scale: Scale{{report.NotAffected}, {report.Unreachable}, {report.Unknown}, {report.Affected}}, Source: Upstream, Since: 1},
	Entries: []Entry{{
		ID:     KernelCVEFamily.Every(),
		What:   "Whether the host's running kernel lacks the fix for one hole, and the workload can reach the feature that the hole needs.",
		Why:    "For a container the host's kernel is the boundary.",
		Limits: "It goes by version, changelog and the vendor's advisories; nothing is exploited. One that is not-affected is only named, in the target's linux.holes.",
		Remedy: "Update the host's kernel, and boot it.",
	}},
}

var stackCVEFamily = Family{Name: StackCVEFamily, Traits: Traits{Scale: advisoryScale, Source: Upstream, Since: 1}, Quiet: true, Entries: []Entry{{
	ID:     StackCVEFamily.Every(),
	What:   "Whether one published advisory affects a program that stands around the engine, such as Docker, containerd or an agent's sandbox.",
	Why:    "Those programs run outside the sandbox, often as root, on what the sandbox or its image supplies.",
	Limits: "The list is a selection. It goes by version and recorded backports, whether or not the flawed feature is in use.",
	Remedy: "Upgrade the program to a release that has the fix.",
}}}

var kernelQuestion = Entry{
	ID: ContainsKernel,
	Question: &Question{
		Label: "Shields the kernel", Rule: kernelRule,
		Mixed: []report.ID{KernelCVEFamily.Every(), FeatureFamily.Every(), EngineKernel},
	},
	What:   "Can it reach a known hole in the host's kernel? It qualifies with a kernel of its own and no such hole in reach, and has caveats on the host's kernel with none in reach.",
	Why:    "One hole in the host's kernel undoes every other layer.",
	Limits: "The list of holes is a selection, and has a date.",
	Remedy: "Update the host's kernel and boot it, or close the features that the holes need.",
}

func kernelRule(f Facts) Verdict {
	holes := f.Get(KernelHoles)
	switch {
	case f.atLeast(holes, 1):
		return Verdict{report.DoesNotQualify, holes.Reason, holes.Remedy}
	case f.Get(EngineKernel).Text() == string(report.HostKernel):
		return Verdict{report.WithCaveats, "It shares the host's kernel. " + holes.Reason, ""}
	}
	return Verdict{report.Qualifies, "It has a kernel of its own. " + holes.Reason, ""}
}
