package harden

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
)

// untriedFixes is Fix for the sandbox in which sandgauge runs. Only its host can
// start that again, so the fixes are for the user to take there.
func untriedFixes(judged report.Target) *Result {
	r := &Result{}
	for _, f := range findings.Of(judged) {
		fix := report.Tightening{Setting: string(f.Check), Result: report.Off, Reason: f.Text + " " + f.Remedy}
		if f.Remedy != "" && !f.Check.In(catalog.EngineFamily) && !slices.Contains(r.Recipe.Changes, fix) {
			r.Recipe.Changes = append(r.Recipe.Changes, fix)
		}
	}
	r.Recipe.Changes = append(r.Recipe.Changes, report.Tightening{
		Setting: "any change", Result: report.Off, Reason: "Only its host can start this sandbox again. Run sandgauge harden there, to have the settings tried and written.",
	})
	return r
}
