package render

import (
	"io"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Harden writes the report of the harden command: a target, followed by its
// hardened relaunch if any layer worked.
func Harden(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Header(r)
	t := r.Targets[0]
	p.failures(r.Targets)
	if t.Error == "" {
		p.Heading("The layers of " + t.Name)
		for _, c := range t.Checks.Family(catalog.LayerFamily) {
			p.Row([]int{14, 16, Width - 30}, Cell{Text: c.Name()}, Cell{string(c.Result), ToneOf(c)}, Cell{Text: c.Reason})
		}
	}
	switch {
	case t.Recipe != nil:
		p.recipe(t)
		p.Heading("Before and after")
		before, after := t, r.Targets[len(r.Targets)-1]
		before.Name, before.Engine, after.Name, after.Engine = "before", report.Engine{}, "after", report.Engine{}
		p.grid([]report.Target{before, after}, slices.Concat(questionLines(), axisLines()))
	case t.Error == "":
		p.Blank()
		p.Paragraph("", "No layer was added, so there is nothing to paste.")
	}
	if opt.Verbose {
		for _, t := range r.Targets {
			p.Checks(t)
		}
	}
	p.Footer(&report.Report{Targets: r.Targets[:1], NotChecked: r.NotChecked}, nil)
	_, err := p.WriteTo(w)
	return err
}

func (p *Page) recipe(t report.Target) {
	p.Heading("To add " + strings.Join(t.Recipe.Layers, ", "))
	if left := slices.DeleteFunc(t.Checks.With(report.Stackable).Names(), func(l string) bool { return slices.Contains(t.Recipe.Layers, l) }); len(left) > 0 {
		p.Paragraph("", "These work alone, but not together with the rest: "+strings.Join(left, ", ")+".")
	}
	for _, s := range t.Recipe.Snippets {
		p.Blank()
		p.Paragraph("", s.Where)
		p.Blank()
		// It is neither indented nor wrapped, so that it can be pasted.
		for line := range strings.Lines(s.Text) {
			p.text.WriteString(Plain(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
}
