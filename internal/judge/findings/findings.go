// Package findings picks from a report what to act on, and orders it by harm.
// It is pure.
package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// Finding is something to act on, and the targets of which it is true.
type Finding struct {
	Targets []string
	// Check is the one that it comes from, or the first of several.
	Check        report.ID
	Text, Remedy string
	// Brief names it in a few words.
	Brief string
	Harm  catalog.Harm
	// Upgrade is set if it takes a newer build, and no setting fixes it.
	Upgrade bool
}

// Brief says in a few words what a check that falls short has found.
func Brief(c report.Check) string {
	if ability := catalog.Ability(c); ability != "" {
		return map[bool]string{false: "can ", true: "may "}[c.Result == report.Routed] + ability
	}
	return string(c.ID)
}

func ofCheck(c report.Check) Finding {
	return Finding{
		Check: c.ID, Text: c.Reason, Remedy: c.Remedy, Brief: Brief(c),
		Harm: catalog.HarmOf(c), Upgrade: catalog.Describe(c.ID).Source == catalog.Upstream,
	}
}

// OfReport returns the findings of all targets, most harmful first. The control
// is nobody's sandbox, so it has findings only if it is alone.
func OfReport(r *report.Report) []Finding {
	var all []Finding
	index := map[[2]string]int{}
	for _, t := range r.Targets {
		if t.Driver == "control" && len(r.Targets) > 1 {
			continue
		}
		for _, f := range Of(t) {
			key := [2]string{f.Text, f.Remedy}
			if _, seen := index[key]; !seen {
				index[key], all = len(all), append(all, f)
			}
			all[index[key]].Targets = append(all[index[key]].Targets, t.Name)
		}
	}
	return mostHarmfulFirst(all)
}

func mostHarmfulFirst(list []Finding) []Finding {
	slices.SortStableFunc(list, func(a, b Finding) int { return cmp.Compare(b.Harm, a.Harm) })
	return list
}

// Of returns one target's findings, most harmful first.
func Of(t report.Target) []Finding {
	if catalog.NoSandbox(t.Checks) {
		return []Finding{{Check: catalog.EngineClass, Text: t.Checks.Get(catalog.EngineClass).Reason, Remedy: t.Checks.Get(catalog.ResistsEscape).Remedy, Brief: "not a sandbox", Harm: catalog.HarmNoSandbox}}
	}
	short := t.Checks.Where(func(c report.Check) bool {
		return catalog.FallsShort(c) && catalog.IsFinding(c.ID) && c.Result != report.Routed
	})
	list := byCause(short)
	for _, find := range []func(report.Checks) []Finding{unpatched, kernelHoles, unfiltered, missingLimits, untriedRoutes, unpatchedStack, configuredLeaks} {
		list = append(list, find(t.Checks)...)
	}
	for i := range list {
		if t.Error != "" { // of an engine that did not run, so after the rest
			list[i].Harm += catalog.HarmMissingLayer - catalog.HarmNoSandbox
		}
	}
	return mostHarmfulFirst(list)
}

// unpatched names the newest advisory that affects the build, and counts the rest.
func unpatched(checks report.Checks) []Finding {
	affected, harm, noun := checks.Family(catalog.CVEFamily).With(report.Affected), catalog.HarmUnpatched, "flaw"
	if escapes := affected.Where(report.Check.FullEscape); len(escapes) > 0 {
		affected, harm, noun = escapes, catalog.HarmEscape, "escape"
	}
	if len(affected) == 0 {
		return nil
	}
	newest := affected[len(affected)-1]
	return []Finding{{
		Check: newest.ID, Harm: harm, Upgrade: true, Remedy: checks.Get(catalog.CadenceVerdict).Remedy,
		Text:  "This build has " + prose.Count(len(affected), "known "+noun) + ": " + prose.AndMore(newest.Name(), len(affected)-1) + ".",
		Brief: prose.Count(len(affected), "unfixed "+noun),
	}}
}

func unfiltered(checks report.Checks) []Finding {
	filter, onHost := checks.Get(catalog.Seccomp), checks.Get(catalog.EngineKernel).Text() == string(report.HostKernel)
	switch {
	case onHost && filter.Cause == catalog.CauseIdleFilter:
		return []Finding{{Check: filter.ID, Text: catalog.IdleFilter, Remedy: catalog.IdleFilterFix, Brief: "a filter that stops little", Harm: catalog.HarmUnfiltered}}
	case !catalog.FallsShort(filter):
		return nil
	case onHost:
		return []Finding{{Check: filter.ID, Text: catalog.UnfilteredHost, Remedy: filter.Remedy, Brief: "no seccomp filter", Harm: catalog.HarmUnfiltered}}
	}
	text := "Its host-side process is not under a seccomp filter."
	if some, _ := checks.Get(catalog.ThreadsFiltered).Int(); some > 0 {
		text = filter.Reason
	}
	return []Finding{{Check: filter.ID, Text: text, Remedy: filter.Remedy, Brief: "its engine is not wholly filtered", Harm: catalog.HarmMissingLayer}}
}

// configuredLeaks gives one finding for the leaks that one setting closes.
func configuredLeaks(checks report.Checks) (list []Finding) {
	hostNetwork := catalog.FallsShort(checks.Get(catalog.HostNetwork)) // is a finding already
	configured := checks.Family(catalog.LeakFamily).With(report.Leak).Where(func(c report.Check) bool {
		return (c.Cause == catalog.CauseConfiguration || c.Cause == catalog.CauseVMM) && (!hostNetwork || !catalog.LeaksByNetwork(c.ID))
	})
	for _, c := range configured {
		if same := configured.Where(func(other report.Check) bool { return other.Remedy == c.Remedy }); same[0].ID == c.ID {
			facts := prose.Some(leakedFacts(same), 4)
			list = append(list, Finding{Check: c.ID, Text: "Its settings leak facts of the host: " + facts + ".", Remedy: c.Remedy, Brief: "leaks facts of the host", Harm: catalog.HarmLeak})
		}
	}
	return list
}

// leakedFacts names what leaks, whatever the route.
func leakedFacts(leaks report.Checks) []string {
	facts := leaks.Names()
	for _, l := range catalog.Leaks() {
		if i := slices.Index(facts, l.Name); i >= 0 {
			facts[i], _, _ = strings.Cut(l.Fact, ",")
		}
	}
	return prose.Distinct(facts)
}
