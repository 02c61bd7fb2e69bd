package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/engine/version"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
)

const getEvidence = "Get the measurement, or lift the rule by setting it to any."

func (r rule) head() rule { return r }

// narrowest returns the rule that decides a check: of the last section that has
// one, the narrowest, and of equals the last.
func narrowest[R interface{ head() rule }](sections []section, rules func(section) []R, id report.ID) (found R, ok bool) {
	for _, s := range slices.Backward(sections) {
		best := -1
		for _, r := range rules(s) {
			if h := r.head(); match(h.pattern, id) && narrowness(h.pattern) >= best {
				found, best = r, narrowness(h.pattern)
			}
		}
		if best >= 0 {
			return found, !found.head().lifted
		}
	}
	return found, false
}

func resultsOf(s section) []allowance { return s.results }
func limitsOf(s section) []limit      { return s.limits }

// judgeTarget holds a target to the sections that are for it, widest first.
func judgeTarget(t report.Target, sections []section) []report.Requirement {
	var list []report.Requirement
	add := func(c report.Check, line int, status report.Status, required string) {
		q := report.Requirement{Target: t.Name, Check: c.ID, Status: status, Origin: report.FromPolicy, Line: line, Found: c.Describe(), Required: required}
		switch status {
		case report.Failed:
			q.Reason, q.Remedy = c.Reason, diff.Remedy(c, t)
		case report.Unproven:
			q.Reason, q.Remedy = c.Reason, getEvidence
		}
		list = append(list, q)
	}
	for _, c := range candidates(t, sections) {
		if a, ok := narrowest(sections, resultsOf, c.ID); ok {
			if allowed := a.allowed(c.ID); len(allowed) > 0 {
				add(c, a.line, judgeResult(c, allowed), wording(allowed))
			} else {
				c.Reason = "This sandgauge does not know the check. Upgrade it."
				add(c, a.line, report.Unproven, either(a.words))
			}
		}
		if l, ok := narrowest(sections, limitsOf, c.ID); ok && catalog.Describe(c.ID).Numeric() {
			if n, valued := number(c); valued {
				c = report.Measure(c.ID, n, c.Reason)
			}
			add(c, l.line, l.judge(c), l.String())
		}
	}
	for _, s := range slices.Backward(sections) {
		if s.engine != nil {
			list = append(list, s.engine.judge(t)...)
			break
		}
	}
	if t.Error == "" || len(list) == 0 {
		return list
	}
	// One line says why all the rest is missing.
	return append(slices.DeleteFunc(list, func(q report.Requirement) bool { return q.Status != report.Failed }), report.Requirement{
		Target: t.Name, Check: report.GateTarget, Status: report.Unproven, Origin: report.FromPolicy,
		Found: "no result", Required: "a result", Reason: t.Error, Remedy: "Fix the launch, and audit again.",
	})
}

func wording(allowed []string) string {
	if slices.Contains(allowed, string(report.Open)) && !slices.Contains(allowed, catalog.GraveWord) {
		return either(allowed) + ", and not grave"
	}
	return either(allowed)
}

// candidates returns the target's checks, and as unmeasured each one that a
// rule could ask for and the report lacks.
func candidates(t report.Target, sections []section) report.Checks {
	checks := slices.Clone(t.Checks)
	have := map[report.ID]bool{}
	for _, c := range checks {
		have[c.ID] = true
	}
	lack := func(id report.ID, reason string) {
		if !have[id] {
			have[id], checks = true, append(checks, report.Missing(id, reason))
		}
	}
	noCVEs := len(t.Checks.Family(catalog.CVEFamily)) == 0
	for _, s := range sections {
		for _, a := range s.results {
			switch id := report.ID(a.pattern); {
			case id.In(catalog.KernelCVEFamily) && !isGlob(a.pattern) && !have[id]:
				have[id], checks = true, append(checks, catalog.CheckOf(t, id))
			case id.In(catalog.KernelCVEFamily) && isGlob(a.pattern):
				// Holes that do not affect the kernel have no checks, so none may be an answer.
				if sum := t.Checks.Get(catalog.KernelHoles); sum.Result != report.Measured {
					lack(id, sum.Reason)
				} else if !have[id] {
					have[id], checks = true, append(checks, report.Check{ID: id, Result: report.NotAffected})
				}
			case !id.In(catalog.CVEFamily):
			case noCVEs: // an empty list is no evidence
				lack(id, t.Checks.Get(catalog.CVECount).Reason)
			case !isGlob(a.pattern):
				lack(id, "It is not in this report: the advisory is of another engine, or newer than the report.")
			}
		}
	}
	for _, id := range catalog.IDs() {
		lack(id, "It is not in this report. A full audit of the running sandbox measures the most.")
	}
	return checks
}

