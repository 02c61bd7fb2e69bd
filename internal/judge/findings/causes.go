package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file makes one finding of the checks that one setting has opened.

// cause is a check that, when it is open, opens others.
type cause struct {
	id      report.ID
	effects []report.ID
	// explains, if set, tells an effect from a check that is open for another reason.
	explains func(cause, effect report.Check) bool
}

// causes has the widest first, since an effect goes with the first that explains it.
func causes() []cause {
	return []cause{
		{id: catalog.Privileged, effects: []report.ID{catalog.HostCapabilities, catalog.HostDisk, catalog.HostSettings, catalog.ReachKernelFiles, catalog.NestedKVM}},
		{catalog.HostRoot, []report.ID{catalog.Home, catalog.ReachCredentials, catalog.ReachStartupFiles}, holds},
		{catalog.Home, []report.ID{catalog.ReachCredentials, catalog.ReachStartupFiles, catalog.ReachSockets}, holds},
		{id: catalog.HostNetwork, effects: []report.ID{catalog.HostServices, catalog.PrivateNetwork, catalog.Metadata, catalog.Internet}},
		{id: catalog.Endpoints, effects: []report.ID{catalog.PrivateNetwork, catalog.Metadata, catalog.Internet}},
		{catalog.RuntimeSocket, []report.ID{catalog.ReachSockets}, holds},
		{catalog.ClusterToken, []report.ID{catalog.ReachCredentials, catalog.ReachProjectSecrets}, holds},
	}
}

// holds reports whether all that the effect found lies in what the cause found,
// and takes no more access.
func holds(cause, effect report.Check) bool {
	return len(effect.Items) > 0 && !slices.ContainsFunc(effect.Items, func(item report.Grant) bool {
		return !slices.ContainsFunc(cause.Items, func(g report.Grant) bool {
			within := g.Name == "/" || g.Name != "" && strings.HasPrefix(item.Name+"/", g.Name+"/")
			return within && (item.Access != report.Write || g.Access == report.Write)
		})
	})
}

// byCause returns a finding for each of the checks, but for those that another
// one explains.
func byCause(short report.Checks) (list []Finding) {
	effects, explained := map[report.ID]report.Checks{}, map[report.ID]bool{}
	for _, k := range causes() {
		if !short.Has(k.id) || explained[k.id] {
			continue
		}
		for _, c := range short {
			if slices.Contains(k.effects, c.ID) && !explained[c.ID] && (k.explains == nil || k.explains(short.Get(k.id), c)) {
				effects[k.id], explained[c.ID] = append(effects[k.id], c), true
			}
		}
	}
	for _, c := range short {
		if !explained[c.ID] {
			list = append(list, withEffects(c, effects[c.ID]))
		}
	}
	return list
}

// withEffects tells of a cause and of what follows from it. The fix is that of
// the most harmful of them.
func withEffects(cause report.Check, effects report.Checks) Finding {
	f := ofCheck(cause)
	slices.SortStableFunc(effects, func(a, b report.Check) int { return cmp.Compare(catalog.HarmOf(b), catalog.HarmOf(a)) })
	var can []string
	for _, c := range effects {
		if worse := ofCheck(c); worse.Harm > f.Harm {
			f.Harm, f.Brief, f.Remedy = worse.Harm, worse.Brief, worse.Remedy
		}
		if words := consequence(c); words != "" && (len(c.Items) == 0 || !slices.Equal(c.Items, cause.Items)) {
			can = append(can, words)
		}
	}
	if len(can) > 0 {
		f.Text += " So it can " + strings.ReplaceAll(strings.Join(can, "; "), "; reach ", ", ") + "."
	}
	return f
}

// consequence completes "it can", by name where it is of files.
func consequence(c report.Check) string {
	var names []string
	for _, item := range c.Items {
		if item.Name != "" {
			names = append(names, item.Name)
		}
	}
	verb := map[report.ID]string{catalog.ReachCredentials: "read ", catalog.ReachStartupFiles: "change "}[c.ID]
	switch {
	case c.ID == catalog.Home:
		return "" // what lies in it says more
	case verb == "" || len(names) == 0:
		return catalog.Ability(c)
	}
	names = names[:min(len(names), 2)]
	return verb + prose.AndMore(prose.List(names), len(c.Items)-len(names))
}
