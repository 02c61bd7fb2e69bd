package render

import (
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file lays out the page's picture of what crosses a sandbox's boundary.

// mostThings keeps one way of the picture from filling the page.
const mostThings = 12

// boundary is the picture, and the targets that it is true of.
type boundary struct {
	Targets []string
	Ways    []way
	Guards  []guard
}

// way is an arrow, and the things of the host at its end.
type way struct {
	Label, Arrow string
	Things       []Cell
}

type guard struct{ Label, Text string }

func newBoundaries(targets []report.Target) (all []*boundary) {
	if !anyMeasured(targets, catalog.GrantFamily.Every(), catalog.ReachFamily.Every()) {
		return nil
	}
	alike := map[string]*boundary{}
	for _, t := range targets {
		b := &boundary{}
		for _, x := range crossings {
			b.Ways = append(b.Ways, newWay(t, x))
		}
		for _, line := range guardLines {
			b.Guards = append(b.Guards, guard{line.Label, line.Cell(t).Text})
		}
		key := fmt.Sprintf("%#v", *b)
		if alike[key] == nil {
			alike[key], all = b, append(all, b)
		}
		alike[key].Targets = append(alike[key].Targets, t.Name)
	}
	return all
}

// newWay shows the grants, and then what the checks found among and inside them.
func newWay(t report.Target, x crossing) way {
	grants, whole := x.grants(t)
	tones := map[Tone]report.Grants{}
	for _, c := range t.Checks.Family(catalog.ReachFamily, catalog.ExposureFamily).Where(catalog.FallsShort) {
		tone := Caveat
		if catalog.HarmOf(c) >= catalog.HarmSecret {
			tone = Bad
		}
		for _, item := range c.Items.Where(func(g report.Grant) bool { return crossingOf(g).label == x.label }) {
			if item.Kind == report.SocketGrant && item.Risk == "" {
				tones[Caveat] = append(tones[Caveat], item)
			} else {
				tones[tone] = append(tones[tone], item)
			}
		}
	}
	tones[Neutral] = grants.Where(func(g report.Grant) bool {
		return !slices.Contains(tones[Bad], g) && !slices.Contains(tones[Caveat], g)
	})

	w := way{Label: x.label, Arrow: x.arrow}
	for _, tone := range []Tone{Bad, Caveat, Neutral} {
		names := grantNames(tones[tone])
		if len(names) > mostThings {
			names = append(names[:mostThings-1], fmt.Sprintf("%d more", len(names)-mostThings+1))
		}
		for _, name := range names {
			if !slices.ContainsFunc(w.Things, func(c Cell) bool { return c.Text == name }) {
				w.Things = append(w.Things, Cell{name, tone})
			}
		}
	}
	switch {
	case len(w.Things) == 0 && whole && x.none(t) == writtenCell:
		w.Things = []Cell{writtenCell}
	case len(w.Things) == 0 && whole:
		w.Arrow, w.Things = "shut", []Cell{nothingCell}
	case len(w.Things) == 0:
		w.Arrow, w.Things = "unsure", []Cell{{"? not measured", Unknown}}
	case !whole:
		w.Things = append(w.Things, Cell{"? maybe more", Unknown})
	}
	return w
}
