package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// Only writes a report check by check, with the targets under each. Those that
// an advisory does not affect, or that cannot reach it, are only counted, unless Verbose is set.
func Only(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	var ids []report.ID
	for _, t := range r.Targets {
		for _, c := range t.Checks {
			if !slices.Contains(ids, c.ID) {
				ids = append(ids, c.ID)
			}
		}
	}
	for _, id := range ids {
		p.Heading(string(id) + ", as of " + r.AsOf.String())
		tally := map[report.Result]int{}
		described := false
		for _, t := range r.Targets {
			c := t.Checks.Get(id)
			if tally[c.Result]++; c.Advisory != nil && !described {
				p.Paragraph("", strings.TrimSpace(c.Advisory.Extent+" "+c.Advisory.Class)+" ("+cmp.Or(c.Advisory.ClassSource, "no class")+"). "+c.Advisory.Summary)
				described = true
			}
		}
		for _, t := range r.Targets {
			if c := t.Checks.Get(id); c.Result != report.NotAffected && c.Result != report.Unreachable || opt.Verbose {
				p.onlyRow(t, c)
			}
		}
		if id.In(catalog.AdvisoryFamilies...) {
			spared := fmt.Sprintf("%d not affected", tally[report.NotAffected])
			if id.In(catalog.KernelCVEFamily) {
				spared = fmt.Sprintf("%d unreachable, %s", tally[report.Unreachable], spared)
			}
			p.Paragraph("", fmt.Sprintf("Of %s: %d affected, %d unknown, %s.", prose.Count(len(r.Targets), "target"),
				tally[report.Affected], tally[report.Unknown]+tally[report.Unmeasured], spared))
		}
	}
	_, err := p.WriteTo(w)
	return err
}

func (p *Page) onlyRow(t report.Target, c report.Check) {
	result := string(c.Result)
	if c.Result == report.Measured {
		result = cmp.Or(c.Text(), Amount(c))
	}
	p.Row([]int{14, 36, Width - 50}, Cell{result, ToneOf(c)}, Cell{Text: t.Name}, Cell{Text: t.Engine.Name + " " + t.Engine.Version})
	if c.Result == report.Affected && c.ID.In(catalog.CVEFamily) {
		c.Reason = "" // the advisory's range, which is the same for all
	}
	if text := strings.TrimSpace(c.Reason + " " + c.Remedy); text != "" {
		p.Paragraph(strings.Repeat(" ", 14), text)
	}
}
