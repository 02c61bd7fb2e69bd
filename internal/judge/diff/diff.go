// Package diff finds what got better or worse between two reports. It is pure.
package diff

import (
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Words for a target as a whole.
const (
	absent   = "not in the report"
	noResult = "no result"
	measured = "measured"
)

// Words for a check that the baseline's release did not have.
const (
	notChecked = "not checked"
	renew      = "Save a new baseline, so that the gate holds this too."
)

// worthShowing reports whether such a check has found anything.
func worthShowing(c report.Check) bool {
	low, _ := c.Bounds()
	return catalog.FallsShort(c) || c.ID.In(catalog.GrantFamily) && low > 0
}

var kindOrder = []report.ChangeKind{report.Worse, report.Lost, report.New, report.Better, report.Changed}

// Reports compares the targets of the same name. Regressions come first.
func Reports(old, now *report.Report, scope report.Scope) *report.Diff {
	old = byPeers(old, now)
	d := &report.Diff{Scope: scope, Since: old.AsOf, Changes: []report.Change{}, Causes: reportCauses(old, now)}
	gone := map[string]report.Target{}
	for _, t := range old.Targets {
		gone[t.Name] = t
	}
	for _, t := range now.Targets {
		was, known := gone[t.Name]
		delete(gone, t.Name)
		if known {
			d.Causes = append(d.Causes, targetCauses(was, t)...)
		}
		changes := targetChanges(was, t, known)
		historyMoved := was.Checks.Get(catalog.EscapeCount).Describe() != t.Checks.Get(catalog.EscapeCount).Describe()
		for _, c := range changes {
			if inScope(c, changes, historyMoved, scope) {
				d.Changes = append(d.Changes, c)
			} else if c.Regression {
				d.OutOfScope++
			}
		}
	}
	for _, t := range old.Targets {
		if _, ok := gone[t.Name]; ok {
			d.Changes = append(d.Changes, report.Change{
				Target: t.Name, Check: report.GateTarget, Kind: report.Lost, Regression: true, Old: state(t), New: absent,
				Remedy: "Audit it under this name again, or save a baseline without it.",
			})
		}
	}
	place := func(c report.Change) int {
		if c.Regression {
			return slices.Index(kindOrder, c.Kind)
		}
		return len(kindOrder) + slices.Index(kindOrder, c.Kind)
	}
	slices.SortStableFunc(d.Changes, func(a, b report.Change) int { return cmp.Compare(place(a), place(b)) })
	return d
}

func state(t report.Target) string {
	if t.Error != "" {
		return noResult
	}
	return measured
}

func targetChanges(was, now report.Target, known bool) []report.Change {
	var changes []report.Change
	whole := report.Change{Target: now.Name, Check: report.GateTarget, Kind: report.New, Old: state(was), New: state(now), Reason: now.Error}
	broke := known && was.Error == "" && now.Error != ""
	switch {
	case !known:
		whole.Old = absent
	case broke:
		whole.Kind, whole.Regression, whole.Remedy = report.Lost, true, "Fix the launch, and audit again."
	}
	if whole.Old != whole.New {
		changes = append(changes, whole)
	}

	for _, p := range pairs(was, now) {
		kind, regression := compare(p.was, p.now)
		if reachesOtherKernel(p, was, now) && kind != same && kind != report.Lost && kind != report.New || gainedUnreadFilter(p, now) {
			kind, regression = report.Changed, false
		}
		c := report.Change{
			Target: now.Name, Check: p.now.ID, Kind: kind, Regression: regression,
			Old: p.was.Describe(), New: p.now.Describe(), Reason: p.now.Reason,
		}
		switch {
		case known && (catalog.Describe(c.Check).Since > was.Revision || unjudgedThen(p, was)):
			// The sandbox did not change: the baseline's release could not see this.
			if c.Kind, c.Regression, c.Old, c.Remedy = report.New, false, notChecked, renew; !worthShowing(p.now) {
				continue
			}
		case c.Check == catalog.RefusedCalls && kind == same && was.Engine.Class == now.Engine.Class: // else they are of different processes
			byRefusals(&c, *cmp.Or(p.was.Refusals, &report.Refusals{}), *cmp.Or(p.now.Refusals, &report.Refusals{}))
		case (kind != report.New || p.was.Cause == catalog.CauseUnlistedRules) && kind != report.Lost && !broke:
			byGrants(&c, grantsOf(was, p.was), grantsOf(now, p.now))
		}
		// The target's own line stands for all that came or went with it.
		if c.Kind == same || broke && c.Kind == report.Lost || !c.Regression && whole.Kind == report.New && whole.Old != whole.New {
			continue
		}
		if c.Regression {
			c.Remedy = Remedy(p.now, now)
		}
		if c.Kind == report.Lost {
			c.Remedy = "Audit as the baseline was audited: on such a host, with the same rights and options."
		}
		changes = append(changes, c)
	}
	return changes
}

// Remedy says what to do about a bad result of a target.
func Remedy(c report.Check, t report.Target) string {
	return cmp.Or(c.Remedy, catalog.FixFor(c.ID, t.Launcher, t.Engine), "Restore the earlier settings, or see sandgauge explain "+string(c.ID)+".")
}

type pair struct{ was, now report.Check }

// pairs matches two targets' checks. A check that one side lacks is unmeasured
// there.
func pairs(was, now report.Target) []pair {
	left := make(map[report.ID]report.Check, len(was.Checks))
	for _, c := range was.Checks {
		left[c.ID] = c
	}
	var all []pair
	for _, c := range now.Checks {
		ids := []report.ID{c.ID}
		if c.Advisory != nil { // an advisory is renamed when it gets its CVE number
			for _, alias := range c.Advisory.Aliases {
				ids = append(ids, c.ID.Family().ID(alias))
			}
		}
		p := pair{report.Missing(c.ID, ""), c}
		if cleared := catalog.CheckOf(was, c.ID); c.ID.In(catalog.KernelCVEFamily) && cleared.Result == report.NotAffected {
			p.was = cleared
		}
		if i := slices.IndexFunc(ids, func(id report.ID) bool { return left[id].ID != "" }); i >= 0 {
			p.was = left[ids[i]]
			delete(left, ids[i])
		}
		all = append(all, p)
	}
	otherEngine := now.Engine.Name != "" && now.Engine.Name != was.Engine.Name
	for _, c := range was.Checks {
		// The items of a list come and go, as harness files do when they are
		// renamed. An advisory goes only with its engine.
		item := catalog.Describe(c.ID).FromData() && (otherEngine || catalog.Informational(c.ID))
		if _, ok := left[c.ID]; !ok {
			continue
		}
		if c.ID.In(catalog.KernelCVEFamily, catalog.StackCVEFamily) {
			if fixed, matters := withoutCheck(c, now); matters {
				all = append(all, pair{c, fixed})
			}
		} else if !item {
			all = append(all, pair{c, report.Missing(c.ID, "It is not in this report.")})
		}
	}
	return all
}

// reachesOtherKernel reports whether a change in the kernel's surface says
// nothing, since the kernel is not the same. More primitives in a guest are no
// worse than fewer on the host, and fewer on the host are no better.
func reachesOtherKernel(p pair, was, now report.Target) bool {
	counted := slices.Contains([]report.ID{catalog.PrimitiveCount, catalog.DeviceCount, catalog.IoctlCount}, p.now.ID)
	if !counted && (!p.now.ID.In(catalog.PrimitiveFamily) || p.now.Result != report.Reachable || p.was.Result == report.Reachable) {
		return false
	}
	before, after := was.Checks.Get(catalog.EngineKernel).Text(), now.Checks.Get(catalog.EngineKernel).Text()
	host := string(report.HostKernel)
	return before != "" && after != "" && before != after && (before == host || counted && after == host)
}

// gainedUnreadFilter reports a ceiling that is no longer known only because
// there now is a filter, which it takes root to read. It cannot have got worse.
func gainedUnreadFilter(p pair, now report.Target) bool {
	return p.was.Cause == catalog.CauseUnfiltered && p.now.Result == report.Unmeasured && now.Checks.Get(catalog.Seccomp).Result == report.Applied
}

// inScope reports whether a scope answers for a change, one of its target's.
func inScope(c report.Change, all []report.Change, historyMoved bool, scope report.Scope) bool {
	question := catalog.Describe(c.Check).Question
	switch {
	case scope == report.ScopeAll || c.Check == report.GateTarget || c.Check == catalog.EngineName || c.Check == catalog.EngineVersion:
		return true
	case question == nil || question.Mixed == nil:
		return scopeOf(c.Check) == scope
	}
	// The cell rests on both kinds of fact, and goes with those that moved it.
	explained := false
	for _, other := range all {
		if other.Regression == c.Regression && restsOn(question, other.Check) {
			if explained = true; scopeOf(other.Check) == scope {
				return true
			}
		}
	}
	// The count of Escape CVEs is no change of its own. A move that nothing
	// explains is in every scope.
	if historyMoved && restsOn(question, catalog.EscapeCount) {
		return scope == report.ScopeUpstream
	}
	return !explained
}

func scopeOf(id report.ID) report.Scope {
	if catalog.Describe(id).Source == catalog.Upstream {
		return report.ScopeUpstream
	}
	return report.ScopeConfig
}

func restsOn(q *catalog.Question, id report.ID) bool {
	return slices.Contains(q.Mixed, id) || slices.Contains(q.Mixed, id.Family().Every())
}
