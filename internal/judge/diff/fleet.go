package diff

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// byPeers returns a fleet's baseline with one target for each of now's, under
// its name. Nodes are held to what was usual in their class and pool. What was
// already odd there passes, as long as it is on no more nodes than it was.
func byPeers(old, now *report.Report) *report.Report {
	if !slices.ContainsFunc(old.Targets, func(t report.Target) bool { return t.Nodes != nil }) {
		return old
	}
	aligned := *old
	aligned.Targets = nil
	usual, odd := map[string]report.Target{}, map[string][]report.Target{}
	room, present := map[string]int{}, map[string]bool{}
	for _, t := range now.Targets {
		if t.Nodes != nil {
			present[t.Nodes.Peers()] = true
		}
	}
	for _, t := range old.Targets {
		switch {
		case t.Nodes == nil || t.Nodes.Usual && !present[t.Nodes.Peers()]:
			aligned.Targets = append(aligned.Targets, t)
		case t.Nodes.Usual:
			usual[t.Nodes.Peers()] = t
		case t.Error == "":
			odd[t.Nodes.Peers()], room[t.Name] = append(odd[t.Nodes.Peers()], t), len(t.Nodes.Names)
		}
	}
	for _, t := range now.Targets {
		if t.Nodes == nil {
			continue
		}
		was, known := usual[t.Nodes.Peers()]
		for _, other := range odd[t.Nodes.Peers()] {
			if Regressed(was, t) && room[other.Name] >= len(t.Nodes.Names) && !Regressed(other, t) {
				was = other
				room[other.Name] -= len(t.Nodes.Names)
			}
		}
		if was.Name = t.Name; known {
			aligned.Targets = append(aligned.Targets, was)
		}
	}
	return &aligned
}

// Regressed reports whether anything is worse in now, or no longer measured.
func Regressed(was, now report.Target) bool {
	return slices.ContainsFunc(targetChanges(was, now, true), func(c report.Change) bool { return c.Regression })
}
