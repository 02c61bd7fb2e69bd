package render

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
)

func textOf(t *testing.T, r *report.Report, opt Options) string {
	t.Helper()
	var out strings.Builder
	if err := Text(&out, r, opt); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextFitsAndStaysPlain(t *testing.T) {
	const hostile = "\x1b[2J\x07\r\n\u202e\xff漢字"
	for _, n := range []int{1, 2, 3, 4, 8} {
		r := &report.Report{Warnings: []string{hostile}}
		for i := range n {
			long := strings.Repeat(hostile, 12)
			r.Targets = append(r.Targets, report.Target{
				Name: fmt.Sprint(i, long), Engine: report.Engine{Name: long, Version: long}, Notes: []string{long}, Launch: []string{long},
				Checks: report.Checks{
					report.Measure("engine/kernel", long, long), {ID: report.ID("exposure/" + long), Result: report.Open, Grave: true, Reason: long, Remedy: long},
				},
			})
		}
		for line := range strings.Lines(textOf(t, r, Options{Verbose: true})) {
			if line = strings.TrimSuffix(line, "\n"); width(line) > Width || line != Plain(line) {
				t.Fatalf("%d targets: %d columns: %q", n, width(line), line)
			}
		}
	}
}

func TestNothingMeasuredShowsNothingGood(t *testing.T) {
	for _, line := range append(questionLines(), axisLines()...) {
		if cell := line.Cell(report.Target{}); cell != unknownCell {
			t.Errorf("%s: %+v", line.Label, cell)
		}
	}
}

func TestColourIsOnlyAdded(t *testing.T) {
	r := &report.Report{Targets: []report.Target{{Name: "a", Checks: report.Checks{{ID: "matrix/escape", Result: report.DoesNotQualify}}}}}
	coloured := textOf(t, r, Options{Colour: true})
	if !strings.Contains(coloured, "\x1b[1;31mNO\x1b[0m") || regexp.MustCompile("\x1b[^m]*m").ReplaceAllString(coloured, "") != textOf(t, r, Options{}) {
		t.Error(coloured)
	}
}

func TestFindingsComeGravestFirst(t *testing.T) {
	home := report.Check{ID: "exposure/home", Result: report.Open, Reason: "home"}
	socket := report.Check{ID: "exposure/runtime-socket", Result: report.Open, Grave: true, Reason: "socket"}
	found := findings.OfReport(&report.Report{Targets: []report.Target{
		{Name: "control", Driver: "control", Checks: report.Checks{socket}},
		{Name: "a", Checks: report.Checks{home}}, {Name: "b", Checks: report.Checks{home, socket}},
	}})
	if got := fmt.Sprint(found[0].Text, found[0].Targets, found[1].Text, found[1].Targets); len(found) != 2 || got != "socket[b]home[a b]" {
		t.Error(got)
	}
}
