package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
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
// with, and says which are old: theirs, the stack's or the kernel's. An earlier
// release dated only the whole report.
func dateAdvisories(r *report.Report) (old string) {
	var engines, oldest report.Date
	var names []string
	alike := true
	note := func(name string, day report.Date) {
		if day.IsZero() || r.AsOf.DaysSince(day) <= DatabaseFresh {
			return
		}
		names, alike = append(names, name), alike && (oldest.IsZero() || oldest == day)
		if oldest.IsZero() || oldest.After(day) {
			oldest = day
		}
	}
	for _, t := range r.Targets {
		day := t.Engine.AdvisoriesDate
		if day.IsZero() && t.Checks.Get(catalog.FuzzingTier).Result == report.Measured {
			day = r.Database.Date
		}
		if !day.IsZero() && (engines.IsZero() || engines.After(day)) {
			engines = day
		}
		note(t.Engine.Name, day)
		for _, e := range t.Stack {
			note(e.Name, e.AdvisoriesDate)
		}
		if t.Linux != nil && t.Linux.Holes != nil {
			note(linux.Name, t.Linux.Holes.Date)
		}
	}
	subject := "The advisories for " + prose.Some(prose.Distinct(names), 3)
	if !engines.IsZero() {
		r.Database.Date = engines
	} else if len(names) == 0 && (len(r.Targets) == 0 || slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Error == "" })) {
		subject = "The advisories"
		note("", r.Database.Date)
	}
	switch age := r.AsOf.DaysSince(oldest); {
	case oldest.IsZero():
		return ""
	case alike:
		return sprintf("%s are of %s, %d days old.", subject, oldest, age)
	default:
		return sprintf("%s are up to %d days old.", subject, age)
	}
}
