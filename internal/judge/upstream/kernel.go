package upstream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// OrdinaryCalls is what a flaw needs that any program on the host's kernel can
// reach.
const OrdinaryCalls = "none"

// Kernel returns the kernel's advisories.
func (db *DB) Kernel() *Project {
	return cmp.Or(db.Project(linux.Name), &Project{Name: linux.Name, Kind: OfKernel})
}

// judgeKernel returns the kernel/* and kernel-cve/* checks of a target. One that is
// a kernel and no sandbox is judged as if everything were in reach.
func (db *DB) judgeKernel(t *report.Target, asOf report.Date) report.Checks {
	alone := !t.Checks.Has(catalog.EngineKernel)
	// Of a sandbox that was found on the host, every release has noted this much.
	if t.Linux == nil && t.Host != nil && t.Host.Kernel != "" && t.Checks.Get(catalog.EngineClass).Result == report.Measured {
		placed, _ := linux.Place(linux.Banner{Release: t.Host.Kernel})
		t.Linux = &placed
	}
	if t.Linux == nil && alone {
		return nil
	} else if t.Linux == nil {
		return missing("The sandbox was not found on this host, so whose kernel it meets is not known. Run sandgauge on its host, as root.", catalog.IDs(catalog.KernelFamily)...)
	}
	p, l := db.Kernel(), t.Linux
	known, build := p.Known(asOf), newKernelBuild(l)
	l.Holes = &report.Holes{Listed: len(known), Date: p.Date()}
	facts := reachFacts{l, t.Checks.Where(func(c report.Check) bool {
		return c.ID.In(catalog.FeatureFamily) || c.ID == catalog.EngineKernel || c.ID == catalog.RefusedCalls
	}), alone}
	var holes []hole
	var spared []*Advisory
	for _, a := range known {
		if fix := build.fix(a); fix.result == report.NotAffected {
			l.Holes.NotAffected, spared = append(l.Holes.NotAffected, a.ID), append(spared, a)
		} else {
			holes = append(holes, judgeHole(a, fix, facts.reach(a)))
		}
	}
	// The worst come first: of those, the exploited, and of those, the newest.
	slices.Reverse(holes)
	slices.SortStableFunc(holes, func(a, b hole) int { return b.urgency() - a.urgency() })
	// One update is named for all.
	update := "No fixed kernel is known."
	if inReach := slices.DeleteFunc(slices.Clone(holes), func(h hole) bool { return h.Result != report.Affected }); len(inReach) > 0 {
		if to := build.update(inReach, spared); to != "" {
			update = "Update the host's kernel to " + to + " or later, and boot it."
		}
	}
	checks := report.Checks{kernelRelease(l), sumUp(l, holes, update, alone)}
	for _, h := range holes {
		if h.Result == report.Affected {
			h.Remedy = h.remedy(update)
		}
		checks = append(checks, h.Check)
	}
	return checks
}

// KnownToKernel returns those of the ids that name an advisory of the kernel.
func (db *DB) KnownToKernel(ids []string) []string {
	p := db.Kernel()
	return slices.DeleteFunc(ids, func(id string) bool { return p.Find(id) == nil })
}

func kernelRelease(l *report.Linux) report.Check {
	var said []string
	if l.Package != nil && l.Vendor != linux.Other {
		said = append(said, fmt.Sprintf("From the package %s %s.", l.Package.Name, l.Package.Version))
	}
	if l.Newer != "" {
		said = append(said, newerKernel(l))
	}
	return report.Measure(catalog.KernelRelease, l.Release, strings.Join(said, " "))
}

func newerKernel(l *report.Linux) string {
	return l.Newer + " is installed, and takes effect at the next boot."
}

// reach says whether a sandbox can get at a flaw: open, closed or unmeasured.
type reach struct {
	result report.Result
	reason string
	// setting, if it has a name, closes it.
	setting report.Setting
}

// reachFacts is what a report knows of a sandbox's way to the host's kernel.
type reachFacts struct {
	*report.Linux
	checks report.Checks
	// alone is set if there is no sandbox to judge.
	alone bool
}

