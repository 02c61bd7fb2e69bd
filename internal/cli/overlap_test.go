package cli

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestWhatAShutdownAddsIsJudged(t *testing.T) {
	for wantRuns, notes := range map[int][]string{1: nil, 2: {"left behind"}} {
		runs := 0
		var stdout strings.Builder
		a, o := &app{stdout: &stdout}, &output{format: "text"}
		j := overlappedJudge{app: a, output: o, judge: func(targets []evidence.Target) *report.Report {
			runs++
			return &report.Report{Targets: []report.Target{{Name: "box", Notes: targets[0].Notes}}}
		}}
		j.begin(evidence.Target{Name: "box"})
		err := a.emit(o, j.finish([]evidence.Target{{Name: "box", Notes: notes}}))
		if text := stdout.String(); err != nil || runs != wantRuns || !strings.Contains(text, "box") || strings.Contains(text, "left behind") != (notes != nil) {
			t.Errorf("with the notes %q: %d judgements gave %v, %s", notes, runs, err, text)
		}
	}
}
