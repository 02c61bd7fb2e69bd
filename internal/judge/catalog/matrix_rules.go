package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file answers the paper's four questions.

// Sentences that the findings share with the answers.
const (
	NotASandbox    = "This is not a sandbox: the workload has sandgauge's own namespaces, root folder and filters."
	UnfilteredHost = "The workload reaches the host kernel with no seccomp filter."
	IdleFilter     = "The workload reaches the host kernel through a filter that closes none of the primitives."
	IdleFilterFix  = "Use a filter that refuses the primitives, as the default profiles of Docker and Podman do."
)

// NoSandbox reports whether nothing sets the workload apart from its host.
func NoSandbox(checks report.Checks) bool {
	return checks.Get(EngineClass).Text() == string(report.NoIsolation)
}

// unfilteredHost reports whether the workload reaches the host's kernel with no
// filter in between.
func (f Facts) unfilteredHost() bool {
	kernel, filter := f.Get(EngineKernel), f.Get(Seccomp)
	switch {
	case filter.Result == report.Applied && (f.paper || filter.Cause != CauseIdleFilter), kernel.Result == report.Measured && kernel.Text() != string(report.HostKernel):
		return false
	case kernel.Result != report.Measured:
		return f.Against(kernel)
	case filter.Result == report.Unmeasured:
		return f.Against(filter)
	}
	return true
}

func escape(f Facts) Verdict {
	if f.paper {
		return paperEscape(f)
	}
	if NoSandbox(f.Checks) {
		return Verdict{report.DoesNotQualify, NotASandbox, "Run the workload under an engine."}
	}
	// The gravest come first, since the first of the worst gives the reason.
	verdicts := f.OpenChecks(IDs(ExposureFamily)...)
	// What an earlier release measured keeps the answer that it had.
	reaches := f.Family(ReachFamily).Where(func(c report.Check) bool { return c.Cause != CauseNotCollected })
	for _, c := range reaches {
		verdicts = append(verdicts, f.whenGrave(c.ID)...)
	}
	if f.unfilteredHost() && f.Get(Seccomp).Cause == CauseIdleFilter {
		verdicts = append(verdicts, Verdict{report.DoesNotQualify, IdleFilter, IdleFilterFix})
	} else if f.unfilteredHost() {
		verdicts = append(verdicts, Verdict{report.DoesNotQualify, UnfilteredHost, f.Get(Seccomp).Remedy})
	}
	if c, found := f.openEscape(); found {
		verdicts = append(verdicts, Verdict{report.DoesNotQualify, fmt.Sprintf("%s, an escape, affects this build.", c.Name()), c.Remedy})
	}
	return Worst(append(verdicts, paperEscape(f))...)
}

// openEscape returns a full Escape CVE that affects the build.
func (f Facts) openEscape() (report.Check, bool) {
	// An engine that the database does not cover has no fuzzing tier either.
	if tier := f.Get(FuzzingTier); tier.Result == report.Unmeasured && f.Against(tier) {
		return tier, true
	}
	cves := f.Family(CVEFamily)
	for _, c := range slices.Backward(cves) {
		if c.Result == report.Affected && c.FullEscape() {
			return c, true
		}
	}
	for _, c := range cves {
		unclassified := c.Advisory == nil || c.Advisory.Class == "unclassified"
		c.Reason = fmt.Sprintf("%s may be an escape that affects this build. %s", c.Name(), c.Reason)
		if c.Result != report.NotAffected && (unclassified || c.FullEscape()) && f.Against(c) {
			return c, true
		}
	}
	return report.Check{}, false
}