func (f reachFacts) reach(a *Advisory) reach {
	for _, part := range a.Parts {
		if option, absent := strings.CutPrefix(part, "!"); absent && f.Part(option) == report.BuiltIn {
			return reach{result: report.Closed, reason: "The kernel is built with CONFIG_" + option + ", which rules it out."}
		} else if lacks := f.Lacks(strings.Split(part, "|")...); lacks != "" {
			return reach{result: report.Closed, reason: "It cannot be reached: " + lacks + "."}
		}
	}
	var ways []reach
	for _, need := range a.Needs {
		ways = append(ways, f.feature(need))
	}
	for _, call := range a.Calls {
		ways = append(ways, f.call(call))
	}
	if len(ways) == 0 {
		// The user's word that a kernel is affected holds for all who share it.
		if shared := f.feature(OrdinaryCalls); a.Own && shared.result == report.Open {
			return shared
		}
		return reach{result: report.Unmeasured, reason: "What it needs has not been reviewed. Name its feature in an advisory of your own."}
	}
	order := []report.Result{report.Open, report.Unmeasured, report.Closed}
	slices.SortStableFunc(ways, func(a, b reach) int { return slices.Index(order, a.result) - slices.Index(order, b.result) })
	way := ways[0]
	for _, other := range ways[1:] {
		if other.result != report.Closed && other.setting.Name != way.setting.Name {
			way.setting = f.forCalls(a)
		}
	}
	if way.setting.Name == "" {
		way.setting = f.forModule(a)
	}
	return way
}

func (f reachFacts) feature(name string) reach {
	if name == OrdinaryCalls {
		switch kernel := f.checks.Get(catalog.EngineKernel); {
		case f.alone, kernel.Text() == string(report.HostKernel):
			return reach{result: report.Open, reason: "It needs only ordinary system calls."}
		case kernel.Result == report.Measured:
			return reach{result: report.Closed, reason: "The sandbox's own kernel answers the calls that it needs."}
		}
		return reach{result: report.Unmeasured, reason: "Whose kernel answers the workload is not known."}
	}
	feature, listed := catalog.FeatureNamed(name)
	needs := "It needs " + cmp.Or(feature.Title, name) + "."
	c := f.checks.Get(feature.ID)
	switch {
	case f.alone:
		return reach{result: report.Open, reason: needs}
	case c.Result == report.Open:
		setting, how := feature.Closer(c.Cause)
		return reach{report.Open, needs + " " + c.Reason, report.Setting{Name: setting, How: how}}
	case listed && f.checks.Has(feature.ID) && c.Cause != catalog.CauseNotCollected:
		return reach{result: c.Result, reason: needs + " " + c.Reason}
	case listed && f.feature(OrdinaryCalls).result == report.Closed && !feature.ThroughVMM():
		return f.feature(OrdinaryCalls)
	}
	return reach{result: report.Unmeasured, reason: needs + " This report does not say whether that is in reach. Audit again."}
}

func (f reachFacts) call(name string) reach {
	needs := "It needs the call " + name + "."
	shared, ring := f.feature(OrdinaryCalls), f.checks.Get(catalog.IOURing).Result
	filter := f.checks.Get(catalog.RefusedCalls)
	refused := filter.Refusals != nil && slices.Contains(filter.Refusals.Always, name)
	switch refusing := (report.Setting{Name: "refusing the call " + name, How: "Refuse " + name + " in the seccomp profile."}); {
	case f.alone:
		return reach{result: report.Open, reason: needs}
	case shared.result != report.Open:
		return reach{result: shared.result, reason: needs + " " + shared.reason}
	case filter.Result != report.Measured, refused && f.checks.Get(catalog.IOURing).Cause == catalog.CauseNotCollected:
		return reach{result: report.Unmeasured, reason: needs + " The workload's filters were not read. Audit as root, or inspect with --filters."}
	case slices.Contains(f.CompatCalls, name):
		refusing.How = "Refuse it on every architecture in the seccomp profile, under socketcall and ipc too."
		return reach{report.Open, needs + " The filter refuses that, but not as a 32-bit call.", refusing}
	case ring != report.Closed && slices.Contains(linux.RingCalls, name):
		refusing.Name += ", and io_uring"
		refusing.How = "Refuse " + name + " and io_uring_setup in the seccomp profile."
		if refused {
			return reach{ring, needs + " The filter refuses that, but io_uring does the same work out of its sight.", refusing}
		}
		fallthrough
	case !refused:
		return reach{report.Open, needs + " No filter refuses it.", refusing}
	}
	return reach{result: report.Closed, reason: needs + " The filter refuses it, by every route."}
}

// forCalls returns the setting that closes a flaw with several ways in, if they are
// all system calls.
func (f reachFacts) forCalls(a *Advisory) report.Setting {
	if len(a.Needs) > 0 {
		return report.Setting{}
	}
	calls := prose.List(a.Calls)
	return report.Setting{Name: "refusing the calls " + calls, How: "Refuse " + calls + " and io_uring_setup in the seccomp profile."}
}

