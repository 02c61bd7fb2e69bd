// Package assess judges evidence. It is pure: the same evidence, database and
// date always give the same report. docs/method.md states its rules.
package assess

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// Advisories answers axes 1.4 to 1.6 for a build, and judges the host's kernel.
type Advisories interface {
	Judge(report.Engine, report.Date) report.Checks
	JudgeHost(*report.Target, report.Date) report.Checks
	KnownToKernel(ids []string) []string
}

// Options is what a judgement depends on beside the evidence.
type Options struct {
	Advisories Advisories
	AsOf       report.Date
	// ShowValues puts the leaked values into the report.
	ShowValues bool
	// ShowNames puts in the names of files and programs that the catalog does not
	// know. ShowValues does so too.
	ShowNames bool
}

// Target judges one sandbox.
func Target(ev evidence.Target, opt Options) report.Target {
	if ev.Running != nil {
		return running(ev, opt)
	}
	s := observe(ev)
	s.showValues, s.showNames = opt.ShowValues, opt.ShowValues || opt.ShowNames

	primitives, leaks := badNewsOnly(s, primitives(s)), badNewsOnly(s, leaks(s))
	checks := slices.Concat(
		engineChecks(s),
		primitives, report.Checks{count(catalog.PrimitiveCount, primitives, report.Reachable, "reachable")},
		badNewsOnly(s, slices.Concat(guestSurface(s), hostSurface(s), footprint(s), report.Checks{refusedCalls(s)}, perProcess(s))),
		leaks, leakCounts(leaks),
		badNewsOnly(s, withTrials(s, layers(s))),
		opt.Advisories.Judge(s.Engine, opt.AsOf),
	)
	advise(judgeHere(s, checks), s)

	t := report.Target{
		Name: ev.Name, Driver: ev.Driver, Launcher: ev.Launcher, Revision: ev.Revision, Settings: ev.Settings, StandIn: ev.StandIn, Launch: ev.Launch, Host: &ev.Host, Engine: s.Engine,
		Error: s.failure(), Notes: notesOf(s), Processes: processList(s), Checks: checks,
	}
	if best, ok := BestTrial(ev); ok {
		t.Recipe = &best.Recipe
	}
	gatherGrants(&t)
	judgeHost(s, &t, opt)
	SetAnswers(&t)
	return t
}

// perProcess judges the families that a process and its view of the files decide.
// They serve an audit and a running sandbox alike. To add one, add it here.
func perProcess(s *sandbox) report.Checks {
	return slices.Concat(unlessInside(s, slices.Concat(exposures(s), given(s), networkChecks(s), limits(s))), features(s))
}

// SetAnswers puts the answers to the catalog's questions, judged afresh, at the
// head of a live target's checks. A target that failed gets no good answer.
func SetAnswers(t *report.Target) { setAnswers(t, catalog.Questions()) }

// SetPatching gives a build that was not launched the one answer that a version
// decides.
func SetPatching(t *report.Target) {
	setAnswers(t, []catalog.Entry{catalog.Describe(catalog.IsPatched)})
}

func setAnswers(t *report.Target, questions []catalog.Entry) {
	rest := t.Checks.Where(func(c report.Check) bool { return catalog.Describe(c.ID).Question == nil })
	var answers report.Checks
	for _, q := range questions {
		c := q.Answer(rest)
		if t.Error != "" && c.Result != report.DoesNotQualify {
			c = report.Missing(c.ID, noResult)
		}
		answers = append(answers, c)
	}
	t.Checks = slices.Concat(answers, rest)
}

// badNewsOnly keeps, of a launch that gave no whole result, what was seen to be
// within reach. A layer that is off may only have been late.
func badNewsOnly(s *sandbox, checks report.Checks) report.Checks {
	if s.Failure == nil {
		return withoutGaps(s, checks)
	}
	for i, c := range checks {
		if !catalog.FallsShort(c) || c.ID.In(catalog.LayerFamily) {
			checks[i] = report.Missing(c.ID, noResult)
		}
	}
	return checks
}

const noResult = "The launch gave no whole result. Fix the target's error and audit again."

// advise gives each result short of the best the catalog's remedy, unless it
// has its own.
func advise(checks report.Checks, s *sandbox) {
	for i, c := range checks {
		if c.Remedy == "" && catalog.FallsShort(c) && !c.ID.In(catalog.EngineFamily) {
			checks[i].Remedy = catalog.FixFor(c.ID, s.Launcher, s.Engine)
		}
	}
}

// count returns how many checks have the bad result. Each unmeasured one widens
// that into an interval.
func count(id report.ID, checks report.Checks, bad report.Result, word string) report.Check {
	found, unknown := checks.With(bad), checks.With(report.Unmeasured)
	reason := sprintf("None of %d %s.", len(checks), word)
	if len(found) > 0 {
		reason = sprintf("%d of %d %s: %s.", len(found), len(checks), word, prose.List(found.Names()))
	}
	c := report.Between(id, len(found), len(found)+len(unknown), reason)
	switch {
	case len(found)+len(unknown) == len(checks) && len(unknown) > 0:
		c.Result, c.Reason = report.Unmeasured, unknown[0].Reason
	case len(unknown) > 0:
		c.Reason += sprintf(" Not measured: %s.", prose.List(unknown.Names()))
	}
	return c
}
