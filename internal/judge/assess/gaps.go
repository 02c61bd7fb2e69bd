package assess

import (
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// withoutGaps withholds each good result that a setting which the launch lacked
// could have spoiled. A bad one stands.
func withoutGaps(s *sandbox, checks report.Checks) report.Checks {
	for _, gap := range s.Gaps {
		for i, c := range checks {
			if c.Result != report.Unmeasured && c.Result != report.Skipped && !catalog.FallsShort(c) && catalog.RestsOn(c.ID, gap.Affects) {
				checks[i] = report.Missing(c.ID, "The audit did not cover "+gap.Setting+".")
				checks[i].Items = c.Items
			}
		}
	}
	return checks
}

// gapNotes names each setting that the launch lacked.
func gapNotes(s *sandbox) (notes []string) {
	for _, gap := range s.Gaps {
		notes = append(notes, "Not covered: "+gap.Setting+". What rests on it is unmeasured.")
	}
	return notes
}
