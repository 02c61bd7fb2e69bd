package diff

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// withoutCheck returns what became of an advisory of the kernel or of the stack
// for which a target has no check any more, and whether that is a change.
func withoutCheck(was report.Check, now report.Target) (report.Check, bool) {
	if was.ID.In(catalog.KernelCVEFamily) {
		return catalog.CheckOf(now, was.ID), true
	}
	// An advisory goes with its program, if that is seen to be gone.
	stays := slices.ContainsFunc(now.Stack, func(e report.Engine) bool { return strings.HasPrefix(was.Text()+" ", e.Name+" ") })
	return now.Checks.Get(was.ID), stays || len(now.Processes) == 0
}

// unjudgedThen reports a check that the first release had, and could not judge for
// such a target: those of an engine that its database lacked, and the primitives
// of a sandbox that was found running.
func unjudgedThen(p pair, was report.Target) bool {
	if was.Revision > 0 || p.was.Result != report.Unmeasured || was.Error != "" {
		return false
	}
	id := p.now.ID
	entry := catalog.Describe(id)
	uncovered := was.Checks.Get(catalog.FuzzingTier).Result == report.Unmeasured
	return uncovered && (entry.Source == catalog.Upstream || id == catalog.ResistsEscape) ||
		id.In(catalog.PrimitiveFamily) && was.Checks.Has(catalog.RestartDue)
}
