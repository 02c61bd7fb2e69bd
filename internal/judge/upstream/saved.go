package upstream

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file holds a saved report against a later database.

// Refresh replaces a saved target's upstream checks with fresh ones. The report
// may come from a machine that knew of an advisory which db does not. Dropping
// that would pass for a fix, so it is kept, and returned.
func (db *DB) Refresh(t *report.Target, fresh report.Checks) (kept report.Checks) {
	kept = t.Checks.Family(catalog.CVEFamily).With(report.Affected, report.Unknown).Where(func(c report.Check) bool { return db.Find(c.Name()) == nil })
	for i, c := range fresh {
		if len(kept) > 0 && c.ID == catalog.CadenceVerdict && (c.Result == report.Current || c.Result == report.Moderate) {
			fresh[i] = report.Check{ID: c.ID, Result: report.Unmeasured, Best: c.Result, Worst: report.Frozen, Remedy: c.Remedy,
				Reason: kept[0].Name() + " is in the saved report and not in this database. Import it."}
		}
	}
	t.Checks = slices.Concat(t.Checks.Where(func(c report.Check) bool { return !owns(c.ID) }), kept, fresh)
	return kept
}

// Saved returns a check of a saved target. For an advisory that the target lacks,
// it says why. A target is frozen if Refresh is never applied to it.
func (db *DB) Saved(t *report.Target, id report.ID, frozen bool) report.Check {
	c, name := t.Checks.Get(id), id.Name()
	if !id.In(catalog.CVEFamily) || c.Result != report.Unmeasured {
		return c
	}
	advisory := db.Find(name)
	if advisory != nil { // the report may be from before it had its CVE number
		for _, old := range t.Checks.Family(catalog.CVEFamily) {
			if advisory.Is(old.Name()) {
				old.ID = id
				return old
			}
		}
	}
	own := db.Project(t.Engine.Name)
	switch {
	case t.Engine.Name == "":
		c.Result, c.Reason = report.Unknown, "The engine is not known."
	case advisory == nil:
		c.Reason = "Neither this target's report nor the database has it. Import it, and add --refresh."
	case own == nil || !slices.ContainsFunc(own.Advisories, func(a Advisory) bool { return a.Is(name) }):
		c.Result, c.Reason = report.NotAffected, "It is a flaw of another engine."
	case frozen:
		c.Result, c.Reason = report.Unknown, "This target is not judged again."
	default:
		c.Reason = "The report was judged without this advisory. Add --refresh."
	}
	return c
}
