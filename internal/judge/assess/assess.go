// Package assess judges evidence. It is pure: the same evidence, database and
// date always give the same report. docs/method.md states its rules.
package assess

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Advisories answers axes 1.4 to 1.6 for a build.
type Advisories interface {
	Judge(report.Engine, report.Date) report.Checks
}

// Options is what a judgement depends on beside the evidence.
type Options struct {
	Advisories Advisories
	AsOf       report.Date
	// ShowValues puts the leaked values into the report.
	ShowValues bool
}

// Target judges one sandbox.
func Target(ev evidence.Target, opt Options) report.Target {
	if ev.Running != nil {
		return running(ev, opt)
	}
	s := observe(ev)
	s.showValues = opt.ShowValues

	primitives := s.trust(s.primitives())
	leaks := s.trust(s.leaks())
	checks := slices.Concat(
		s.engine(),
		primitives, report.Checks{count("surface/primitives", primitives, report.Reachable, "reachable")},
		s.trust(slices.Concat(s.guestSurface(), s.hostSurface(), s.footprint(), s.exposures())),
		leaks, leakCounts(leaks),
		s.trust(s.stack(s.layers())),
		opt.Advisories.Judge(s.Engine, opt.AsOf),
	)
	advise(checks, s.Engine.Name)

	t := report.Target{
		Name: ev.Name, Driver: ev.Driver, Settings: ev.Settings, StandIn: ev.StandIn, Launch: ev.Launch, Host: &ev.Host, Engine: s.Engine,
		Error: s.failure(), Notes: s.notes(), Processes: s.processes(), Checks: checks,
	}
	if best, ok := BestTrial(ev); ok {
		t.Recipe = &best.Recipe
	}
	SetMatrix(&t)
	return t
}

// trust keeps, of a launch that gave no whole result, only the bad news.
func (s *sandbox) trust(checks report.Checks) report.Checks {
	if s.Failure == nil {
		return checks
	}
	for i, c := range checks {
		if !slices.Contains([]report.Result{report.Reachable, report.Open, report.Leak, report.Unbounded}, c.Result) {
			checks[i] = report.Missing(c.ID, noResult)
		}
	}
	return checks
}

const noResult = "The launch gave no whole result. Mend the target's error and audit again."

// advise gives each result short of the best the catalog's remedy, unless it
// has its own.
func advise(checks report.Checks, engine string) {
	for i, c := range checks {
		entry, _ := catalog.Lookup(c.ID)
		if rank, ok := entry.Scale.Rank(c.Result); ok && rank > 0 && c.Remedy == "" {
			checks[i].Remedy = entry.RemedyFor(engine)
		}
	}
}

// count returns how many checks have the bad result. Each unmeasured one widens
// that into an interval.
func count(id string, checks report.Checks, bad report.Result, word string) report.Check {
	found, unknown := checks.With(bad), checks.With(report.Unmeasured)
	reason := sprintf("None of %d %s.", len(checks), word)
	if len(found) > 0 {
		reason = sprintf("%d of %d %s: %s.", len(found), len(checks), word, list(found.Names()))
	}
	c := report.Between(id, len(found), len(found)+len(unknown), reason)
	switch {
	case len(found)+len(unknown) == len(checks) && len(unknown) > 0:
		c.Result, c.Reason = report.Unmeasured, unknown[0].Reason
	case len(unknown) > 0:
		c.Reason += sprintf(" Not measured: %s.", list(unknown.Names()))
	}
	return c
}
