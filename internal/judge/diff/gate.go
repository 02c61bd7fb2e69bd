package diff

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Requirements turns a diff into what a gate asks of the newer report: one
// failure for each regression, and one answer for each target that has none.
func Requirements(d *report.Diff, now *report.Report) (list []report.Requirement, warnings []string) {
	regressed := map[string]bool{}
	for _, c := range d.Changes {
		if !c.Regression {
			continue
		}
		required := "no worse than " + c.Old
		switch c.Kind {
		case report.Lost:
			required = "a result, as before: " + c.Old
		case report.New:
			required = "no new bad result"
		}
		regressed[c.Target] = true
		list = append(list, report.Requirement{
			Target: c.Target, Check: c.Check, Status: report.Failed, Origin: report.FromBaseline,
			Found: c.New, Required: required, Reason: c.Reason, Remedy: c.Remedy,
		})
	}

	if slices.ContainsFunc(d.Changes, func(c report.Change) bool { return c.Remedy == renew }) {
		warnings = append(warnings, "The baseline is of a release that had fewer checks, and what those find fails nothing. Save a new baseline.")
	}

	anyResult := slices.ContainsFunc(now.Targets, hasResult)
	for _, t := range now.Targets {
		q := report.Requirement{
			Target: t.Name, Check: report.GateTarget, Status: report.Passed, Origin: report.FromBaseline,
			Found: "no regression", Required: "no regression",
		}
		switch {
		case hasResult(t):
		case anyResult && t.Settings == report.SettingsOurs:
			// An engine that was merely found here, and has never started.
			if !regressed[t.Name] {
				warnings = append(warnings, t.Name+" gave no result, so it was not compared.")
			}
			continue
		default:
			q.Status, q.Found, q.Required = report.Unproven, noResult, "a result to compare"
			q.Reason, q.Remedy = t.Error, "Fix the launch, and audit again."
		}
		// A waiver may lift the regressions, and must not lift this with them.
		if !regressed[t.Name] || q.Status == report.Unproven && !lostWhole(d, t.Name) {
			list = append(list, q)
		}
	}
	return list, warnings
}

func hasResult(t report.Target) bool {
	return t.Error == "" && slices.ContainsFunc(t.Checks, func(c report.Check) bool { return c.Result != report.Unmeasured })
}

func lostWhole(d *report.Diff, target string) bool {
	return slices.ContainsFunc(d.Changes, func(c report.Change) bool {
		return c.Kind == report.Lost && c.Check == report.GateTarget && c.Target == target
	})
}
