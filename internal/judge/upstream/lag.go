package upstream

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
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

var lagIDs = []report.ID{catalog.DisclosureModel, catalog.UpstreamLag, catalog.UpstreamLagP95, catalog.UpstreamLagCount}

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

// lags is the upstream lag of every advisory that has one.
type lags struct {
	days    []int
	each    []string
	byModel map[string]int
	// model is that of at least two thirds of them, else mixed.
	model string
}

func (j *judgement) measureLags() lags {
	l := lags{byModel: map[string]int{}, model: mixed}
	for _, a := range j.known {
		if days, ok := j.lagOf(a); ok {
			l.days = append(l.days, days)
			l.each = append(l.each, fmt.Sprintf("%s %+d", a.ID, days))
			l.byModel[modelOf(days)]++
		}
	}
	for name, n := range l.byModel {
		if 3*n >= 2*len(l.days) {
			l.model = name
		}
	}
	slices.Sort(l.days)
	if l.model == silent {
		slices.Reverse(l.days) // the tail is the longest silence
	}
	return l
}

func (j *judgement) lag() report.Checks {
	l := j.lags
	if len(j.known) == 0 {
		return missing(j.neverDisclosed(), lagIDs...)
	}
	if !j.SelectedSince.IsZero() { // most are dated by the release that fixed them, which would make every lag 0
		return missing(j.incomplete(), lagIDs...)
	}
	if len(l.days) == 0 {
		return missing("No advisory has both a disclosure date and a dated fix.", lagIDs...)
	}
	checks := report.Checks{report.Measure(catalog.DisclosureModel, l.model, fmt.Sprintf("%d coordinated, %d fixed silently first, %d disclosed before a fix.",
		l.byModel[coordinated], l.byModel[silent], l.byModel[uncoordinated]))}
	if l.model == mixed {
		reason := "The model differs by CVE, so there are no percentiles. Days from disclosure to fix: " + strings.Join(l.each, ", ") + "."
		checks = append(checks, missing(reason, catalog.UpstreamLag, catalog.UpstreamLagP95)...)
	} else {
		reason := fmt.Sprintf("Days from disclosure to the first fixed release; they run from %d to %d.", slices.Min(l.days), slices.Max(l.days))
		checks = append(checks, report.Measure(catalog.UpstreamLag, percentile(l.days, 50), reason), report.Measure(catalog.UpstreamLagP95, percentile(l.days, 95), reason))
	}
	return append(checks, report.Measure(catalog.UpstreamLagCount, len(l.days), fmt.Sprintf("Those of all %d known advisories that have a dated fix.", len(j.known))))
}

// percentile uses the nearest rank, so the result is always an observed value.
func percentile(sorted []int, p int) int { return sorted[(p*len(sorted)+99)/100-1] }
