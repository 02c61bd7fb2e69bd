package cli

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/advisory/fuzzing"
	"github.com/sandgauge/sandgauge/internal/advisory/pin"
	"github.com/sandgauge/sandgauge/internal/collect/inspect"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/study"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

// textViewFor returns the text view of the command that made all of a report's
// targets, or nil if they were audited or come from several commands.
func textViewFor(r *report.Report) render.Func {
	if r.Coverage != nil {
		return render.Fleet
	}
	if len(r.Targets) == 0 || slices.ContainsFunc(r.Targets, func(t report.Target) bool { return t.Driver != r.Targets[0].Driver }) {
		return nil
	}
	return map[string]render.Func{
		engineDriver: render.Engines, pin.Driver: render.Pins, fuzzing.Driver: render.Fuzzing, study.Driver: render.Study,
		inspect.Driver: render.Running,
	}[r.Targets[0].Driver]
}

// refreshed judges a saved report's builds again. What was measured in the
// sandboxes stays as it was.
func (f *reportFlags) refreshed(saved *report.Report, db *upstream.DB) *report.Report {
	var warnings []string
	for i := range saved.Targets {
		t := &saved.Targets[i]
		if frozen(t) {
			continue
		}
		for _, c := range db.Refresh(t, pin.Rejudge(db, *t, f.asOf), f.asOf) {
			warnings = append(warnings, fmt.Sprintf("%s is not in this database; %s keeps its saved result.", c.Name(), t.Name))
		}
		if t.Driver != engineDriver && t.Driver != pin.Driver {
			assess.SetAnswers(t)
		} else if db.JudgesAsEngine(t.Engine.Name) {
			assess.SetPatching(t)
		}
	}
	r := f.newReport(db.Date(), saved.Targets)
	r.Warnings = append(r.Warnings, warnings...)
	return r
}

// emitOnly writes the report with nothing but the checks that --only names. A
// target that should have one and does not is unmeasured, never left out.
func (a *app) emitOnly(f *reportFlags, r *report.Report) error {
	db, err := a.database()
	if err != nil {
		return err
	}
	var ids []report.ID
	for _, pattern := range f.only {
		matched, err := expandOnly(strings.TrimSpace(pattern), r, db)
		if err != nil {
			return err
		}
		ids = append(ids, slices.DeleteFunc(matched, func(id report.ID) bool { return slices.Contains(ids, id) })...)
	}
	gaps := 0
	for i := range r.Targets {
		t := &r.Targets[i]
		var checks report.Checks
		for _, id := range ids {
			c := db.Saved(t, id, frozen(t))
			if checks = append(checks, c); c.Result == report.Unmeasured {
				gaps++
			}
		}
		t.Checks = checks
	}
	r.Orderings, f.text = nil, render.Only
	if err := a.emit(&f.output, r); err != nil || gaps == 0 {
		return err
	}
	return fail(exitUnmeasured, fmt.Errorf("not measured: %d of %d results", gaps, len(ids)*len(r.Targets)))
}

// frozen reports whether a target is never judged again: it is of the paper's
// day, or has no build.
func frozen(t *report.Target) bool { return t.Driver == study.Driver || t.Driver == fuzzing.Driver }

// expandOnly returns the ids that one value of --only stands for.
func expandOnly(pattern string, r *report.Report, db *upstream.DB) ([]report.ID, error) {
	if upper := strings.ToUpper(pattern); strings.HasPrefix(upper, "CVE-") || strings.HasPrefix(upper, "GHSA-") {
		pattern = string(catalog.CVEFamily.ID(pattern))
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("--only: %q is not a pattern", pattern)
	}
	name, isCVE := report.ID(pattern).Name(), report.ID(pattern).In(catalog.AdvisoryFamilies...)
	// Whoever has just read of a CVE need not know in which family it is judged.
	if advisory := db.Find(name); isCVE && advisory != nil {
		switch {
		case advisory.Withdrawn:
			return nil, fail(exitUnmeasured, fmt.Errorf("%s was withdrawn, so no build is judged by it", advisory.ID))
		case advisory.Disclosed.After(r.AsOf):
			return nil, fail(exitUnmeasured, fmt.Errorf("%s was disclosed on %s, and the report is as of %s; use --refresh, with no --as-of", advisory.ID, advisory.Disclosed, r.AsOf))
		}
		return []report.ID{db.Whose(name).Family().ID(advisory.ID)}, nil
	}

	var ids []report.ID
	seen := map[report.ID]bool{}
	add := func(id report.ID) {
		if ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(string(id))); ok && !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	for _, t := range r.Targets {
		if p := db.Project(t.Engine.Name); p != nil {
			for _, advisory := range p.Known(r.AsOf) {
				add(p.Family().ID(advisory.ID))
			}
		}
		for _, c := range t.Checks {
			if advisory := db.Find(c.Name()); advisory == nil || advisory.ID == c.Name() {
				add(c.ID)
			}
		}
	}
	if len(ids) == 0 && report.ID(pattern).In(catalog.KernelCVEFamily) { // one that affects no target has no check
		for _, advisory := range db.Kernel().Known(r.AsOf) {
			add(catalog.KernelCVEFamily.ID(advisory.ID))
		}
	}
	if len(ids) > 0 {
		return ids, nil
	}
	if isCVE && strings.ContainsAny(name, "*?[") {
		return nil, fail(exitUnmeasured, fmt.Errorf("no advisory of these targets' engines matches %q, which says nothing of their safety", name))
	} else if isCVE {
		return nil, fail(exitUnmeasured, fmt.Errorf("%q is not in the advisory database, so no target can be cleared of it; "+
			"run sandgauge db update, or write an advisory of your own (see sandgauge db import --help)", name))
	}
	var known []report.ID
	for _, entry := range catalog.All() {
		known = append(known, entry.ID)
		add(entry.ID)
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("--only: no check is called %q%s", pattern, suggest.Hint(pattern, known))
	}
	return ids, nil
}
