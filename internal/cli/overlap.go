package cli

import (
	"bytes"
	"io"
	"reflect"
	"sync"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/render"
)

// overlappedJudge judges a target, and lays out its text, while its sandbox shuts down.
type overlappedJudge struct {
	app    *app
	output *output
	// judge returns nil if there is no database to judge by.
	judge func([]evidence.Target) *report.Report

	working sync.WaitGroup
	early   []evidence.Target
	report  *report.Report
	text    []byte
}

func (j *overlappedJudge) begin(t evidence.Target) {
	j.early = []evidence.Target{t}
	j.working.Go(func() {
		var text bytes.Buffer
		j.report = j.judge(j.early)
		if j.report != nil && j.output.showsText() && render.Formats[0].Write(&text, j.report, j.app.renderOptions(j.output)) == nil {
			j.text = text.Bytes()
		}
	})
}

// finish returns the report. It judges afresh if the shutdown added to the evidence.
func (j *overlappedJudge) finish(final []evidence.Target) *report.Report {
	if j.working.Wait(); j.report == nil || !reflect.DeepEqual(j.early, final) {
		return j.judge(final)
	}
	if j.text != nil {
		j.output.text = func(w io.Writer, _ *report.Report, _ render.Options) error {
			_, err := w.Write(j.text)
			return err
		}
	}
	return j.report
}
