package render

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file lays out the HTML page's pictures of a live sandbox.

// mark is a square of a grid. Its glyph alone tells it from the others.
type mark struct{ Glyph, Class, Meaning string }

var (
	unmeasuredMark = mark{"?", "unknown", "not measured"}

	graveMark, openMark, closedMark = mark{"!!", "solid", "open and grave"}, mark{"!", "caveat", "open"}, mark{"–", "quiet", "closed"}
	routedMark                      = mark{"~", "own", "has a route, not tried"}
	reachLegend                     = []mark{graveMark, openMark, routedMark, closedMark, unmeasuredMark}
	exposureLegend                  = []mark{graveMark, openMark, closedMark, unmeasuredMark}

	featureLegend = []mark{openMark, closedMark, unmeasuredMark}

	primitiveLegend = []mark{
		{"H", "solid", "reaches the host's kernel"}, {"U", "own", "reaches a userspace kernel"}, {"G", "own", "reaches a guest's kernel"},
		{"–", "quiet", "denied"}, {"·", "quiet", "absent"}, unmeasuredMark,
	}
	leakLegend = []mark{
		{"●", "solid", "leaks"}, {"–", "quiet", "virtualized"}, {"·", "quiet", "unreadable"}, {"~", "quiet", "inconclusive"}, unmeasuredMark,
	}
)

func exposureMark(c report.Check) mark {
	if c.Result == report.Open && c.Grave {
		return graveMark
	}
	return cmp.Or(map[report.Result]mark{report.Open: openMark, report.Routed: routedMark, report.Closed: closedMark}[c.Result], unmeasuredMark)
}

func holesCell(t report.Target) Cell {
	return Cell{Text: prose.Count(Amount(t.Checks.Get(catalog.KernelHoles)), "known hole") + " in reach"}
}

func primitiveMark(c report.Check) mark {
	switch c.Result {
	case report.Reachable: // a kernel that is not named is the host's
		return primitiveLegend[1+slices.Index([]report.Kernel{report.EngineKernel, report.GuestKernel}, c.Kernel)]
	case report.Denied:
		return primitiveLegend[3]
	case report.Absent:
		return primitiveLegend[4]
	}
	return unmeasuredMark
}

func leakMark(c report.Check) mark {
	if i := slices.Index([]report.Result{report.Leak, report.Virtualized, report.Unreadable, report.Inconclusive}, c.Result); i >= 0 {
		return leakLegend[i]
	}
	return unmeasuredMark
}

// grid has a row for each target, and a column for each check of a family.
type grid struct {
	Family  report.Family
	Columns []string
	Rows    []gridRow
	Legend  []mark
}

type gridRow struct {
	Name, Anchor, Summary string
	Squares               template.HTML
}

func newGrid(targets []report.Target, family report.Family, markOf func(report.Check) mark, summary func(report.Target) Cell, legend []mark) *grid {
	if !anyMeasured(targets, family.Every()) {
		return nil
	}
	g := &grid{Family: family, Legend: legend}
	ids := catalog.IDs(family)
	for _, id := range ids {
		g.Columns = append(g.Columns, id.Name())
	}
	for i, t := range targets {
		row, checks := gridRow{Name: t.Name, Anchor: anchor(i), Summary: summary(t).Text}, t.Checks.Family(family)
		var squares strings.Builder
		for _, id := range ids { // none of this text is the report's
			m := markOf(checks.Get(id))
			fmt.Fprintf(&squares, `<td class="%s" title="%s: %s">%s</td>`, m.Class, id, m.Meaning, m.Glyph)
		}
		row.Squares = template.HTML(squares.String())
		g.Rows = append(g.Rows, row)
	}
	return g
}

// stack is a target's layers, one above the other.
type stack struct {
	Name, Anchor string
	Layers       []slab
	// Beside is Landlock, which is not one of the layers.
	Beside slab
}

type slab struct{ Name, State, Class, Reason string }

var slabClasses = map[report.Result]string{
	report.Applied: "on", report.Stackable: "addable", report.StackRedeploy: "addable", report.Off: "off",
	report.Ignored: "blocked", report.Breaks: "blocked", report.NotExposed: "blocked", report.Skipped: "skipped",
}

func newSlab(c report.Check) slab {
	return slab{c.Name(), layerWord(c), cmp.Or(slabClasses[c.Result], "unknown"), c.Reason}
}

func newStacks(targets []report.Target) []stack {
	if !anyMeasured(targets, catalog.LayerFamily.Every()) {
		return nil
	}
	var stacks []stack
	ids := catalog.IDs(catalog.LayerFamily)
	for i, t := range targets {
		s := stack{Name: t.Name, Anchor: anchor(i), Beside: newSlab(t.Checks.Get(catalog.Landlock))}
		for _, id := range ids {
			s.Layers = append(s.Layers, newSlab(t.Checks.Get(id)))
		}
		stacks = append(stacks, s)
	}
	return stacks
}

// syscallChart draws the calls that were seen inside those that are allowed.
type syscallChart struct {
	Scale int
	Rows  []syscallRow
}

type syscallRow struct {
	Name, Anchor, Text string
	// Class is bounded, unbounded or unknown. Used and Ceiling are percentages.
	Class         string
	Used, Ceiling float64
}

func newSyscallChart(targets []report.Target) *syscallChart {
	if !anyMeasured(targets, catalog.Ceiling, catalog.StartupCalls, catalog.LightCalls, catalog.HeavyCalls) {
		return nil
	}
	// upper returns a count's worse end, or 0 if it has none.
	upper := func(c report.Check) int {
		if _, high := c.Bounds(); c.Result == report.Measured && high != math.MaxInt {
			return min(max(high, 0), 10_000)
		}
		return 0
	}
	chart := &syscallChart{Scale: 400} // room for all that Linux has
	for _, t := range targets {
		for _, id := range []report.ID{catalog.Ceiling, catalog.HeavyCalls, catalog.LightCalls} {
			chart.Scale = max(chart.Scale, (upper(t.Checks.Get(id))/100+1)*100)
		}
	}
	for i, t := range targets {
		used, load, ceiling := t.Checks.Get(catalog.HeavyCalls), "heavy", t.Checks.Get(catalog.Ceiling)
		if used.Result != report.Measured {
			used, load = t.Checks.Get(catalog.LightCalls), "light"
		}
		row := syscallRow{Name: t.Name, Anchor: anchor(i), Class: "unknown", Ceiling: 100, Used: percent(upper(used), chart.Scale)}
		seen, allowed := "? seen", "? allowed"
		if used.Result == report.Measured {
			seen = Amount(used) + " seen (" + load + " load)"
		}
		switch {
		case ceiling.Result == report.Unbounded && ceiling.Cause == catalog.CauseUnfiltered:
			row.Class, allowed = "unbounded", "no filter"
		case ceiling.Result == report.Unbounded:
			row.Class, allowed = "unbounded", "no limit"
		case upper(ceiling) > 0:
			row.Class, row.Ceiling, allowed = "bounded", percent(upper(ceiling), chart.Scale), Amount(ceiling)+" allowed"
		}
		row.Text = seen + ", " + allowed
		chart.Rows = append(chart.Rows, row)
	}
	return chart
}

// percent keeps one decimal, and stays on the picture.
func percent(part, whole int) float64 {
	return min(max(math.Round(1000*float64(part)/float64(max(whole, 1)))/10, 0), 100)
}
