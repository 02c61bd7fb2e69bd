// Package findings picks from a report what to act on, and orders it by harm.
// It is pure.
package findings

import (
	"cmp"
	"slices"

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
	Harm         catalog.Harm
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
		return []Finding{{Check: catalog.EngineClass, Text: t.Checks.Get(catalog.EngineClass).Reason, Remedy: t.Checks.Get(catalog.ResistsEscape).Remedy, Harm: catalog.HarmNoSandbox}}
	}
	list := unpatched(t.Checks)
	for _, c := range t.Checks {
		if catalog.FallsShort(c) && catalog.IsFinding(c.ID) {
			list = append(list, Finding{Check: c.ID, Text: c.Reason, Remedy: c.Remedy, Harm: catalog.HarmOf(c)})
		}
	}
	list = slices.Concat(list, unfiltered(t.Checks), configuredLeaks(t.Checks))
	for i := range list {
		if t.Error != "" { // of an engine that did not run, so after the rest
			list[i].Harm += catalog.HarmMissingLayer - catalog.HarmNoSandbox
		}
	}
	return mostHarmfulFirst(list)
}

// unpatched names the newest advisory that affects the build, and counts the rest.
func unpatched(checks report.Checks) []Finding {
	affected, harm, one, many := checks.Family(catalog.CVEFamily).With(report.Affected), catalog.HarmUnpatched, " affects", " affect"
	if escapes := affected.Where(report.Check.FullEscape); len(escapes) > 0 {
		affected, harm, one, many = escapes, catalog.HarmEscape, ", an escape, affects", ", all escapes, affect"
	}
	if len(affected) == 0 {
		return nil
	}
	newest, verb := affected[len(affected)-1], many
	if len(affected) == 1 {
		verb = one
	}
	text := prose.AndMore(newest.Name(), len(affected)-1) + verb + " this build."
	return []Finding{{Check: newest.ID, Text: text, Remedy: checks.Get(catalog.CadenceVerdict).Remedy, Harm: harm}}
}

func unfiltered(checks report.Checks) []Finding {
	filter := checks.Get(catalog.Seccomp)
	switch {
	case !catalog.FallsShort(filter):
		return nil
	case checks.Get(catalog.EngineKernel).Text() == string(report.HostKernel):
		return []Finding{{Check: filter.ID, Text: catalog.UnfilteredHost, Remedy: filter.Remedy, Harm: catalog.HarmUnfiltered}}
	}
	text := "Its host-side process is not under a seccomp filter."
	if some, _ := checks.Get(catalog.ThreadsFiltered).Int(); some > 0 {
		text = filter.Reason
	}
	return []Finding{{Check: filter.ID, Text: text, Remedy: filter.Remedy, Harm: catalog.HarmMissingLayer}}
}

// configuredLeaks gives one finding for the leaks that one setting closes.
func configuredLeaks(checks report.Checks) (list []Finding) {
	configured := checks.Family(catalog.LeakFamily).With(report.Leak).Where(func(c report.Check) bool {
		return c.Cause == catalog.CauseConfiguration || c.Cause == catalog.CauseVMM
	})
	for _, c := range configured {
		if same := configured.Where(func(other report.Check) bool { return other.Remedy == c.Remedy }); same[0].ID == c.ID {
			list = append(list, Finding{Check: c.ID, Text: "Its settings leak " + prose.List(same.Names()) + ".", Remedy: c.Remedy, Harm: catalog.HarmLeak})
		}
	}
	return list
}
