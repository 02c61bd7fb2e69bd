package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// failedTargets returns those that make an audit fail: each that was named, or
// all if none gave a result.
func failedTargets(targets []audit.Target, results []evidence.Target) (failed []evidence.Target) {
	nothing := !slices.ContainsFunc(results, func(t evidence.Target) bool { return t.Failure == nil })
	for i, t := range results {
		if t.Failure != nil && (targets[i].Named || nothing) {
			failed = append(failed, t)
		}
	}
	return failed
}

// unmeasured returns the error of an audit in which such a target failed.
func unmeasured(targets []audit.Target, results []evidence.Target) error {
	return noResult(failureLines(failedTargets(targets, results)))
}

// failureLines gives the launcher's words whole: they go to the user's own
// terminal, not into a report that may be shared.
func failureLines(failed []evidence.Target) (lines []string) {
	for _, t := range failed {
		lines = append(lines, render.Plain(t.Name+": "+t.Failure.Error()))
	}
	return lines
}

func noResult(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return fail(exitUnmeasured, errors.New(strings.Join(lines, "\nsandgauge: ")))
}

// tellOnce returns the lines of the error for targets that failed. Where the text
// of the report goes to the same place as that error, it puts the whole words into
// the report, and the error only names the targets.
func (a *app) tellOnce(o *output, r *report.Report, failed []evidence.Target) []string {
	if len(failed) == 0 || !o.showsText() || !sameFile(a.stdout, a.stderr) {
		return failureLines(failed)
	}
	var names []string
	for _, t := range failed {
		i := slices.IndexFunc(r.Targets, func(judged report.Target) bool { return judged.Name == t.Name })
		if i < 0 {
			return failureLines(failed)
		}
		if t.Failure.Output != "" {
			r.Targets[i].Error = strings.TrimSpace(prose.Sentence(t.Failure.Error()) + " " + t.Failure.Advice)
		}
		names = append(names, t.Name)
	}
	return []string{render.Plain("no result for " + strings.Join(names, ", "))}
}

func sameFile(a, b io.Writer) bool {
	var found []os.FileInfo
	for _, w := range []io.Writer{a, b} {
		if f, ok := w.(*os.File); ok {
			if info, err := f.Stat(); err == nil {
				found = append(found, info)
			}
		}
	}
	return len(found) == 2 && os.SameFile(found[0], found[1])
}
