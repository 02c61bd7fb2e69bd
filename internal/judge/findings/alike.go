package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Alike groups the sandboxes that have the same engine, results, findings, grants
// and gaps, those with the most harmful finding first. How many processes or threads
// one has sets none apart.
func Alike(targets []report.Target) [][]report.Target {
	var groups [][]report.Target
	index, harm := map[string]int{}, map[string]catalog.Harm{}
	for _, t := range targets {
		found := Of(t)
		key := fmt.Appendf(nil, "%q %q %q %q %v %q %v", t.Engine.Name, t.Engine.Version, t.Error, t.Notes, found, Gaps(t), t.Grants)
		for _, c := range t.Checks {
			if c.ID != catalog.Threads && c.ID != catalog.ThreadsFiltered {
				key = fmt.Appendln(key, c.ID, c.Result, c.Value, c.Grave)
			}
		}
		i, seen := index[string(key)]
		if !seen {
			i, groups = len(groups), append(groups, nil)
			index[string(key)], harm[t.Name] = i, catalog.HarmMissingLayer-1
			if len(found) > 0 {
				harm[t.Name] = max(harm[t.Name], found[0].Harm)
			}
		}
		groups[i] = append(groups[i], t)
	}
	slices.SortStableFunc(groups, func(a, b []report.Target) int { return cmp.Compare(harm[b[0].Name], harm[a[0].Name]) })
	return groups
}

// Gap is why some checks were not measured.
type Gap struct {
	Checks []string
	Reason string
}

// Gaps returns what was not observed of a target that gave a result. The answers
// give the reasons for all else that is unmeasured. What takes a probe comes last,
// since inspect never has one.
func Gaps(t report.Target) (gaps []Gap) {
	missing := t.Checks.With(report.Unmeasured).Where(func(c report.Check) bool {
		return t.Error == "" && catalog.Describe(c.ID).Source == catalog.Observed
	})
	needsProbe := func(c report.Check) bool { return catalog.Describe(c.ID).NeedsProbe }
	missing = slices.Concat(missing.Where(func(c report.Check) bool { return !needsProbe(c) }), missing.Where(needsProbe))
	for _, c := range missing {
		i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Reason == c.Reason })
		if i < 0 {
			i, gaps = len(gaps), append(gaps, Gap{Reason: c.Reason})
		}
		gaps[i].Checks = append(gaps[i].Checks, string(c.ID))
	}
	return gaps
}
