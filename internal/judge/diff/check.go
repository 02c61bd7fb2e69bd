package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// same is the kind of no change.
const same report.ChangeKind = ""

// entryFor describes a check. One that a later sandgauge added is judged by the
// scale of its family, where the whole family has one.
func entryFor(id string) catalog.Entry {
	if e, ok := catalog.Lookup(id); ok {
		return e
	}
	family, _, _ := strings.Cut(id, "/")
	if slices.Contains([]string{"primitive", "exposure", "leak", "layer", "matrix"}, family) {
		for _, e := range catalog.All() {
			if strings.HasPrefix(e.ID, family+"/") {
				return catalog.Entry{ID: id, Scale: e.Scale}
			}
		}
	}
	return catalog.Entry{ID: id, Scale: catalog.Scale{{report.Measured}}}
}

// rank places a check's result, 0 for the best. It is false for one that says
// nothing: unmeasured, or a word that this build does not know.
func rank(c report.Check) (int, bool) {
	entry := entryFor(c.ID)
	n, ok := entry.Scale.Rank(c.Result)
	switch {
	case c.Result == report.Skipped && strings.HasPrefix(c.ID, "layer/"):
		return 1, true // it protects no more than a layer that is off
	case !ok:
		return 0, false
	case c.ID == "engine/kernel" && c.Text() == string(report.HostKernel),
		c.ID == "engine/class" && c.Text() == string(report.Container):
		return 1, true
	case c.ID == "engine/class" && c.Text() == string(report.NoIsolation):
		return 2, true
	case c.Result == report.Open && c.Grave:
		return n + 1, true
	}
	return n, true
}

// Bad reports whether a check was measured and falls short of the best. A count
// is not bad in itself: the checks that it counts are.
func Bad(c report.Check) bool {
	switch {
	case c.Result == report.Skipped:
		return false
	case c.ID == "engine/class":
		return c.Text() == string(report.NoIsolation)
	case c.ID == "cadence/restart-due":
		due, _ := c.Int()
		return due > 0
	}
	n, _ := rank(c)
	return n > 0
}

// Informational reports whether no value of the check is worse than another.
func Informational(id string) bool {
	e := entryFor(id)
	return len(e.Scale) == 1 && e.Direction == catalog.Informational && id != "engine/kernel" && id != "engine/class"
}

// compare says which way a check moved, and whether that is a regression.
func compare(was, now report.Check) (kind report.ChangeKind, regression bool) {
	before, knew := rank(was)
	after, knows := rank(now)
	switch {
	case !knew && !knows:
		kind = compareRanges(was, now)
	case !knows:
		kind = report.Lost
	case !knew:
		// What the baseline's range already made certain is no news.
		floor, ranged := rank(report.Check{ID: was.ID, Result: was.Best})
		return report.New, Bad(now) && (!ranged || after > floor)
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
	entry := entryFor(now.ID)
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
	entry := entryFor(now.ID)
	switch {
	case now.Result == report.Reachable && was.Kernel != now.Kernel:
		return byKernel(was.Kernel, now.Kernel)
	case now.Result == report.Measured && entry.Direction == catalog.LowerIsBetter:
		return compareCounts(was, now)
	case was.Result != now.Result:
		return report.Changed
	case strings.HasPrefix(now.ID, "engine/") && was.Text() != now.Text():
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
