package render

import (
	"cmp"
	"fmt"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/upstream"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// holeList is what any format says of the known holes of the host's kernel.
type holeList struct {
	Title string
	// Rows has a hole's name, whether it was exploited, and what it is.
	Rows [][]Cell
	// Remarks say what is in doubt, and what closes most.
	Remarks []string
	Source  string
}

// newHoleList has the holes that a target can reach, those known to be exploited
// first, and the settings that close most: at most the given number of each. It is
// nil if none is in reach or in doubt.
func newHoleList(t report.Target, most int) *holeList {
	holes := t.Checks.Family(catalog.KernelCVEFamily)
	inReach, doubtful := holes.With(report.Affected), holes.With(report.Unknown)
	if t.Linux == nil || t.Linux.Holes == nil || len(inReach)+len(doubtful) == 0 {
		return nil
	}
	sum := t.Linux.Holes
	list := &holeList{
		Title:  "Known holes of the host's kernel, " + t.Linux.Release,
		Source: fmt.Sprintf("The list is a selection of %d, read up to %s.", sum.Listed, sum.Date),
	}
	for _, c := range inReach[:min(len(inReach), most)] {
		a := cmp.Or(c.Advisory, &report.Advisory{})
		exploited := ""
		if !a.Exploited.IsZero() {
			exploited = "exploited"
		}
		list.Rows = append(list.Rows, []Cell{{c.Name(), ToneOf(c)}, {exploited, Strong}, {Text: a.Summary}})
	}
	if more := len(inReach) - most; more > 0 {
		list.Remarks = append(list.Remarks, fmt.Sprintf("%d more are in reach; --verbose lists all.", more))
	}
	if len(doubtful) > 0 {
		list.Remarks = append(list.Remarks, fmt.Sprintf("Not known for %s. %s", prose.Some(doubtful.Names(), most), cmp.Or(upstream.HowToPlace(t.Linux), doubtful[0].Reason)))
	}
	for _, s := range sum.Settings[:min(len(sum.Settings), most)] {
		list.Remarks = append(list.Remarks, s.Sentence(len(inReach))+" "+s.How)
	}
	if len(inReach) > 0 {
		list.Remarks = append(list.Remarks, sum.Update)
	}
	return list
}

// holeLists has one for each set of targets that can reach the same holes.
func holeLists(targets []report.Target, most int) (lists []*holeList) {
	var g grouped
	for _, t := range targets {
		if list := newHoleList(t, most); list != nil {
			key := fmt.Sprint(*list)
			if g.add(t.Name, key); len(g.targets[key]) == 1 {
				lists = append(lists, list)
			}
		}
	}
	for i, key := range g.sentences {
		lists[i].Title = about(g.targets[key], len(targets)) + lists[i].Title
	}
	return lists
}

// kernelHoles writes the holeLists of some targets.
func (p *Page) kernelHoles(targets ...report.Target) {
	for _, list := range holeLists(targets, mostHoles) {
		p.Heading(list.Title)
		for _, row := range list.Rows {
			p.Row([]int{18, 11, Width - 29}, row...)
		}
		for _, remark := range list.Remarks {
			p.Paragraph("- ", remark)
		}
		p.Paragraph("", list.Source)
	}
}
