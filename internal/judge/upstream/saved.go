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
func (db *DB) Refresh(t *report.Target, fresh report.Checks, asOf report.Date) (kept report.Checks) {
	kept = t.Checks.With(report.Affected, report.Unknown).Where(func(c report.Check) bool {
		return c.ID.In(catalog.AdvisoryFamilies...) && db.Find(c.Name()) == nil
	})
	if !db.JudgesAsEngine(t.Engine.Name) {
		fresh = nil
	}
	t.Checks = t.Checks.Where(func(c report.Check) bool { return !owns(c.ID) })
	fresh = append(fresh, db.JudgeHost(t, asOf)...)
	ofEngine, ofKernel := kept.Family(catalog.CVEFamily), kept.Family(catalog.KernelCVEFamily)
	const gap = " is in the saved report and not in this database. Import it."
	for i, c := range fresh {
		switch low, high := c.Bounds(); {
		case len(ofEngine) > 0 && c.ID == catalog.CadenceVerdict && (c.Result == report.Current || c.Result == report.Moderate):
			fresh[i] = report.Check{ID: c.ID, Result: report.Unmeasured, Best: c.Result, Worst: report.Frozen, Remedy: c.Remedy, Reason: ofEngine[0].Name() + gap}
		case len(ofKernel) > 0 && c.ID == catalog.KernelHoles && c.Result == report.Measured:
			fresh[i] = report.Between(c.ID, low+len(ofKernel.With(report.Affected)), high+len(ofKernel), ofKernel[0].Name()+gap+" Of the rest: "+c.Reason)
			fresh[i].Remedy = c.Remedy
		}
	}
	t.Checks = slices.Concat(t.Checks, kept, fresh)
	return kept
}

// Saved returns a check of a saved target. For an advisory that the target lacks,
// it says why. A target is frozen if Refresh is never applied to it.
func (db *DB) Saved(t *report.Target, id report.ID, frozen bool) report.Check {
	c, name := catalog.CheckOf(*t, id), id.Name()
	if !id.In(catalog.AdvisoryFamilies...) || c.Result != report.Unmeasured {
		return c
	}
	advisory, whose := db.Find(name), db.Whose(name)
	if advisory != nil { // the report may be from before it had its CVE number
		for _, alias := range advisory.IDs() {
			if old := catalog.CheckOf(*t, id.Family().ID(alias)); old.Result != report.Unmeasured {
				old.ID = id
				return old
			}
		}
	}
	isIt := func(e report.Engine) bool { own := db.Project(e.Name); return own != nil && own.Find(name) != nil }
	launched := t.Checks.Has(catalog.EngineKernel)
	switch {
	case t.Engine.Name == "" && id.In(catalog.CVEFamily):
		c.Result, c.Reason = report.Unknown, "The engine is not known."
	case advisory == nil:
		c.Reason = "Neither this target's report nor the database has it. Import it, and add --refresh."
	case whose.Kind == OfKernel && t.Linux == nil && t.Checks.Has(catalog.KernelHoles):
		c.Result, c.Reason = report.Unknown, t.Checks.Get(catalog.KernelHoles).Reason
	case whose.Kind == OfStack && launched && len(t.Stack) == 0 && (t.Revision == 0 || len(t.Processes) == 0):
		c.Result, c.Reason = report.Unknown, "What stands around its engine was not seen."
	case !isIt(t.Engine) && !slices.ContainsFunc(t.Stack, isIt) && (whose.Kind != OfKernel || !launched):
		c.Result, c.Reason = report.NotAffected, "It is a flaw of another engine."
	case frozen:
		c.Result, c.Reason = report.Unknown, "This target is not judged again."
	default:
		c.Reason = "The report was judged without this advisory. Add --refresh."
	}
	return c
}