// forModule returns the setting that closes a flaw in a module that is not in use.
func (f reachFacts) forModule(a *Advisory) report.Setting {
	for _, part := range a.Parts {
		if module := linux.Parts[part]; module != "" && f.Part(part) == report.Loadable {
			return report.Setting{Name: "blocking the module " + module, How: catalog.BlockModule(module)}
		}
	}
	return report.Setting{}
}

// hole is a flaw whose fix is missing, or may be.
type hole struct {
	report.Check
	flaw    *Advisory
	setting report.Setting
}

func judgeHole(a *Advisory, fix kernelFix, way reach) hole {
	h := hole{flaw: a, setting: way.setting, Check: report.Check{
		ID: catalog.KernelCVEFamily.ID(a.ID), Result: report.Unknown, Reason: fix.reason + " " + way.reason, Advisory: a.describe(),
	}}
	h.Advisory.FixedIn = fix.in
	switch {
	case way.result == report.Closed:
		h.Result = report.Unreachable
	case way.result == report.Open && fix.result == report.Affected:
		h.Result = report.Affected
	}
	if a.Note != "" {
		h.Reason += " " + a.Note
	}
	return h
}

func (h hole) remedy(update string) string {
	if h.Advisory.FixedIn == "" {
		update = "No fixed kernel is known."
	}
	if h.setting.Name == "" {
		return update
	}
	return update + " Until then, " + h.setting.Name + " closes it. " + h.setting.How
}

func (h hole) urgency() int {
	n := 2 * slices.Index([]report.Result{report.Unreachable, report.Unknown, report.Affected}, h.Result)
	if !h.Advisory.Exploited.IsZero() {
		n++
	}
	return n
}

// sumUp fills in l.Holes, and returns the check that says the same in words.
func sumUp(l *report.Linux, holes []hole, update string, alone bool) report.Check {
	var inReach, doubtful report.Checks
	exploited := 0
	for _, h := range holes {
		if h.Result == report.Unknown {
			doubtful = append(doubtful, h.Check)
		}
		if h.Result != report.Affected {
			continue
		}
		inReach = append(inReach, h.Check)
		exploited += h.urgency() % 2
		i := slices.IndexFunc(l.Holes.Settings, func(s report.Setting) bool { return s.Name == h.setting.Name })
		switch {
		case h.setting.Name == "":
			l.Holes.UpdateOnly = append(l.Holes.UpdateOnly, h.Name())
		case i < 0:
			h.setting.Closes = []string{h.Name()}
			l.Holes.Settings = append(l.Holes.Settings, h.setting)
		default:
			l.Holes.Settings[i].Closes = append(l.Holes.Settings[i].Closes, h.Name())
		}
	}
	slices.SortStableFunc(l.Holes.Settings, func(a, b report.Setting) int { return len(b.Closes) - len(a.Closes) })

	where := " in reach"
	if alone {
		where = " unfixed"
	}
	said := []string{"No known hole is" + where + "."}
	if len(inReach) > 0 {
		said[0] = fmt.Sprintf("%s%s: %s.", prose.Count(len(inReach), "known hole"), where, prose.Some(inReach.Names(), 3))
	} else if len(doubtful) > 0 {
		said = nil
	}
	if exploited > 0 {
		said = append(said, fmt.Sprintf("Known to be exploited: %d.", exploited))
	}
	if len(doubtful) > 0 {
		said = append(said, fmt.Sprintf("Not known for %s. %s", prose.Some(doubtful.Names(), 2), cmp.Or(HowToPlace(l), doubtful[0].Reason)))
	}
	said = append(said, fmt.Sprintf("The list is a selection of %d, read up to %s.", l.Holes.Listed, l.Holes.Date))
	c := report.Between(catalog.KernelHoles, len(inReach), len(inReach)+len(doubtful), strings.Join(said, " "))
	if len(inReach) == 0 {
		return c
	}
	if n := len(l.Holes.UpdateOnly); n > 0 && !alone {
		update += fmt.Sprintf(" Only that closes %d of %d.", n, len(inReach))
	}
	if l.Newer != "" {
		update += " " + newerKernel(l)
	}
	l.Holes.Update = update
	steps := []string{update}
	for _, s := range l.Holes.Settings[:min(len(l.Holes.Settings), 3)] {
		steps = append(steps, s.Sentence(len(inReach)))
	}
	c.Remedy = strings.Join(steps, " ")
	return c
}
