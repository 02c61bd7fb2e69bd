package assess

import (
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file is for a sandgauge that inspects the sandbox in which it runs itself.

const fromInside = "sandgauge runs inside the same sandbox, and cannot see the host from there. Inspect it from outside, or run sandgauge audit --here."

// seenFromInside tells a process that is confined along with sandgauge from one that
// is not confined at all. Launchers leave a filter or no_new_privs, and children inherit both.
func (s *sandbox) seenFromInside() bool {
	self := s.selfThread()
	return s.Running != nil && (self.Seccomp != 0 || self.NoNewPrivs) && !s.isolated()
}

// unlessInside takes back each result that rests on a comparison with the host. The
// variables stand, and so does a limit that was seen.
func unlessInside(s *sandbox, checks report.Checks) report.Checks {
	for i, c := range checks {
		stands := c.ID == catalog.ReachEnvironment || c.ID == grantID(report.VariableGrant) || c.Result == report.Limited && c.ID != catalog.DiskLimit
		if s.inside && !stands {
			checks[i] = report.Missing(c.ID, fromInside)
		}
	}
	return checks
}
