package render

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Pins writes each product's pin, its verdict and its history.
func Pins(w io.Writer, r *report.Report, opt Options) error {
	return desk(w, r, opt, func(p *Page, t report.Target) {
		p.fact("Engine", Cell{Text: strings.TrimSpace(t.Engine.Name + " " + t.Checks.Get("pin/version").Text())}, "")
		if value := t.Checks.Get("pin/value"); value.Result == report.Measured {
			p.fact("Pin", Cell{value.Text(), Strong}, value.Reason)
		}
		p.cadence(t)
		p.openAdvisories(t)

		p.Heading("History")
		before := ""
		for _, c := range t.Checks.Family("pin-history") {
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
		tier, ci := t.Checks.Get("fuzzing/tier"), t.Checks.Get("fuzzing/ci")
		p.fact("Tier", Cell{Amount(tier) + " of 3; 1 is best", Strong}, tier.Reason)
		p.amount("Harnesses", t.Checks.Get("fuzzing/harnesses"))
		p.fact("CI", Cell{Text: ci.Text()}, ci.Reason)
		for _, service := range []string{"OSS-Fuzz", "syzbot"} {
			c := t.Checks.Get("fuzzing/" + strings.ToLower(service))
			p.fact(service, Cell{Text: cmp.Or(map[string]string{"0": "no", "1": "enrolled"}[Amount(c)], "not checked")}, c.Reason)
		}
		p.amount("Fixes credited", t.Checks.Get("fuzzing/credited-commits"))
		p.amount("CVEs credited", t.Checks.Get("fuzzing/credited"))
		if harnesses := t.Checks.Family("harness"); len(harnesses) > 0 {
			p.Heading("Harnesses")
			for _, c := range harnesses {
				p.Row([]int{58, Width - 58}, Cell{Text: c.Reason}, Cell{Text: c.Text()})
			}
		}
	})
}
