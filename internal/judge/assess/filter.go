package assess

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// filterLayer is the seccomp layer, marked if it is applied and of no use.
func filterLayer(s *sandbox) report.Check {
	c := seccompLayer(s)
	if arch, err := seccomp.ParseArch(s.Host.Arch); err == nil && c.Result == report.Applied && closesNoPrimitive(s, arch) {
		c.Cause, c.Reason = catalog.CauseIdleFilter, c.Reason+" It closes none of the primitives."
	}
	return c
}

// closesNoPrimitive reports whether a workload's filter is shown to leave every
// primitive as it was.
func closesNoPrimitive(s *sandbox, arch seccomp.Arch) bool {
	if s.subject.Role != evidence.Workload {
		return false
	}
	if _, probed := s.Guest.Get(catalog.PrimitivesStep); !probed {
		return slices.ContainsFunc(s.subject.Stacks, func(stack seccomp.Stack) bool { return seccomp.PassesEveryPrimitive(stack, arch) })
	}
	return !slices.ContainsFunc(catalog.Primitives, func(p catalog.Primitive) bool {
		if p.Device != "" || p.File != "" {
			return false
		}
		c, first := syscallPrimitive(s, p), s.Guest.Item(catalog.PrimitivesStep, p.Name)
		// Unread, a filter may be behind any refusal that a malformed call gets too.
		mayBeTheFilter := len(s.subject.Stacks) != 1 && c.Result == report.Denied && first.Control == first.Errno
		return c.Result == report.Unmeasured || c.Cause == causeSeccomp || mayBeTheFilter
	})
}

// refusedCalls lists what no thread of the subject can call, and what none can
// call freely.
func refusedCalls(s *sandbox) report.Check {
	const id = catalog.RefusedCalls
	if s.subject == nil {
		return report.Missing(id, s.unseen())
	}
	if reason := s.unfiltered(); reason != "" {
		c := report.Measure(id, 0, reason)
		c.Cause = catalog.CauseUnfiltered
		return c
	}
	allowed, missing := s.allowed()
	if missing != "" {
		return report.Missing(id, missing)
	}
	arch, _ := seccomp.ParseArch(s.Host.Arch) // the analysis had it
	always := allowed.Refused(arch)
	c := report.Measure(id, len(always), sprintf("Calls that %s can never make; %d more depend on their arguments.", s.subjectName(), len(allowed.Conditional)))
	c.Refusals = &report.Refusals{Always: always, Sometimes: allowed.Conditional}
	return c
}
