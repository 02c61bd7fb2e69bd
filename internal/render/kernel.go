package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// KernelHoles writes the holes of the host's kernel that a target can reach, those
// known to be exploited first, and the settings that close most. It lists at most
// the given number of each. With none in reach or in doubt, it writes nothing.
func (p *Page) KernelHoles(t report.Target, most int) {
	holes := t.Checks.Family(catalog.KernelCVEFamily)
	inReach, doubtful := holes.With(report.Affected), holes.With(report.Unknown)
	if t.Linux == nil || t.Linux.Holes == nil || len(inReach)+len(doubtful) == 0 {
		return
	}
	sum := t.Linux.Holes
	p.Heading("Known holes of the host's kernel, " + t.Linux.Release)
	for _, c := range inReach[:min(len(inReach), most)] {
		a := cmp.Or(c.Advisory, &report.Advisory{})
		exploited := ""
		if !a.Exploited.IsZero() {
			exploited = "exploited"
		}
		p.Row([]int{18, 11, Width - 29}, Cell{c.Name(), ToneOf(c)}, Cell{exploited, Strong}, Cell{Text: a.Summary})
	}
	if more := len(inReach) - most; more > 0 {
		p.Paragraph("", fmt.Sprintf("And %d more; --verbose lists all.", more))
	}
	if len(doubtful) > 0 {
		p.Paragraph("? ", fmt.Sprintf("Not known for %s. %s", prose.Some(doubtful.Names(), most), cmp.Or(upstream.HowToPlace(t.Linux), doubtful[0].Reason)))
	}
	for _, s := range sum.Settings[:min(len(sum.Settings), most)] {
		p.Paragraph("- ", s.Sentence(len(inReach))+" "+s.How)
	}
	if len(inReach) > 0 {
		p.Paragraph("- ", sum.Update)
	}
	p.Paragraph("", fmt.Sprintf("The list is a selection of %d, read up to %s.", sum.Listed, sum.Date))
}

// program writes what the engine command shows of the kernel, or of a program that
// stands around an engine. It is false for an engine.
func (p *Page) program(t report.Target) bool {
	switch {
	case t.Linux != nil:
		holes := t.Checks.Family(catalog.KernelCVEFamily)
		sum := t.Checks.Get(catalog.KernelHoles)
		p.Paragraph("", sum.Reason+" "+sum.Remedy)
		p.advisories("Affected by", reversed(holes.With(report.Affected)), true)
		p.advisories("May be affected by", reversed(holes.With(report.Unknown)), upstream.HowToPlace(t.Linux) == "")
		p.Blank()
		p.Paragraph("", "Which of these a sandbox can reach, sandgauge audit tells.")
	case len(t.Stack) > 0:
		cves := t.Checks.Family(catalog.StackCVEFamily)
		p.Paragraph("", fmt.Sprintf("Of a selection of %d advisories: %d affected, %d unknown.", len(cves), len(cves.With(report.Affected)), len(cves.With(report.Unknown))))
		if affected := cves.With(report.Affected); len(affected) > 0 {
			p.Paragraph("", affected[0].Remedy)
		}
		p.advisories("Affected by", cves.With(report.Affected), false)
		p.advisories("May be affected by", cves.With(report.Unknown), true)
	default:
		return false
	}
	return true
}

func reversed(checks report.Checks) report.Checks {
	slices.Reverse(checks)
	return checks
}
