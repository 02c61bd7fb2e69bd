package upstream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/report"
)

// The paper's disclosure models.
const (
	coordinated   = "coordinated"
	silent        = "silent-fix-first"
	uncoordinated = "uncoordinated"
	mixed         = "mixed"
)

// A coordinated release may be tagged under embargo some days ahead, and may
// cross midnight UTC.
const (
	embargoDays  = 14
	midnightDays = 1
)

const (
	modelID = "cadence/model"
	p50ID   = "cadence/upstream-lag"
	p95ID   = "cadence/upstream-lag-p95"
	countID = "cadence/upstream-lag-n"
)

var lagIDs = []string{modelID, p50ID, p95ID, countID}

// lagOf returns the days from disclosure to the first release with the fix.
func (j *judgement) lagOf(a *Advisory) (int, bool) {
	shipped, _ := j.Release(a.Fix.Shipped)
	first := shipped.Date
	for _, r := range j.fixes(a) {
		if !r.Date.IsZero() && (first.IsZero() || first.After(r.Date)) {
			first = r.Date
		}
	}
	return first.DaysSince(a.Disclosed), !first.IsZero() && !a.Disclosed.IsZero() && !a.Unconfirmed
}

func modelOf(lag int) string {
	switch {
	case lag < -embargoDays:
		return silent
	case lag > midnightDays:
		return uncoordinated
	}
	return coordinated
}

func (j *judgement) lag() report.Checks {
	var lags []int
	var each []string
	models := map[string]int{}
	for _, a := range j.known {
		if days, ok := j.lagOf(a); ok {
			lags = append(lags, days)
			each = append(each, fmt.Sprintf("%s %+d", a.ID, days))
			models[modelOf(days)]++
		}
	}
	if len(j.known) == 0 {
		return missing(j.neverDisclosed(), lagIDs...)
	}
	if len(lags) == 0 {
		return missing("No advisory has both a disclosure date and a dated fix.", lagIDs...)
	}
	model := mixed
	for name, n := range models {
		if 3*n >= 2*len(lags) {
			model = name
		}
	}
	checks := report.Checks{report.Measure(modelID, model, fmt.Sprintf("%d coordinated, %d fixed silently first, %d disclosed before a fix.",
		models[coordinated], models[silent], models[uncoordinated]))}
	if model == mixed {
		reason := "The model differs by CVE, so there are no percentiles. Days from disclosure to fix: " + strings.Join(each, ", ") + "."
		checks = append(checks, missing(reason, p50ID, p95ID)...)
	} else {
		reason := fmt.Sprintf("Days from disclosure to the first fixed release; they run from %d to %d.", slices.Min(lags), slices.Max(lags))
		slices.SortFunc(lags, cmp.Compare)
		if model == silent {
			slices.Reverse(lags) // the tail is the longest silence
		}
		checks = append(checks, report.Measure(p50ID, percentile(lags, 50), reason), report.Measure(p95ID, percentile(lags, 95), reason))
	}
	return append(checks, report.Measure(countID, len(lags), fmt.Sprintf("Those of all %d known advisories that have a dated fix.", len(j.known))))
}

// percentile uses the nearest rank, so the result is always an observed value.
func percentile(sorted []int, p int) int { return sorted[(p*len(sorted)+99)/100-1] }
