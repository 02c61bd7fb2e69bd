package upstream

import (
	"fmt"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// windowMonths is the span of the paper's CVE history.
const windowMonths = 24

func windowStart(asOf report.Date) report.Date {
	return report.DateOf(asOf.Time().AddDate(0, -windowMonths, 0))
}

// Window returns the advisories that were, or may have been, disclosed in the
// 24 months up to asOf.
func (p *Project) Window(asOf report.Date) []*Advisory {
	var in []*Advisory
	for _, a := range p.Known(asOf) {
		if a.Disclosed.IsZero() || !windowStart(asOf).After(a.Disclosed) {
			in = append(in, a)
		}
	}
	return in
}

func (j *judgement) neverDisclosed() string {
	return fmt.Sprintf("No advisory for %s is known, which is no evidence of safety.", j.Name)
}

func (j *judgement) incomplete() string {
	return fmt.Sprintf("The advisories of %s are a selection, and not its whole history.", j.Name)
}

func (j *judgement) history() report.Checks {
	if len(j.known) == 0 {
		return missing(j.neverDisclosed(), catalog.IDs(catalog.HistoryFamily)...)
	}
	window := j.Window(j.asOf)
	count := func(id report.ID, matches func(*Advisory) bool) report.Check {
		var sure, doubtful, unclassified int
		for _, a := range window {
			switch {
			case a.Class == "" && id == catalog.EscapeCount:
				unclassified++
			case !matches(a):
			case a.Unconfirmed || a.Disclosed.IsZero():
				doubtful++
			default:
				sure++
			}
		}
		reason := fmt.Sprintf("Disclosed from %s to %s.", windowStart(j.asOf), j.asOf)
		if doubtful > 0 {
			reason += fmt.Sprintf(" %d unconfirmed or undated.", doubtful)
		}
		if unclassified > 0 {
			reason += fmt.Sprintf(" %d unclassified, which an advisory file of yours can class.", unclassified)
		}
		if !j.SelectedSince.IsZero() {
			return report.Check{ID: id, Result: report.Measured, Min: &sure, Reason: reason + " " + j.incomplete()}
		}
		return report.Between(id, sure, sure+doubtful+unclassified, reason)
	}
	checks := report.Checks{count(catalog.CVECount, func(*Advisory) bool { return true })}
	for _, c := range catalog.AdvisoryClasses {
		checks = append(checks, count(c.ID, func(a *Advisory) bool { return a.Class == c.Class }))
	}
	return checks
}
