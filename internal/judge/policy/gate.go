package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
)

// Gate holds a report to a policy, and to its baseline if it has a Diff. The
// policy may be nil. Waivers and the database's age are judged on today.
func Gate(r *report.Report, p *Policy, today report.Date) *report.Gate {
	g := &report.Gate{AsOf: today, Requirements: []report.Requirement{}}
	if r.Diff != nil {
		list, warnings := diff.Requirements(r.Diff, r)
		g.Requirements, g.Warnings = append(g.Requirements, list...), warnings
	}
	if p != nil {
		g.Policy = p.Name
		p.judgeTargets(g, r)
		p.judgeDatabase(g, r)
		p.waive(g, r)
	}
	if r.Database != nil && r.Database.Missing {
		g.Requirements = append(g.Requirements, report.Requirement{
			Check: report.GateDatabaseAge, Status: report.Unproven, Origin: origin(p), Found: "the built-in advisories", Required: "the database that was named",
			Reason: "SANDGAUGE_DB named no file when the report was made.", Remedy: "Restore the file, and run sandgauge report --refresh.",
		})
	}
	g.Decide()
	return g
}

func origin(p *Policy) report.Origin {
	if p == nil {
		return report.FromBaseline
	}
	return report.FromPolicy
}

// isFor reports whether a name or a pattern means a target. A merge renames
// targets, and must not take them away from their rules.
func isFor(pattern string, t report.Target) bool {
	return match(pattern, t.Name) || t.OriginalName != "" && match(pattern, t.OriginalName)
}

func (p *Policy) judgeTargets(g *report.Gate, r *report.Report) {
	used, asked := make([]bool, len(p.sections)), false
	for _, t := range r.Targets {
		var sections []section
		for i, s := range p.sections {
			if isFor(s.targets, t) {
				used[i], sections = true, append(sections, s)
			}
		}
		list := judgeTarget(t, sections)
		asked, g.Requirements = asked || len(list) > 0, append(g.Requirements, list...)
		// Beside a baseline, a policy may be there only for its waivers.
		if len(list) == 0 && (r.Diff == nil || len(p.sections) > 1) {
			g.Warnings = append(g.Warnings, "The policy asks nothing of "+t.Name+".")
		}
	}
	for i, s := range p.sections {
		// The first release kept no record of a merge.
		if !used[i] && s.optional && slices.ContainsFunc(r.Targets, func(t report.Target) bool { return strings.HasPrefix(t.Name, s.targets+"@") }) {
			g.Warnings = append(g.Warnings, fmt.Sprintf("%s:%d: the rules for %s apply to no target. If a merge renamed it, merge again, or write %[3]s@*.", p.Name, s.line, s.targets))
		}
		if !used[i] && !s.optional {
			g.Requirements = append(g.Requirements, report.Requirement{
				Target: s.targets, Check: report.GateTarget, Status: report.Unproven, Origin: report.FromPolicy, Line: s.line,
				Found: "not in the report", Required: "a result",
				Remedy: "Audit it, fix its name in the policy, or set optional: true there.",
			})
			asked = true
		}
	}
	if !asked && r.Diff == nil {
		g.Requirements = append(g.Requirements, report.Requirement{
			Check: report.GateTarget, Status: report.Unproven, Origin: report.FromPolicy,
			Found: "no rule for any target", Required: "a rule", Remedy: "Add a rule, or fix the names under targets.",
		})
	}
}

func (p *Policy) judgeDatabase(g *report.Gate, r *report.Report) {
	if p.databaseAge == nil {
		return
	}
	q := report.Requirement{
		Check: report.GateDatabaseAge, Status: report.Unproven, Origin: report.FromPolicy, Line: p.databaseAge.line,
		Found: "no database", Required: p.databaseAge.String() + " days", Remedy: "Run sandgauge db update, and audit again.",
	}
	if r.Database != nil && !r.Database.Date.IsZero() {
		day := oldestAsked(g, r)
		age := max(g.AsOf.DaysSince(day), 0)
		q.Status, q.Found = p.databaseAge.judge(report.Measure("", age, "")), fmt.Sprintf("%d days", age)
		q.Reason = fmt.Sprintf("The advisories are of %s.", day)
	}
	if q.Status == report.Passed {
		q.Remedy = ""
	}
	g.Requirements = append(g.Requirements, q)
}

// oldestAsked returns the date of the engines' advisories, or that of the kernel's or
// the stack's, if the policy asks about those and they are older.
func oldestAsked(g *report.Gate, r *report.Report) report.Date {
	var kernel, stack bool
	for _, q := range g.Requirements {
		asked := q.Origin == report.FromPolicy
		kernel = kernel || asked && (q.Check == catalog.ContainsKernel || q.Check.In(catalog.KernelFamily, catalog.KernelCVEFamily))
		stack = stack || asked && q.Check.In(catalog.StackCVEFamily)
	}
	days := []report.Date{r.Database.Date}
	for _, t := range r.Targets {
		if kernel && t.Linux != nil && t.Linux.Holes != nil {
			days = append(days, t.Linux.Holes.Date)
		}
		for _, program := range t.Stack {
			if stack && !program.AdvisoriesDate.IsZero() {
				days = append(days, program.AdvisoriesDate)
			}
		}
	}
	return slices.MinFunc(days, report.Date.DaysSince)
}

// waive lets known failures through. It never covers missing evidence: a waiver
// is for a risk that someone has seen.
func (p *Policy) waive(g *report.Gate, r *report.Report) {
	d, original := r.Diff, map[string]string{}
	for _, t := range r.Targets {
		original[t.Name] = t.OriginalName
	}
	covers := func(w waiver, target string) bool {
		return slices.ContainsFunc(w.targets, func(pattern string) bool {
			return isFor(pattern, report.Target{Name: target, OriginalName: original[target]})
		})
	}
	type key struct {
		target string
		check  report.ID
	}
	lost := map[key]bool{}
	if d != nil {
		for _, c := range d.Changes {
			lost[key{c.Target, c.Check}] = c.Kind == report.Lost
		}
	}
	waivable := func(q report.Requirement) bool {
		missing := q.Origin == report.FromBaseline && lost[key{q.Target, q.Check}]
		return (q.Status == report.Failed || q.Status == report.Waived) && !missing
	}
	var expired []report.Requirement
	for _, w := range p.waivers {
		checks := strings.Join(w.checks, ", ")
		if g.AsOf.After(w.Expires) {
			expired = append(expired, report.Requirement{
				Check: report.GateWaiver, Status: report.Failed, Origin: report.FromPolicy, Line: w.line,
				Found: fmt.Sprintf("the waiver for %s expired on %s", checks, w.Expires), Required: "no expired waiver",
				Reason: w.Reason, Remedy: "Fix what it covered and remove it, or give it a new date.",
			})
			continue
		}
		used := false
		for i, q := range g.Requirements {
			if waivable(q) && matchAny(w.checks, q.Check) && covers(w, q.Target) {
				used, g.Requirements[i].Status, g.Requirements[i].Waiver = true, report.Waived, &w.Waiver
			}
		}
		if !used {
			g.Warnings = append(g.Warnings, fmt.Sprintf("%s:%d: the waiver for %s covers no failure.", p.Name, w.line, checks))
		}
	}
	g.Requirements = slices.Concat(g.Requirements, expired)
}
