package render

import (
	_ "embed"
	"fmt"
	"html"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
)

var (
	//go:embed html/report.html
	pageSource string
	//go:embed html/report.css
	pageStyle string
)

var toneClasses = map[Tone]string{Good: "good", Caveat: "caveat", Bad: "bad", Unknown: "unknown"}

// toneMarks say in a shape what the colour says.
var toneMarks = map[Tone]string{Good: "✓", Caveat: "!", Bad: "✕"}

var pageTemplate = sync.OnceValues(func() (*template.Template, error) {
	return template.New("report").Funcs(template.FuncMap{
		"class": func(t Tone) string { return toneClasses[t] },
		"chip":  chip,
		"join":  strings.Join, "names": nameList, "places": places,
		"verdict": Verdict, "against": Against, "unmet": Unmet, "status": StatusCell, "rule": Rule, "next": Next,
		"kind": KindCell, "causes": Causes, "causesTitle": CausesTitle,
	}).Parse(pageSource)
})

// htmlPage is what the template sees.
type htmlPage struct {
	Report               *report.Report
	Style                template.CSS
	Preamble, NotChecked string
	Matrices             []htmlMatrix
	Targets              []htmlTarget
	Findings, Further    []findingGroup
	FurtherCount         int

	Boundaries                                      []*boundary
	Exposures, Reaches, Features, Primitives, Leaks *grid
	Holes                                           []*holeList
	Syscalls                                        *syscallChart
	Stacks                                          []stack
	Timelines                                       []timeline
	Fuzzing                                         []fuzzRow
}

// htmlMatrix is a table of answers.
type htmlMatrix struct {
	Title     string
	Questions []string
	Rows      []htmlTarget
}

// htmlTarget is a target's answers, and its evidence.
type htmlTarget struct {
	report.Target
	Anchor, Label, Whose string
	Answers              []htmlAnswer
	// Gaps say what was not measured, and how to get it.
	Gaps []string
	// Rows holds a table row for each check. These and a grid's squares are most
	// of a page, and writing them here is many times faster than in the template.
	Rows template.HTML
}

type htmlAnswer struct {
	Cell
	Question, Anchor, Gist, Reason, Remedy string
}

func chip(c Cell) template.HTML {
	shape := toneMarks[c.Tone]
	if shape != "" {
		shape = `<i aria-hidden="true">` + shape + "</i>"
	}
	return template.HTML(`<span class="chip ` + toneClasses[c.Tone] + `">` + shape + html.EscapeString(c.Text) + "</span>")
}

// HTML writes one page that needs no network and no script.
func HTML(w io.Writer, r *report.Report, opt Options) error {
	tmpl, err := pageTemplate()
	if err != nil {
		return err
	}
	page := htmlPage{
		Report: r, Style: template.CSS(pageStyle), Preamble: preamble(r), NotChecked: notChecked(r),
		Matrices: []htmlMatrix{
			newHTMLMatrix("What it is given", r.Targets, containmentLines()),
			newHTMLMatrix("Its engine", r.Targets, slices.Concat([]Line{kernelLine}, matrixLines())),
		},
		Boundaries: newBoundaries(r.Targets),
		Holes:      holeLists(r.Targets, mostHoles),
		Reaches:    newGrid(r.Targets, catalog.ReachFamily, exposureMark, familyCell(catalog.ReachFamily), reachLegend),
		Features:   newGrid(r.Targets, catalog.FeatureFamily, exposureMark, holesCell, featureLegend),
		Exposures:  newGrid(r.Targets, catalog.ExposureFamily, exposureMark, familyCell(catalog.ExposureFamily), exposureLegend),
		Primitives: newGrid(r.Targets, catalog.PrimitiveFamily, primitiveMark, primitivesCell, primitiveLegend),
		Leaks:      newGrid(r.Targets, catalog.LeakFamily, leakMark, leaksCell, leakLegend),
		Syscalls:   newSyscallChart(r.Targets), Stacks: newStacks(r.Targets),
		Timelines: newTimelines(r, opt.Released), Fuzzing: newFuzzRows(r.Targets),
	}
	list := findings.OfReport(r)
	if len(r.Targets) == 1 { // which then goes without saying
		list = findings.Of(r.Targets[0])
	}
	first, rest := foremost(list, false)
	page.Findings, page.Further, page.FurtherCount = byKind(first), byKind(rest), len(rest)
	for i, t := range r.Targets {
		page.Targets = append(page.Targets, newHTMLTarget(i, t))
	}
	var b strings.Builder
	if err := tmpl.Execute(&b, page); err != nil {
		return err
	}
	// The template escapes markup. This does the same for terminal escapes,
	// marks that reorder text, and bytes that are not UTF-8.
	_, err = io.WriteString(w, strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, b.String()))
	return err
}

