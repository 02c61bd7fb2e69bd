package findings

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// kernelHoles gives one finding for all the holes in reach.
func kernelHoles(checks report.Checks) []Finding {
	inReach := checks.Family(catalog.KernelCVEFamily).With(report.Affected)
	if len(inReach) == 0 {
		return nil
	}
	sum, harm := checks.Get(catalog.KernelHoles), catalog.HarmUnpatched
	if a := inReach[0].Advisory; a != nil && !a.Exploited.IsZero() { // those come first
		harm = catalog.HarmEscape
	}
	brief := prose.Count(len(inReach), "kernel hole") + " in reach"
	return []Finding{{Check: inReach[0].ID, Text: "The host's kernel has " + sum.Reason, Remedy: sum.Remedy, Brief: brief, Harm: harm, Upgrade: true}}
}

// unpatchedStack gives one finding for the advisories that one upgrade clears.
func unpatchedStack(checks report.Checks) (list []Finding) {
	affected := checks.Family(catalog.StackCVEFamily).With(report.Affected)
	for _, c := range slices.Backward(affected) {
		if slices.ContainsFunc(list, func(f Finding) bool { return f.Remedy == c.Remedy }) {
			continue
		}
		same := affected.Where(func(other report.Check) bool { return other.Remedy == c.Remedy })
		list = append(list, Finding{
			Check: c.ID, Text: "A program around the engine, " + c.Text() + ", has " + prose.AndMore(c.Name(), len(same)-1) + ".",
			Remedy: c.Remedy, Brief: c.Text() + " is unpatched", Harm: catalog.HarmOpen, Upgrade: true,
		})
	}
	return list
}
