package render

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Pins writes each product's pin, its verdict and its history.
func Pins(w io.Writer, r *report.Report, opt Options) error {
	return desk(w, r, opt, func(p *Page, t report.Target) {
		p.fact("Engine", Cell{Text: strings.TrimSpace(t.Engine.Name + " " + t.Checks.Get(catalog.PinVersion).Text())}, "")
		if value := t.Checks.Get(catalog.PinValue); value.Result == report.Measured {
			p.fact("Pin", Cell{value.Text(), Strong}, value.Reason)
		}
		p.cadence(t)
		p.openAdvisories(t)

		p.Heading("History")
		before := ""
		for _, c := range t.Checks.Family(catalog.PinHistoryFamily) {
			// The name is DAY-COMMIT.
			name := c.Name()
			day, commit := name[:min(len(name), len(time.DateOnly))], name[strings.LastIndexByte(name, '-')+1:]
			widths := []int{12, 10, Width - 22}
			cells := []Cell{{Text: day}, {Text: commit[:min(len(commit), 8)]}, {c.Text(), Strong}}
			if c.Text() != "" && c.Text() != before {
				p.Row(widths, cells...)
				cells[0].Text, cells[1].Text = "", ""
			}
			p.Row(widths, cells[0], cells[1], Cell{Text: c.Reason})
			before = c.Text()
		}
	})
}

// Fuzzing writes each project's tier, and the evidence for it.
func Fuzzing(w io.Writer, r *report.Report, opt Options) error {
	return desk(w, r, opt, func(p *Page, t report.Target) {
		tier, ci := t.Checks.Get(catalog.FuzzingTier), t.Checks.Get(catalog.FuzzingInCI)
		p.fact("Tier", Cell{Amount(tier) + " of 3; 1 is best", Strong}, tier.Reason)
		p.amount("Harnesses", t.Checks.Get(catalog.HarnessCount))
		p.fact("CI", Cell{Text: ci.Text()}, ci.Reason)
		for _, service := range []Line{{Label: "OSS-Fuzz", Check: catalog.OSSFuzz}, {Label: "syzbot", Check: catalog.Syzbot}} {
			c := t.Checks.Get(service.Check)
			p.fact(service.Label, Cell{Text: cmp.Or(map[string]string{"0": "no", "1": "enrolled"}[Amount(c)], "not checked")}, c.Reason)
		}
		p.amount("Fixes credited", t.Checks.Get(catalog.CreditedCommits))
		p.amount("CVEs credited", t.Checks.Get(catalog.CreditedCVEs))
		if harnesses := t.Checks.Family(catalog.HarnessFamily); len(harnesses) > 0 {
			p.Heading("Harnesses")
			for _, c := range harnesses {
				p.Row([]int{58, Width - 58}, Cell{Text: c.Reason}, Cell{Text: c.Text()})
			}
		}
	})
}