func anchor(target int) string { return fmt.Sprintf("t%d", target+1) }

func newHTMLMatrix(title string, targets []report.Target, lines []Line) htmlMatrix {
	m := htmlMatrix{Title: title}
	for _, line := range lines {
		m.Questions = append(m.Questions, line.Label)
	}
	for i, t := range targets {
		m.Rows = append(m.Rows, withAnswers(i, t, lines))
	}
	return m
}

func withAnswers(i int, t report.Target, lines []Line) htmlTarget {
	h := htmlTarget{Target: t, Anchor: anchor(i), Label: EngineLabel(t), Whose: whoseSettings[t.Settings]}
	for _, line := range lines {
		c := t.Checks.Get(line.Check)
		a := htmlAnswer{Cell: line.Cell(t), Question: line.Label, Anchor: h.Anchor + "-" + string(c.ID.Family()) + "-" + c.Name(), Reason: cellReason(c), Remedy: c.Remedy}
		if line.Check != catalog.EngineKernel && c.Result != report.Unmeasured {
			a.Cell, a.Gist = Marked(answer(c), c), gist(t, line.Check)
		}
		if line.Check == catalog.ResistsEscape && c.Result == report.DoesNotQualify && len(t.Checks.Family(catalog.CVEFamily).With(report.Affected)) > 0 {
			a.Gist += ". Once upgraded: " + upgradedCell(t).Text
		}
		h.Answers = append(h.Answers, a)
	}
	return h
}

func newHTMLTarget(i int, t report.Target) htmlTarget {
	h := withAnswers(i, t, questionLines())
	if ran(t) {
		h.Gaps = gapSentences(t)
	}
	var rows strings.Builder
	for _, c := range t.Checks {
		detail := join(closed(c.Reason), listed(t, c), fixStep(c.Remedy))
		if a := c.Advisory; a != nil {
			detail = join(advisoryClass(a)+".", a.Summary, detail)
		}
		fmt.Fprintf(&rows, "\n<tr><th scope=\"row\"><code>%s</code></th><td>%s</td><td>%s</td></tr>",
			html.EscapeString(string(c.ID)), chip(Cell{c.Describe(), ToneOf(c)}), html.EscapeString(detail))
	}
	h.Rows = template.HTML(rows.String())
	return h
}

func advisoryClass(a *report.Advisory) string {
	if a.ClassSource == "" {
		return join(a.Extent, a.Class)
	}
	return join(a.Extent, a.Class, "("+a.ClassSource+")")
}

// anyMeasured reports whether some target has a result for one of the checks or families. A
// picture of nothing but question marks is replaced by one sentence.
func anyMeasured(targets []report.Target, ids ...report.ID) bool {
	return slices.ContainsFunc(targets, func(t report.Target) bool {
		return slices.ContainsFunc(t.Checks, func(c report.Check) bool {
			return c.Result != report.Unmeasured && (slices.Contains(ids, c.ID) || slices.Contains(ids, c.ID.Family().Every()))
		})
	})
}
