package diff

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// compareLimits compares two limits that are both set. A hundredth is no change:
// a guest's memory, and a limit that is a share of the host's, vary from boot to boot.
func compareLimits(was, now report.Check) report.ChangeKind {
	before, had := was.Limit()
	after, has := now.Limit()
	switch {
	case !had || !has:
	case after > before+before/100:
		return report.Worse
	case before > after+after/100:
		return report.Better
	}
	return same
}

// freed returns the calls that were refused more than they are.
func freed(was, now report.Refusals) (calls []string) {
	for _, call := range slices.Concat(was.Always, was.Sometimes) {
		if !slices.Contains(now.Always, call) && (slices.Contains(was.Always, call) || !slices.Contains(now.Sometimes, call)) {
			calls = append(calls, call)
		}
	}
	return calls
}

// byRefusals makes a change of the calls that two filters refuse.
func byRefusals(c *report.Change, was, now report.Refusals) {
	if calls := freed(was, now); len(calls) > 0 {
		c.Kind, c.Regression, c.Reason = report.Worse, true, "No longer refused as before: "+prose.Some(calls, 12)+"."
	} else if calls := freed(now, was); len(calls) > 0 {
		c.Kind, c.Reason = report.Better, "Now refused: "+prose.Some(calls, 12)+"."
	}
}
