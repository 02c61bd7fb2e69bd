package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// factWidth is that of the labels in the views of builds and repositories.
const factWidth = 19

// desk writes a report whose targets were not launched, a block for each.
func desk(w io.Writer, r *report.Report, opt Options, block func(*Page, report.Target)) error {
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	for _, t := range r.Targets {
		title := t.Name
		if t.Driver == "engine" {
			title = strings.TrimSpace(t.Engine.Name + " " + t.Engine.Version)
		}
		if pkg := t.Engine.Package; pkg != nil {
			title += ", package " + pkg.Version
		}
		p.Heading(title + ", as of " + r.AsOf.String())
		block(p, t)
		if opt.Verbose {
			p.Checks(t)
		}
	}
	if len(r.Targets) > 1 {
		p.Orderings(slices.DeleteFunc(slices.Clone(r.Orderings), func(o report.Ordering) bool { return len(o.Places) == 0 }), r.Targets)
	}
	p.Footer(r, nil)
	_, err := p.WriteTo(w)
	return err
}

// fact writes a label, an answer, and the reason for it if there is one.
func (p *Page) fact(label string, answer Cell, reason string) {
	widths := []int{factWidth, Width - factWidth}
	if answer.Tone == Neutral {
		p.Row(widths, Cell{Text: label}, Cell{Text: strings.TrimSuffix(answer.Text+". "+reason, ". ")})
		return
	}
	p.Row(widths, Cell{Text: label}, answer)
	if reason != "" {
		p.Row(widths, Cell{}, Cell{Text: reason})
	}
}

// amount writes a check whose value is a count.
func (p *Page) amount(label string, c report.Check) {
	if c.Result == report.Measured {
		p.fact(label, Cell{Text: Amount(c)}, c.Reason)
	} else {
		p.fact(label, Cell{Text: "? " + c.Reason}, "")
	}
}

// Engines writes the CVE history, cadence and fuzzing of each build.
func Engines(w io.Writer, r *report.Report, opt Options) error {
	return desk(w, r, opt, func(p *Page, t report.Target) {
		if p.program(t) {
			return
		}
		tier := t.Checks.Get(catalog.FuzzingTier)
		if tier.Result == report.Unmeasured {
			p.Paragraph("? ", tier.Reason)
			return
		}
		if t.Engine.Version == "" {
			p.fact("Patch cadence", Cell{Text: "? No version. " + t.Checks.Get(catalog.EngineVersion).Reason}, "")
		} else {
			p.cadence(t)
		}
		p.history(t)
		p.lag(t)
		p.fact("Fuzzing", Cell{Text: "tier " + Amount(tier)}, tier.Reason)
		if c := t.Checks.Get(catalog.NobodyLooked); Amount(c) == "1" {
			p.fact("", Cell{"structurally unmeasured", Unknown}, c.Reason)
		}
		if t.Engine.Version != "" {
			p.openAdvisories(t)
			return
		}
		start := report.DateOf(r.AsOf.Time().AddDate(-2, 0, 0))
		p.advisories("Disclosed in the last 24 months", t.Checks.Family(catalog.CVEFamily).Where(func(c report.Check) bool {
			return c.Advisory != nil && (c.Advisory.Disclosed.IsZero() || !start.After(c.Advisory.Disclosed))
		}), false)
	})
}

func (p *Page) cadence(t report.Target) {
	verdict := t.Checks.Get(catalog.CadenceVerdict)
	answer := Cell{string(verdict.Result), ToneOf(verdict)}
	if verdict.Best != "" {
		answer.Text = fmt.Sprintf("unmeasured: between %s and %s", verdict.Best, verdict.Worst)
	}
	p.fact("Patch cadence", answer, verdict.Reason)
	if verdict.Remedy != "" {
		p.fact("Next", Cell{verdict.Remedy, Strong}, "")
	}
	for _, line := range []Line{{Label: "Days since bump", Check: catalog.DaysSinceBump}, {Label: "Days unpatched", Check: catalog.DaysUnpatched}, {Label: "Releases missed", Check: catalog.ReleasesMissed}} {
		if c := t.Checks.Get(line.Check); c.Result == report.Measured {
			p.amount(line.Label, c)
		}
	}
}

func (p *Page) history(t report.Target) {
	total := t.Checks.Get(catalog.CVECount)
	if total.Result != report.Measured {
		p.amount("CVEs in 24 months", total)
		return
	}
	var classes []string
	for _, class := range catalog.AdvisoryClasses {
		if n := Amount(t.Checks.Get(class.ID)); n != "0" || class.ID == catalog.EscapeCount {
			classes = append(classes, n+" "+cmp.Or(class.Class, class.ID.Name()))
		}
	}
	p.fact("CVEs in 24 months", Cell{Text: Amount(total) + ": " + strings.Join(classes, ", ")}, t.Checks.Get(catalog.EscapeCount).Reason)
}

func (p *Page) lag(t report.Target) {
	model, median := t.Checks.Get(catalog.DisclosureModel), t.Checks.Get(catalog.UpstreamLag)
	if model.Result != report.Measured {
		return // there is no advisory, as the line before has said
	}
	figures := "N " + Amount(t.Checks.Get(catalog.UpstreamLagCount))
	if median.Result == report.Measured {
		figures += fmt.Sprintf(", P50 %s, P95 %s", Amount(median), Amount(t.Checks.Get(catalog.UpstreamLagP95)))
	}
	p.fact("Upstream lag", Cell{Text: figures}, median.Reason)
	p.fact("Disclosure", Cell{Text: model.Text()}, model.Reason)
}

func (p *Page) openAdvisories(t report.Target) {
	cves := t.Checks.Family(catalog.CVEFamily)
	p.advisories("Affected by", cves.With(report.Affected), false)
	// With a version that cannot be compared every one is unknown, for the one
	// reason that the verdict has given.
	if t.Checks.Get(catalog.DaysUnpatched).Result == report.Measured {
		p.advisories("May be affected by", cves.With(report.Unknown), true)
	}
	if spared := cves.With(report.NotAffected); len(spared) > 0 {
		p.Blank()
		p.Paragraph("", fmt.Sprintf("Not affected by %d of %d known advisories; --verbose says why.", len(spared), len(cves)))
	}
}

// advisories lists cve/* checks, newest first.
func (p *Page) advisories(title string, cves report.Checks, reasons bool) {
	if len(cves) == 0 {
		return
	}
	p.Heading(title)
	legend := ""
	for _, c := range slices.Backward(cves) {
		a := cmp.Or(c.Advisory, &report.Advisory{})
		class := strings.TrimSuffix(a.Class+", "+a.Extent, ", ")
		switch a.ClassSource {
		case "model-labelled":
			class, legend = class+"*", "* The class is model-labelled, not the paper's."
		case "user":
			class += " (yours)"
		}
		disclosed, fix := "undated", ""
		if !a.Disclosed.IsZero() {
			disclosed = a.Disclosed.String()
		}
		if !a.Exploited.IsZero() {
			class = "exploited"
		}
		if a.FixedIn != "" {
			fix = "fixed in " + a.FixedIn
		} else if c.Result == report.Affected {
			fix = "no fix known"
		}
		p.Row([]int{22, 21, 12, 25}, Cell{c.Name(), ToneOf(c)}, Cell{Text: class}, Cell{Text: disclosed}, Cell{Text: fix})
		text := a.Summary
		if reasons {
			text += " " + c.Reason
		}
		if text != "" {
			p.Paragraph("  ", text)
		}
	}
	if legend != "" {
		p.Paragraph("", legend)
	}
}
