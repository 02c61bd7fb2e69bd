package diff

import (
	"cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// same is the kind of no change.
const same report.ChangeKind = ""

// compare says which way a check moved, and whether that is a regression.
func compare(was, now report.Check) (kind report.ChangeKind, regression bool) {
	before, knew := catalog.Rank(was)
	after, knows := catalog.Rank(now)
	switch {
	case !knew && !knows:
		kind = compareRanges(was, now)
	case !knows:
		kind = report.Lost
		// An answer whose worst case is the old one lost nothing. A check below it that did, fails by itself.
		if worst, ranged := catalog.Rank(report.Check{ID: now.ID, Result: now.Worst}); ranged && worst <= before && now.Best != now.Worst {
			kind = report.Changed
		}
	case !knew:
		// What the baseline's range already made certain is no news.
		floor, ranged := catalog.Rank(report.Check{ID: was.ID, Result: was.Best})
		return report.New, catalog.FallsShort(now) && (!ranged || after > floor)
	case before > 0 && after > 0 && (was.Result == report.Skipped) != (now.Result == report.Skipped):
		kind = report.Changed // the host gained or lost a layer that is not in use
	case before != after:
		kind = byOrder(cmp.Compare(after, before))
	default:
		kind = compareEqualRanks(was, now)
	}
	return kind, kind == report.Worse || kind == report.Lost
}

func byOrder(order int) report.ChangeKind {
	return [...]report.ChangeKind{report.Better, same, report.Worse}[order+1]
}

// compareRanges compares two checks of which neither is decided.
func compareRanges(was, now report.Check) report.ChangeKind {
	if now.Result != report.Unmeasured && now.Result != was.Result {
		return report.Lost // a result that this build cannot judge must not pass
	}
	entry := catalog.Describe(now.ID)
	ends := func(c report.Check) (best, worst int) {
		best, _ = entry.Scale.Rank(c.Best)
		worst, ok := entry.Scale.Rank(c.Worst)
		if !ok {
			worst = len(entry.Scale) - 1
		}
		return max(best, 0), worst
	}
	wasBest, wasWorst := ends(was)
	switch best, worst := ends(now); {
	case best > wasBest:
		return report.Worse
	case worst > wasWorst:
		return report.Lost
	case worst < wasWorst:
		return report.Better
	}
	return same
}

func compareEqualRanks(was, now report.Check) report.ChangeKind {
	entry := catalog.Describe(now.ID)
	switch {
	case now.Result == report.Reachable && was.Kernel != now.Kernel:
		return byKernel(was.Kernel, now.Kernel)
	case now.Result == report.Measured && entry.Value.IsCount():
		return compareCounts(was, now)
	case was.Result != now.Result:
		return report.Changed
	case now.Result == report.Limited:
		return compareLimits(was, now)
	case now.ID.In(catalog.EngineFamily) && was.Text() != now.Text():
		return report.Changed
	}
	return same
}

func byKernel(was, now report.Kernel) report.ChangeKind {
	switch report.HostKernel {
	case now:
		return report.Worse
	case was:
		return report.Better
	}
	return report.Changed
}

// compareCounts goes by the worse ends, and claims better only where the two
// intervals do not meet.
func compareCounts(was, now report.Check) report.ChangeKind {
	wasLow, wasHigh := was.Bounds()
	switch low, high := now.Bounds(); {
	case high > wasHigh && low > wasLow:
		return report.Worse
	case high > wasHigh:
		return report.Lost
	case high < wasLow:
		return report.Better
	case low != wasLow || high != wasHigh:
		return report.Changed
	}
	return same
}
