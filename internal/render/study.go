package render

import (
	"io"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// Study writes the paper's matrix and orderings as this project's code judges
// them, with the observations behind them.
func Study(w io.Writer, r *report.Report, opt Options) error {
	p := &Page{Colour: opt.Colour}
	p.Paragraph("", "The five products of Andronchik and Lokhmakov, arXiv:2606.08433, as of "+r.AsOf.String()+
		": their observations, on their host, judged here by their rules alone.")
	if r.Database != nil {
		p.Paragraph("", "Affected ranges are from the advisories of "+r.Database.Date.String()+".")
	}
	p.Blank()
	matrix := matrixLines()
	matrix[len(matrix)-1].Label = "Patched"
	p.grid(r.Targets, matrix)

	count := func(label string, id report.ID) Line { return Line{label, id, countCell(id)} }
	p.Heading("Reachable primitives of 14, CVEs in 24 months, and the fuzzing tier")
	p.grid(r.Targets, []Line{
		{Label: "Engine", Cell: func(t report.Target) Cell { return Cell{Text: t.Engine.Name} }},
		count("Primitives", catalog.PrimitiveCount), count("CVEs", catalog.CVECount), count("Escapes", catalog.EscapeCount),
		{Label: "Cadence", Cell: cadenceCell}, count("Fuzzing", catalog.FuzzingTier),
	})
	p.reasons(r.Targets, matrix)
	p.Orderings(r.Orderings, r.Targets)
	if opt.Verbose {
		for _, t := range r.Targets {
			p.Checks(t)
		}
	}
	p.Footer(r, nil)
	_, err := p.WriteTo(w)
	return err
}

// Marked adds to a cell of the matrix that its answer is disputed, or was copied
// from the paper.
func Marked(cell Cell, c report.Check) Cell {
	if c.Cause != "" && !strings.Contains(cell.Text, c.Cause) {
		cell.Text += ", " + c.Cause
	}
	return cell
}
