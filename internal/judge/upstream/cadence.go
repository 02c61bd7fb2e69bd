package upstream

import (
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// The thresholds of the cadence verdict, in days. The paper gives none.
const (
	fixOverdue  = 90
	pinOverdue  = 365
	databaseOld = 90
)

var cadenceIDs = []report.ID{catalog.CadenceVerdict, catalog.DaysSinceBump, catalog.ReleasesMissed, catalog.DaysUnpatched}

// verdicts orders what a build can be judged, better to worse.
var verdicts = []report.Result{report.Current, report.Moderate, report.Frozen, report.WontFix}

func worse(a, b report.Result) report.Result {
	return verdicts[max(slices.Index(verdicts, a), slices.Index(verdicts, b))]
}

func (j *judgement) cadence() report.Checks {
	bump := report.Missing(catalog.DaysSinceBump, "Only a product's history tells when its pin moved: sandgauge pin REPO.")
	if !j.pinned.IsZero() {
		bump = report.Measure(catalog.DaysSinceBump, j.asOf.DaysSince(j.pinned), fmt.Sprintf("Pinned on %s.", j.pinned))
	}
	if j.unplaced != "" {
		return slices.Insert(missing(j.unplaced, catalog.CadenceVerdict, catalog.ReleasesMissed, catalog.DaysUnpatched), 1, bump)
	}
	missed := j.releasesMissed()
	verdict := j.verdict(missed)
	return report.Checks{verdict, bump, missed, j.daysUnpatched()}
}

func (j *judgement) releasesMissed() report.Check {
	var sure, possible int
	for _, r := range j.Releases {
		if r.Version.Prerelease() || r.Date.After(j.asOf) || r.Version.Compare(j.at.span.Low) <= 0 {
			continue
		}
		possible++
		if high := j.at.span.High; !high.IsZero() && r.Version.Compare(high) > 0 {
			sure++
		}
	}
	if j.asOf.After(j.ReleasesAsOf) {
		return report.Check{ID: catalog.ReleasesMissed, Result: report.Measured, Min: &sure,
			Reason: fmt.Sprintf("At least: the release table is complete only up to %s.", j.ReleasesAsOf)}
	}
	return report.Between(catalog.ReleasesMissed, sure, possible, "Later releases on every branch, pre-releases aside.")
}

// daysOut returns the bounds on how long the fix for f has been available.
func (j *judgement) daysOut(f finding) (least, most int) {
	if f.fix.Version.IsZero() {
		return 0, 0
	}
	if !f.fix.Date.IsZero() {
		days := j.asOf.DaysSince(f.fix.Date)
		return days, days
	}
	// A fix with no row was tagged after the table ends, and by the time that
	// its advisory named it.
	most = max(j.asOf.DaysSince(j.ReleasesAsOf), 0)
	if f.Disclosed.IsZero() {
		return 0, most
	}
	least = j.asOf.DaysSince(f.Disclosed)
	if f.Own || j.lags.model == coordinated { // the advisory came with the release
		return least, least
	}
	return least, max(least, most)
}

func (j *judgement) daysUnpatched() report.Check {
	var least, most int
	reason := "No released fix is missing."
	for _, f := range j.findings {
		low, high := j.daysOut(f)
		if f.result == report.Affected {
			least = max(least, low)
		}
		if high > most {
			most, reason = high, fmt.Sprintf("Since %s fixed %s.", f.fix.Version, f.ID)
			if f.fix.Date.IsZero() {
				reason += " That release is dated by its advisory."
			}
		}
	}
	return report.Between(catalog.DaysUnpatched, least, most, reason)
}

// verdictRange returns the best and the worst verdict that f allows.
func (j *judgement) verdictRange(f finding) (best, worst report.Result) {
	byDays := func(days int) report.Result {
		if days > fixOverdue {
			return report.Frozen
		}
		return report.Moderate
	}
	least, most := j.daysOut(f)
	switch {
	case f.result == report.NotAffected:
		return report.Current, report.Current
	case f.result == report.Unknown && f.fix.Version.IsZero() && len(f.Affected) == 0:
		return report.Current, report.Frozen // it may have an old fix that no record names
	case f.result == report.Unknown:
		return report.Current, byDays(most)
	case f.backport != nil && f.backport.WontFix:
		return report.WontFix, report.WontFix
	}
	return byDays(least), byDays(most)
}

func (j *judgement) verdict(missed report.Check) report.Check {
	best, worst := report.Current, report.Current
	var affected, unknown []finding
	for _, f := range j.findings {
		b, w := j.verdictRange(f)
		best, worst = worse(best, b), worse(worst, w)
		switch f.result {
		case report.Affected:
			affected = append(affected, f)
		case report.Unknown:
			unknown = append(unknown, f)
		}
	}
	reason := j.explain(affected, unknown, best, worst)
	if least, most := missed.Bounds(); !j.pinned.IsZero() && j.asOf.DaysSince(j.pinned) > pinOverdue && most > 0 {
		worst = worse(worst, report.Frozen)
		reason = fmt.Sprintf("The pin has not moved for %d days. %s", j.asOf.DaysSince(j.pinned), reason)
		if least > 0 {
			best = worse(best, report.Frozen)
		}
	}
	c := report.Check{ID: catalog.CadenceVerdict, Result: best, Reason: reason, Remedy: j.remedy(len(affected) > 0)}
	if j.stale > databaseOld && best == report.Current {
		worst = report.Frozen
		c.Reason += fmt.Sprintf(" Its advisories were read up to %s, and are %d days old: run sandgauge db update.", j.Date(), j.stale)
	}
	if !j.SelectedSince.IsZero() {
		best, worst = worse(best, report.Moderate), worse(worst, report.Moderate)
		c.Result, c.Reason = best, c.Reason+" "+j.incomplete()
	}
	if best == report.Frozen && c.Remedy == "" {
		c.Remedy = "Move the pin to a recent release."
	}
	if best != worst {
		c.Result, c.Best, c.Worst = report.Unmeasured, best, worst
	}
	return c
}

func (j *judgement) explain(affected, unknown []finding, best, worst report.Result) string {
	switch {
	case len(j.known) == 0:
		return j.neverDisclosed()
	case len(affected) == 0 && len(unknown) == 0:
		return "No known advisory affects this build."
	case len(affected) == 0:
		return fmt.Sprintf("%s may affect this build.", headline(unknown))
	}
	reason := headline(affected) + " affect this build"
	if len(affected) == 1 {
		reason = headline(affected) + " affects this build"
	}
	days, _ := j.daysUnpatched().Bounds()
	switch {
	case best == report.WontFix:
		return reason + "; the distribution declines a fix."
	case best == report.Frozen:
		return fmt.Sprintf("%s; a fix has been out for %d days.", reason, days)
	case best != worst:
		return fmt.Sprintf("%s; a fix may have been out for over %d days.", reason, fixOverdue)
	}
	return reason + "."
}

// headline names the newest of the gravest findings, and counts the rest.
func headline(findings []finding) string {
	gravity := func(f finding) int {
		switch {
		case f.Class == report.ClassEscape && f.Extent == "":
			return 2
		case f.Class == report.ClassEscape || f.Class == "":
			return 1
		}
		return 0
	}
	first := findings[0]
	for _, f := range findings {
		if gravity(f) >= gravity(first) {
			first = f
		}
	}
	return prose.AndMore(first.ID, len(findings)-1)
}
