package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file lays out the HTML page's pictures of an engine's upstream.

// timeline shows one build among its engine's advisories. A place on it is a
// percentage of its width.
type timeline struct {
	Build   string
	Targets []string
	Cadence Cell
	Reason  string
	Running *tick
	Years   []tick
	Flaws   []flaw
	// Older counts the advisories from before the 24 months that do not affect
	// the build.
	Older int
}

type tick struct {
	At    float64
	Label string
}

type flaw struct {
	Cell
	ID, Class, Summary string
	Disclosed, Fixed   *tick
	// Open is set if the build is, or may be, exposed from its disclosure on.
	Open bool
}

// byBuild gathers the targets of which key says the same.
func byBuild(targets []report.Target, key func(report.Target) string) (first []report.Target, names [][]string) {
	index := map[string]int{}
	for _, t := range targets {
		k := key(t)
		if _, seen := index[k]; !seen {
			index[k], first, names = len(first), append(first, t), append(names, nil)
		}
		names[index[k]] = append(names[index[k]], t.Name)
	}
	return first, names
}

func newTimelines(r *report.Report, released func(report.Engine) report.Date) []timeline {
	if !anyMeasured(r.Targets, catalog.CVEFamily.Every(), catalog.CadenceFamily.Every(), catalog.HistoryFamily.Every()) {
		return nil
	}
	builds, names := byBuild(r.Targets, func(t report.Target) string {
		key := []string{t.Engine.Name, t.Engine.Version, t.Checks.Get(catalog.CadenceVerdict).Reason}
		for _, c := range t.Checks.Family(catalog.CVEFamily) {
			key = append(key, string(c.ID), string(c.Result))
		}
		return strings.Join(key, "\x00")
	})
	var all []timeline
	for i, t := range builds {
		var day report.Date
		if released != nil {
			day = released(t.Engine)
		}
		line := newTimeline(t, r.AsOf, day)
		line.Targets = names[i]
		all = append(all, line)
	}
	return all
}

func newTimeline(t report.Target, asOf, released report.Date) timeline {
	line := timeline{
		Build: cmp.Or(join(t.Engine.Name, t.Engine.Version), "Unknown engine"), Cadence: cadenceCell(t),
		Reason: t.Checks.Get(catalog.CadenceVerdict).Reason,
	}
	window := report.DateOf(asOf.Time().AddDate(-2, 0, 0))
	start := window
	reach := func(day report.Date) {
		if !day.IsZero() && start.After(day) {
			start = day
		}
	}
	reach(released)
	var shown report.Checks
	for _, c := range t.Checks.Family(catalog.CVEFamily) {
		c.Advisory = cmp.Or(c.Advisory, &report.Advisory{Class: "unclassified"})
		if c.Result == report.NotAffected && window.After(c.Advisory.Disclosed) {
			line.Older++
			continue
		}
		reach(c.Advisory.Disclosed)
		reach(c.Advisory.FixedOn)
		shown = append(shown, c)
	}
	slices.SortStableFunc(shown, func(a, b report.Check) int { return a.Advisory.Disclosed.DaysSince(b.Advisory.Disclosed) })

	place := func(day report.Date, label string) *tick {
		if day.IsZero() {
			return nil
		}
		return &tick{percent(day.DaysSince(start), asOf.DaysSince(start)), label}
	}
	line.Running = place(released, fmt.Sprintf("%s came out on %s", t.Engine.Version, released))
	first, last := max(start.Time().Year(), 1)+1, asOf.Time().Year()
	for year := first; year <= last; year += 1 + (last-first)/6 {
		line.Years = append(line.Years, *place(report.DateOf(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)), fmt.Sprint(year)))
	}
	for _, c := range shown {
		a := c.Advisory
		f := flaw{
			Cell: Cell{strings.ReplaceAll(string(c.Result), "-", " "), ToneOf(c)}, ID: c.Name(), Class: join(a.Extent, a.Class),
			Summary: join(advisoryClass(a)+".", a.Summary), Open: c.Result != report.NotAffected,
			Disclosed: place(a.Disclosed, "disclosed on "+a.Disclosed.String()), Fixed: place(a.FixedOn, fmt.Sprintf("fixed in %s on %s", a.FixedIn, a.FixedOn)),
		}
		if a.ClassSource == "model-labelled" {
			f.Class += "*"
		}
		if f.Open && a.FixedIn != "" {
			f.Text += "; fix in " + a.FixedIn
		}
		line.Flaws = append(line.Flaws, f)
	}
	return line
}

// fuzzRow places an engine on the three tiers. Tier is 0 if it is not known.
type fuzzRow struct {
	Engine, Reason string
	Tier           int
}

func newFuzzRows(targets []report.Target) []fuzzRow {
	if !anyMeasured(targets, catalog.FuzzingTier) {
		return nil
	}
	engines, _ := byBuild(targets, func(t report.Target) string {
		tier, _ := t.Checks.Get(catalog.FuzzingTier).Int()
		return fmt.Sprint(tier, " ", cmp.Or(t.Engine.Name, t.Name))
	})
	var rows []fuzzRow
	for _, t := range engines {
		c := t.Checks.Get(catalog.FuzzingTier)
		tier, _ := c.Int()
		rows = append(rows, fuzzRow{cmp.Or(t.Engine.Name, t.Name), c.Reason, tier})
	}
	return rows
}
