package render

import (
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
)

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
