package assess

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func footprint(s *sandbox) report.Checks {
	heavy, label := wire.Heavy, "the heavy workload"
	if _, ok := s.Guest.Get(wire.Step{Op: wire.Workload, Arg: wire.Command}); ok {
		heavy, label = wire.Command, "your workload"
	}
	checks := report.Checks{phaseCheck(s, evidence.StartUp, ""), phaseCheck(s, wire.Light, "the light workload"), phaseCheck(s, heavy, label)}
	for i, id := range []report.ID{catalog.StartupCalls, catalog.LightCalls, catalog.HeavyCalls} {
		checks[i].ID = id
	}
	return checks
}

// workloadFailure says how a workload failed, or is empty if none did.
func (s *sandbox) workloadFailure(names ...string) string {
	for _, name := range names {
		r, _ := s.Guest.Get(wire.Step{Op: wire.Workload, Arg: name})
		for _, item := range r.Items {
			if !item.OK() {
				return s.workloadWords(name, item.Untried)
			}
		}
	}
	return ""
}

func phaseCheck(s *sandbox, name, label string) report.Check {
	if s.Footprint == nil {
		return report.Missing("", "Only an audit without --quick counts system calls.")
	}
	if failure := s.workloadFailure(name); failure != "" {
		return report.Missing("", sentence(label+" failed in the sandbox: "+failure))
	}
	i := slices.IndexFunc(s.Footprint.Phases, func(p evidence.Phase) bool { return p.Name == name })
	switch {
	case s.subject == nil:
		return report.Missing("", s.unseen())
	case i < 0:
		return report.Missing("", sentence(cmp.Or(s.Footprint.Uncounted, "a daemon started the sandbox, so its start was not seen; audit its engine directly")))
	case len(s.Footprint.Phases[i].Calls) == 0:
		return report.Missing("", sprintf("The tracepoint saw no call from %s. Audit again.", s.subjectName()))
	}

	p := s.Footprint.Phases[i]
	detail := &report.Syscalls{Used: slices.Sorted(maps.Keys(p.Calls)), Helpers: slices.Sorted(maps.Keys(p.Helpers)), Lost: p.Lost}
	for _, n := range p.Calls {
		detail.Total += n
	}
	reason := sprintf("Distinct, among %d calls by all the engine's processes until the probe was ready.", detail.Total)
	if name != evidence.StartUp {
		reason = sprintf("Distinct, among %d calls by %s during %s.", detail.Total, s.subjectName(), label)
		if allowed, missing := s.allowed(); missing == "" && s.unfiltered() == "" && len(allowed.Unbounded) == 0 {
			detail.Unused = slices.DeleteFunc(slices.Clone(allowed.Names), func(call string) bool { return p.Calls[call] > 0 })
			reason += sprintf(" Its filters allow %d more.", len(detail.Unused))
		}
		if len(detail.Helpers) > 0 {
			reason += sprintf(" Its helpers made %d distinct.", len(detail.Helpers))
		}
	}
	c := report.Measure("", len(detail.Used), reason)
	if used := len(detail.Used); p.Lost > 0 {
		c.Value, c.Min = nil, &used
		c.Reason += sprintf(" At least: %d events were lost.", p.Lost)
	}
	c.Syscalls = detail
	return c
}
