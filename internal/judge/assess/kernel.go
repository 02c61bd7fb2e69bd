package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// judgeHost adds the host's kernel, and the programs around the engine, to a target
// whose other checks are in place.
func judgeHost(s *sandbox, t *report.Target, opt Options) {
	t.Stack = s.Stack
	if s.Linux != nil && (s.subject != nil || s.onHostKernel) {
		l := s.Linux.Linux
		if l.Package != nil {
			l.Package = new(*l.Package)
			l.Package.Fixes = slices.Concat(l.Package.Fixes, opt.Advisories.KnownToKernel(strings.Fields(s.Linux.StableFixes)))
		}
		l.CompatCalls = viewKernel(s).compatCalls(t.Checks.Get(catalog.RefusedCalls).Refusals)
		t.Linux = &l
	}
	t.Checks = append(t.Checks, opt.Advisories.JudgeHost(t, opt.AsOf)...)
}

// dateAdvisories dates a report by the oldest advisories that its engines were judged
// with, and says whose they are. An earlier release dated only the whole report.
func dateAdvisories(r *report.Report) (whose string) {
	var oldest report.Date
	var names []string
	for _, t := range r.Targets {
		day := t.Engine.AdvisoriesDate
		if day.IsZero() && t.Checks.Get(catalog.FuzzingTier).Result == report.Measured {
			day = r.Database.Date
		}
		if !day.IsZero() && (oldest.IsZero() || oldest.After(day)) {
			oldest, names = day, nil
		}
		if !day.IsZero() && day == oldest {
			names = append(names, t.Engine.Name)
		}
	}
	if oldest.IsZero() {
		return "The advisories"
	}
	r.Database.Date = oldest
	return "The advisories for " + prose.List(names)
}
