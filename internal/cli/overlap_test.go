package cli

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestWhatAShutdownAddsIsJudged(t *testing.T) {
	for wantRuns, notes := range map[int][]string{1: nil, 2: {"left behind"}} {
		runs := 0
		j := overlappedJudge{judge: func(targets []evidence.Target) []report.Target {
			runs++
			return []report.Target{{Notes: targets[0].Notes}}
		}}
		j.begin(evidence.Target{Name: "box"})
		if got := j.finish([]evidence.Target{{Name: "box", Notes: notes}}); len(got[0].Notes) != len(notes) || runs != wantRuns {
			t.Errorf("with the notes %q: %d judgements gave %q", notes, runs, got[0].Notes)
		}
	}
}
