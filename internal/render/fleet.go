package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// CoverageLine says how much of a cluster was measured.
func CoverageLine(c report.Coverage) string {
	return fmt.Sprintf("measured %d of %d pairs of a node and a RuntimeClass", c.Measured, c.Of)
}

// Fleet writes a cluster's report for a terminal: what is odd, what gave no
// result, and then a row for each group of nodes that are alike.
func Fleet(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	brief := *r
	brief.Targets = nil
	p.Header(&brief) // no one host, or user, stands for a cluster
	p.Paragraph("", "This report "+CoverageLine(*r.Coverage)+".")

	var odd grouped
	for _, t := range r.Targets {
		if t.Nodes != nil && len(t.Nodes.Odd) > 0 {
			odd.add(t.Name+", on "+nameList(t.Nodes.Names), strings.Join(t.Nodes.Odd, " "))
			t.Notes = slices.DeleteFunc(slices.Clone(t.Notes), func(note string) bool { return slices.Contains(t.Nodes.Odd, note) })
		}
		brief.Targets = append(brief.Targets, t)
	}
	if len(odd.sentences) > 0 {
		p.Heading("The odd ones")
		p.list(odd, 0)
	}
	p.failures(brief.Targets)

	measured := slices.DeleteFunc(slices.Clone(brief.Targets), func(t report.Target) bool { return t.Error != "" })
	p.Heading("Nodes that are alike, by RuntimeClass@pool")
	nameWidth := 0
	for _, t := range r.Targets {
		nameWidth = min(max(nameWidth, width(Plain(t.Name))+2), 30)
	}
	for _, t := range r.Targets {
		if t.Nodes == nil {
			continue
		}
		names := nameList(t.Nodes.Names)
		if opt.detailed() {
			names = strings.Join(t.Nodes.Names, ", ")
		}
		p.Row([]int{nameWidth, 7, Width - nameWidth - 7}, Cell{t.Name, Strong}, Cell{Text: fmt.Sprint(len(t.Nodes.Names))}, Cell{Text: names})
	}
	if len(measured) > 0 {
		p.Blank()
		p.answers(measured)
	}
	p.findings(&brief, opt.detailed())
	p.comparison(measured, opt)
	if opt.Verbose {
		for _, t := range measured {
			p.Checks(t)
		}
	}
	p.Footer(&brief, measured)
	if r.Gate != nil {
		p.gate(r, opt.Verbose)
	}
	_, err := p.WriteTo(w)
	return err
}
