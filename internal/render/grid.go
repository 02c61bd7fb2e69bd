package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

const (
	// sideBySide is the most targets that get a column each. More get a row.
	sideBySide = 3
	labelWidth = 20
)

// grid writes lines for targets: a few side by side, and many as rows.
func (p *Page) grid(targets []report.Target, lines []Line) {
	if len(targets) > sideBySide {
		p.rows(targets, nameWidth(targets), lines)
		return
	}
	widths, head := []int{labelWidth}, []Cell{{}}
	for _, t := range targets {
		widths = append(widths, (Width-labelWidth+2)/len(targets))
		head = append(head, Cell{t.Name + " " + EngineLabel(t), Strong})
	}
	widths[len(widths)-1] -= 2 // the last needs no gap
	p.Row(widths, head...)
	for _, line := range lines {
		cells := []Cell{{Text: line.Label}}
		for _, t := range targets {
			cells = append(cells, line.Cell(t))
		}
		p.Row(widths, cells...)
	}
}

// tables writes groups of lines: for a few targets as one table, and for many,
// whose lines become columns, as a table each.
func (p *Page) tables(targets []report.Target, groups ...[]Line) {
	if len(targets) <= sideBySide {
		groups = [][]Line{slices.Concat(groups...)}
	}
	for i, lines := range groups {
		if i > 0 {
			p.Blank()
		}
		p.grid(targets, lines)
	}
}

// answers writes every question for several targets.
func (p *Page) answers(targets []report.Target) {
	p.tables(targets, slices.Concat([]Line{kernelLine}, matrixLines()), containmentLines())
}

// axes writes the axisLines of several targets.
func (p *Page) axes(targets []report.Target) {
	layers := []Line{layersLine}
	if len(targets) > sideBySide { // else the heading names the engine
		layers = []Line{{Label: "Engine", Cell: func(t report.Target) Cell {
			return Cell{Text: cmp.Or(join(t.Engine.Name, t.Engine.Version), "?")}
		}}, layersLine}
	}
	p.Heading("The six axes")
	p.tables(targets, surfaceLines, layers, upstreamLines)
}

func nameWidth(targets []report.Target) (room int) {
	const longest = 18
	for _, t := range targets {
		room = min(max(room, width(Plain(t.Name))+2), longest)
	}
	return room
}

func (p *Page) rows(targets []report.Target, nameWidth int, lines []Line) {
	table := [][]Cell{{{}}}
	widths := []int{nameWidth}
	for _, line := range lines {
		table[0], widths = append(table[0], Cell{line.Label, Strong}), append(widths, 0)
	}
	for _, t := range targets {
		row := []Cell{{t.Name, Strong}}
		for _, line := range lines {
			row = append(row, line.Cell(t))
		}
		table = append(table, row)
	}
	fit(widths, table)
	for _, row := range table {
		p.Row(widths, row...)
	}
}

// fit gives each column the room for its widest cell, and then narrows the
// widest columns until the table fits. Headings wrap unless all fit.
func fit(widths []int, table [][]Cell) {
	total := 0
	for i := range widths {
		if i > 0 {
			widths[i] = twoLines(table[0][i].Text) + 2
			for _, row := range table[1:] {
				widths[i] = min(max(widths[i], width(Plain(row[i].Text))+2), Width)
			}
		}
		total += widths[i]
	}
	for ; total-2 > Width; total-- {
		widths[slices.Index(widths[1:], slices.Max(widths[1:]))+1]--
	}
	unwrapped := slices.Clone(widths)
	for i := 1; i < len(widths); i++ {
		unwrapped[i] = max(widths[i], width(table[0][i].Text)+2)
		total += unwrapped[i] - widths[i]
	}
	if total-2 <= Width {
		copy(widths, unwrapped)
	}
	widths[len(widths)-1] -= 2
}

// twoLines returns the least room in which a heading takes no more.
func twoLines(heading string) int {
	words, room := strings.Fields(heading), width(heading)
	for i := range words {
		room = min(room, max(width(strings.Join(words[:i], " ")), width(strings.Join(words[i:], " "))))
	}
	return room
}