// judgeResult passes a check only if all that it may turn out to be is allowed,
// and fails it only if none of that is.
func judgeResult(c report.Check, allowed []string) report.Status {
	word, scale := catalog.Word(c), slices.Concat(catalog.Words(c.ID)...)
	if slices.Contains(allowed, word) {
		return report.Passed
	}
	var possible []string
	best, worst := slices.Index(scale, string(c.Best)), slices.Index(scale, string(c.Worst))
	switch {
	case c.Result == report.Unmeasured && best >= 0 && worst >= best:
		possible = scale[best : worst+1]
	case c.Result == report.Off && slices.Contains(allowed, string(report.Stackable)), // nothing was tried
		c.Result == report.Unknown, !slices.Contains(scale, word):
		return report.Unproven
	default:
		return report.Failed
	}
	switch refused := slices.DeleteFunc(slices.Clone(possible), func(w string) bool { return slices.Contains(allowed, w) }); len(refused) {
	case 0:
		return report.Passed
	case len(possible):
		return report.Failed
	}
	return report.Unproven
}

// number returns the limit that a good result sets, if it has one.
func number(c report.Check) (int, bool) {
	if rank, known := catalog.Rank(c); !known || rank > 0 || catalog.Describe(c.ID).Value != catalog.Bound {
		return 0, false
	}
	c.Result = report.Measured
	return c.Int()
}

// judge passes an interval only if both ends are within the limit.
func (l limit) judge(c report.Check) report.Status {
	low, high := c.Bounds()
	switch {
	case c.Result == report.Unmeasured, c.Result == report.Applied, c.Result == report.Limited:
		return report.Unproven
	case c.Result != report.Measured: // unbounded, or a limit that is not set
		low, high = math.MaxInt, math.MaxInt
	}
	switch {
	case l.max != nil && low > *l.max, l.min != nil && high < *l.min:
		return report.Failed
	case l.max != nil && high > *l.max, l.min != nil && low < *l.min:
		return report.Unproven
	}
	return report.Passed
}

func (e *engineRule) judge(t report.Target) []report.Requirement {
	if len(e.builds) == 0 {
		return nil
	}
	var names []string
	for _, b := range e.builds {
		names = append(names, b.name)
	}
	name, release := observed(t, catalog.EngineName, t.Engine.Name), observed(t, catalog.EngineVersion, t.Engine.Version)
	q := report.Requirement{Target: t.Name, Check: name.ID, Status: report.Passed, Origin: report.FromPolicy, Line: e.line, Found: name.Describe(), Required: either(names)}
	i := slices.Index(names, engine.Canonical(name.Text()))
	switch {
	case name.Result != report.Measured:
		q.Status, q.Reason, q.Remedy = report.Unproven, name.Reason, getEvidence
	case i < 0:
		q.Status, q.Remedy = report.Failed, "Run it under "+either(names)+"."
	}
	if i < 0 || e.builds[i].least.IsZero() {
		return []report.Requirement{q}
	}

	least, v := e.builds[i].least, q
	v.Check, v.Found, v.Required = release.ID, release.Describe(), least.String()+" or later"
	b, err := version.ParseBuild(release.Text())
	switch span := b.Span(); {
	case err != nil || b.Version.IsZero() || b.Version.Dated() != least.Dated():
		v.Status, v.Remedy = report.Unproven, "Install a numbered release, and give min-version as the engine numbers them."
		v.Reason = "It cannot be compared with " + least.String() + "."
		if release.Result != report.Measured {
			v.Reason = cmp.Or(release.Reason, v.Reason)
		}
	case span.Low.Compare(least) < 0:
		v.Status, v.Remedy = report.Failed, "Upgrade "+names[i]+" to "+least.String()+" or later."
	}
	return []report.Requirement{q, v}
}

// observed returns a check on the engine, or for a report that lacks it, what
// the target's own record says.
func observed(t report.Target, id report.ID, recorded string) report.Check {
	if recorded != "" && !t.Checks.Has(id) {
		return report.Measure(id, recorded, "")
	}
	return t.Checks.Get(id)
}

func (l limit) String() string {
	switch {
	case l.min == nil:
		return fmt.Sprintf("at most %d", *l.max)
	case l.max == nil:
		return fmt.Sprintf("at least %d", *l.min)
	}
	return fmt.Sprintf("%d to %d", *l.min, *l.max)
}
