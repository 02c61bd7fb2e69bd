package upstream

import (
	"fmt"
	"path"
	"slices"
	"strings"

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
	if p == nil || p.Kind != OfEngine {
		return uncovered(e.Name)
	}
	j := p.judge(e, asOf)
	j.pinned, j.lags = pinned, j.measureLags()
	return slices.Concat(j.checks(), j.history(), j.cadence(), j.lag(), j.fuzzing())
}

// JudgesAsEngine reports whether Judge is for the named program, and not JudgeHost.
func (db *DB) JudgesAsEngine(name string) bool {
	p := db.Project(name)
	return p == nil || p.Kind == OfEngine
}

// Family returns that of the checks of the project's advisories.
func (p *Project) Family() report.Family {
	return map[Kind]report.Family{OfEngine: catalog.CVEFamily, OfKernel: catalog.KernelCVEFamily, OfStack: catalog.StackCVEFamily}[p.Kind]
}

// JudgeHost returns the checks of the programs around a target's engine, and of its
// host's kernel. It needs the target's other checks. It completes its Linux, and
// dates its builds.
func (db *DB) JudgeHost(t *report.Target, asOf report.Date) report.Checks {
	db.date(t)
	return slices.Concat(db.judgeStack(t.Stack, asOf), db.judgeKernel(t, asOf))
}

func (db *DB) judgeStack(programs []report.Engine, asOf report.Date) (checks report.Checks) {
	for _, program := range programs {
		p := db.Project(program.Name)
		if p == nil {
			continue
		}
		for _, c := range p.judge(program, asOf).checks() {
			c.Value = strings.TrimSpace(p.Name + " " + program.Version)
			c.Reason = c.Text() + ": " + c.Reason
			c.Remedy = strings.NewReplacer("Upgrade the package", "Upgrade the package of "+p.Name, "Upgrade to", "Upgrade "+p.Name+" to").Replace(c.Remedy)
			checks = append(checks, c)
		}
	}
	return checks
}

func (p *Project) judge(e report.Engine, asOf report.Date) *judgement {
	j := &judgement{Project: p, build: e, asOf: asOf, stale: asOf.DaysSince(p.Date()), known: p.Known(asOf)}
	if e.Version == "" {
		j.unplaced = "The version is not known."
	} else if at, err := p.place(e.Version); err != nil {
		j.unplaced = fmt.Sprintf("The version cannot be compared: %v.", err)
	} else {
		j.at = at
	}
	for _, a := range j.known {
		j.findings = append(j.findings, j.find(a))
	}
	j.upgrade = j.bestUpgrade()
	return j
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

// owns reports whether Judge or JudgeHost is the source of the check with the given id.
func owns(id report.ID) bool {
	return id.In(catalog.AdvisoryFamilies...) || id.In(catalog.KernelFamily) || slices.Contains(fixedIDs(), id)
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
	stale        int // days by which its advisories are older than asOf
	at           place
	unplaced     string // why at is not known
	known        []*Advisory
	findings     []finding
	upgrade      upgrade
	lags         lags
}

// finding is what one advisory means for the build.
type finding struct {
	*Advisory
	result   report.Result
	reason   string
	backport *Backport
	// absent is set if the VM lacks the device that has the flaw.
	absent bool
	// fix is the lowest release above the build that clears the advisory. Its
	// Date is zero if the release table has no row for it.
	fix Release
}

func (j *judgement) find(a *Advisory) finding {
	f := finding{Advisory: a, result: report.Unknown, reason: j.unplaced}
	has := hasDevice(j.build.Devices, a.Needs)
	if f.absent = has == report.NotAffected; f.absent {
		f.result, f.reason = has, "The VM has no such device: "+strings.Join(a.Needs, ", ")+"."
	}
	if f.absent || j.unplaced != "" {
		return f
	}
	f.result, f.reason = j.affects(a, j.at)
	if f.result != report.NotAffected && j.build.Package != nil {
		f.consult(j.build.Package, j.asOf)
	}
	if f.result == report.Affected && has == report.Unknown {
		f.result, f.reason = has, f.reason+" The VM may have such a device, though its command line names none: "+strings.Join(a.Needs, ", ")+"."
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

// hasDevice says what a VM's devices make of a flaw in one that matches a pattern.
// A build that runs no VM is judged as if it had them all.
func hasDevice(vm *report.Devices, patterns []string) report.Result {
	matches := func(device string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { ok, _ := path.Match(pattern, device); return ok })
	}
	switch {
	case vm == nil || len(patterns) == 0 || slices.ContainsFunc(vm.Names, matches):
		return report.Affected
	case vm.Partial:
		return report.Unknown
	}
	return report.NotAffected
}

func (j *judgement) checks() report.Checks {
	checks, family := make(report.Checks, len(j.findings)), j.Family()
	for i, f := range j.findings {
		c := report.Check{ID: family.ID(f.ID), Result: f.result, Reason: f.reason, Advisory: f.describe()}
		c.Advisory.FixedIn, c.Advisory.FixedOn = f.fix.Version.String(), f.fix.Date
		if f.Note != "" {
			c.Reason += " " + f.Note
		}
		if len(f.Conflicts) > 0 {
			c.Reason += " Records conflict: see sandgauge db status."
		}
		if f.result == report.Affected {
			c.Remedy = j.remedyFor(f)
		}
		checks[i] = c
	}
	return checks
}