func paperEscape(f Facts) Verdict {
	escapes, tier, ceiling := f.Get(EscapeCount), f.Get(FuzzingTier), f.Get(Ceiling)
	if escapes.Result == report.Unmeasured && tier.Result == report.Measured {
		return Verdict{report.WithCaveats, "The engine has no published CVE, so its history is unmeasured.", ""}
	}
	low, _ := escapes.Bounds()
	switch {
	case f.atLeast(escapes, 3) && f.unfilteredHost():
		return Verdict{report.DoesNotQualify, fmt.Sprintf("%s in 24 months, and no filter before the host kernel.", prose.Count(low, "Escape CVE")), ""}
	case f.atLeast(escapes, 1):
		reason := fmt.Sprintf("%s in 24 months", prose.Count(low, "Escape CVE"))
		if cves := f.Family(CVEFamily); len(cves) > 0 && len(cves.With(report.NotAffected)) == len(cves) {
			reason += "; none affects this build"
		}
		return Verdict{report.WithCaveats, reason + ".", ""}
	case !f.atLeast(tier, 2):
		return Verdict{report.Qualifies, "No Escape CVE in 24 months, and upstream fuzzes continuously.", ""}
	case ceiling.Result != report.Unbounded && !f.atLeast(ceiling, 100):
		return Verdict{report.Qualifies, "No Escape CVE in 24 months, and a seccomp ceiling under 100.", ""}
	}
	return Verdict{report.WithCaveats, "No Escape CVE in 24 months, but neither continuous fuzzing nor a seccomp ceiling under 100.", ""}
}

// byCount grades a count as the paper grades both leaks and blocked layers.
func (f Facts) byCount(c report.Check) report.Result {
	switch {
	case f.atLeast(c, 3):
		return report.DoesNotQualify
	case f.atLeast(c, 1):
		return report.WithCaveats
	}
	return report.Qualifies
}

func recon(f Facts) Verdict {
	leaks, extra := f.Get(LeakCount), f.Get(ExtraLeakCount)
	v := Verdict{Result: f.byCount(leaks), Reason: leaks.Reason}
	if !f.paper && v.Result == report.Qualifies && f.atLeast(extra, 1) {
		v.Result = report.WithCaveats
	}
	if low, _ := extra.Bounds(); !f.paper && low > 0 {
		v.Reason += " Of our additions, " + extra.Reason
	}
	var causes []string
	for _, c := range f.Family(LeakFamily).With(report.Leak) {
		if !f.paper && c.Cause != "" {
			causes = append(causes, c.Cause)
		}
	}
	if len(causes) > 0 {
		v.Reason += " Cause: " + strings.NewReplacer("-", " ", "vmm", "VMM").Replace(prose.List(causes)) + "."
	}
	return v
}

// BlockedLayers counts the layers that cannot be added: the paper's not-exposed
// cells. A layer that was not tried widens the count.
func BlockedLayers(checks report.Checks) report.Check {
	var layers report.Checks
	for _, id := range IDs(LayerFamily) {
		layers = append(layers, checks.Get(id))
	}
	blocked, untried, unknown := layers.With(layerScale[2]...), layers.With(report.Off), layers.With(report.Unmeasured)
	reason := "Every layer that this host has is on, or can be added."
	switch {
	case len(unknown) > 0:
		reason = unknown[0].Reason
	case len(untried) > 0:
		reason = "Adding the layers that are off was not tried."
	case len(blocked) > 0:
		reason = ""
	}
	if len(blocked) > 0 {
		reason = strings.TrimSpace(fmt.Sprintf("Cannot be added: %s. %s", prose.List(blocked.Names()), reason))
	}
	return report.Between("", len(blocked), len(blocked)+len(untried)+len(unknown), reason)
}

func hardening(f Facts) Verdict {
	blocked := BlockedLayers(f.Checks)
	return Verdict{Result: f.byCount(blocked), Reason: blocked.Reason}
}

func patching(f Facts) Verdict {
	c := f.Get(CadenceVerdict)
	result := c.Result
	if result == report.Unmeasured {
		if result = cmp.Or(c.Best, report.Current); f.Against(c) {
			result = cmp.Or(c.Worst, report.Frozen)
		}
	}
	v := Verdict{report.DoesNotQualify, c.Reason, c.Remedy}
	switch result {
	case report.Current:
		v.Result = report.Qualifies
	case report.Moderate:
		v.Result = report.WithCaveats
	}
	return v
}
