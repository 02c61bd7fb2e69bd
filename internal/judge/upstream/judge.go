package upstream

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Judge returns the cve/*, history/*, cadence/* and fuzzing/* checks of one
// build, as they stood on asOf. It leaves out cadence/restart-due, which only
// the host can tell.
func (db *DB) Judge(e report.Engine, asOf report.Date) report.Checks {
	return db.JudgePinned(e, report.Date{}, asOf)
}

// JudgePinned is Judge for a build that a product has pinned since the given
// day.
func (db *DB) JudgePinned(e report.Engine, pinned, asOf report.Date) report.Checks {
	p := db.Project(e.Name)
	if p == nil {
		return uncovered(e.Name)
	}
	j := &judgement{Project: p, build: e, asOf: asOf, pinned: pinned, stale: asOf.DaysSince(db.Updated), known: p.Known(asOf)}
	if e.Version == "" {
		j.unplaced = "The version is not known."
	} else if at, err := p.place(e.Version); err != nil {
		j.unplaced = fmt.Sprintf("The version cannot be compared: %v.", err)
	} else {
		j.at = at
	}
	j.lags = j.measureLags()
	var cves report.Checks
	for _, a := range j.known {
		f := j.find(a)
		j.findings = append(j.findings, f)
		cves = append(cves, j.check(f))
	}
	return slices.Concat(cves, j.history(), j.cadence(), j.lag(), j.fuzzing())
}

// Describe returns the engine/* checks of a build that was not launched.
// noVersion says how to get the version, if it has none.
func Describe(e report.Engine, noVersion string) report.Checks {
	checks := report.Checks{report.Measure(catalog.EngineName, e.Name, ""), report.Missing(catalog.EngineVersion, noVersion)}
	if e.Version != "" {
		checks[1] = report.Measure(catalog.EngineVersion, e.Version, "")
	}
	if e.Class != "" {
		checks = append(checks, report.Measure(catalog.EngineClass, string(e.Class), ""))
	}
	return checks
}

// owns reports whether Judge is the source of the check with the given id.
func owns(id report.ID) bool {
	return id.In(catalog.CVEFamily) || slices.Contains(fixedIDs(), id)
}

func fixedIDs() []report.ID {
	return slices.Concat(catalog.IDs(catalog.HistoryFamily), cadenceIDs, lagIDs, fuzzingIDs)
}

func uncovered(name string) report.Checks {
	reason := "The engine is not known, so no advisory can be matched to it."
	if name != "" {
		reason = name + " is not in the advisory database. Unknown does not mean safe."
	}
	return missing(reason, fixedIDs()...)
}

func missing(reason string, ids ...report.ID) report.Checks {
	checks := make(report.Checks, len(ids))
	for i, id := range ids {
		checks[i] = report.Missing(id, reason)
	}
	return checks
}

// judgement is the state of one call to Judge.
type judgement struct {
	*Project
	build        report.Engine
	asOf, pinned report.Date
	stale        int // days by which the database is older than asOf
	at           place
	unplaced     string // why at is not known
	known        []*Advisory
	findings     []finding
	lags         lags
}

// finding is what one advisory means for the build.
type finding struct {
	*Advisory
	result   report.Result
	reason   string
	backport *Backport
	// fix is the lowest release above the build that clears the advisory. Its
	// Date is zero if the release table has no row for it.
	fix Release
}

func (j *judgement) find(a *Advisory) finding {
	f := finding{Advisory: a, result: report.Unknown, reason: j.unplaced}
	if j.unplaced != "" {
		return f
	}
	f.result, f.reason = j.affects(a, j.at)
	if f.result != report.NotAffected && j.build.Package != nil {
		f.consult(j.build.Package, j.asOf)
	}
	if f.result != report.NotAffected {
		for _, r := range j.fixes(a) {
			if r.Version.Compare(j.at.span.Low) > 0 {
				f.fix = r
				break
			}
		}
	}
	return f
}

// fixes returns the releases named as fixes that were out on asOf, lowest
// first.
func (j *judgement) fixes(a *Advisory) []Release {
	var out []Release
	for _, v := range slices.SortedFunc(slices.Values(a.Fixed), version.Version.Compare) {
		r, listed := j.Release(v)
		if !listed {
			r.Version = v
		}
		if !r.Date.After(j.asOf) {
			out = append(out, r)
		}
	}
	return out
}

func (j *judgement) check(f finding) report.Check {
	c := report.Check{
		ID: catalog.CVEFamily.ID(f.ID), Result: f.result, Reason: f.reason,
		Advisory: &report.Advisory{
			Class: cmp.Or(f.Class, Unclassified), Extent: f.Extent, ClassSource: f.ClassSource,
			Summary: f.Summary, Aliases: f.Aliases, Disclosed: f.Disclosed,
			FixedIn: f.fix.Version.String(), FixedOn: f.fix.Date,
		},
	}
	if f.Note != "" {
		c.Reason += " " + f.Note
	}
	if len(f.Conflicts) > 0 {
		c.Reason += " Records conflict: see sandgauge db status."
	}
	switch {
	case f.result != report.Affected:
	case f.backport != nil && f.backport.Fixed != "":
		c.Remedy = fmt.Sprintf("Upgrade the package to %s.", f.backport.Fixed)
	case f.fix.Version.IsZero():
		c.Remedy = "No fixed release is known. Look in the advisory for a workaround."
	default:
		c.Remedy = j.upgradeTo(f.fix.Version)
	}
	return c
}

func (j *judgement) upgradeTo(v version.Version) string {
	if j.build.Package != nil {
		return fmt.Sprintf("Upgrade to %s, or to a distribution build with the fixes.", v)
	}
	return fmt.Sprintf("Upgrade to %s.", v)
}

// upgrade returns the lowest release that leaves the fewest advisories open,
// and how many that is. It is zero if no release improves on the build.
func (j *judgement) upgrade() (best version.Version, left int) {
	var candidates []version.Version
	for _, r := range j.Releases {
		if !r.Version.Prerelease() && !r.Date.After(j.asOf) {
			candidates = append(candidates, r.Version)
		}
	}
	for _, f := range j.findings {
		for _, r := range j.fixes(f.Advisory) {
			candidates = append(candidates, r.Version)
		}
		if f.result != report.NotAffected {
			left++
		}
	}
	slices.SortFunc(candidates, version.Version.Compare)
	for _, v := range candidates {
		if left == 0 || v.Compare(j.at.span.Low) <= 0 {
			continue
		}
		open := 0
		for _, a := range j.known {
			if a.Affected.Has(v) || a.Unsure.Has(v) || !a.ranged() {
				open++
			}
		}
		if open < left {
			best, left = v, open
		}
	}
	return best, left
}
