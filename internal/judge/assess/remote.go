package assess

import (
	"slices"
	"strconv"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file judges leaks against readings that were taken earlier, elsewhere.
// A match with them is a leak as ever. A difference clears a fact only if the
// host still has the value that was saved, and is the right host.

const (
	// readingsLast is how long, in seconds, saved readings can clear a fact.
	readingsLast = 24 * 60 * 60
	// clockSlack is how far, in seconds, two machines' clocks may differ.
	clockSlack = 60
)

// movingFacts are the leaks whose values on the host change by the minute.
var movingFacts = []string{"uptime", "loadavg", "arp-table"}

func (s *sandbox) supplied() bool { return s.Remote != nil && s.Remote.Supplied }

// vouchedGuest reports whether the sandbox is a VM that, on the user's word, ran
// on the host of the supplied readings.
func vouchedGuest(s *sandbox) bool { return s.supplied() && s.Remote.OwnKernel && !s.onHostKernel }

// unlessTheGuestsOwn withholds an exposure that rests only on an unseen kernel's
// being judged as the host's. Root in any VM has its own disk and core_pattern.
func unlessTheGuestsOwn(s *sandbox, id report.ID, c report.Check) report.Check {
	if s.Remote == nil || !s.Remote.OwnKernel || s.onHostKernel || c.Result != report.Open {
		return c
	}
	if id == catalog.HostDisk || id == catalog.HostSettings || id == catalog.RuntimeSocket && len(viewOf(s).sightings[evidence.RuntimeSocket])+len(viewOf(s).sightings[evidence.ManagerSocket]) == 0 {
		return report.Missing("", "What the workload can reach may be its VM's own. "+s.unseen())
	}
	return c
}

// remoteGap says why a sandbox on another machine cannot be cleared of a leak,
// or "".
func remoteGap(s *sandbox, l catalog.Leak) string {
	switch r := s.Remote; {
	case !r.Supplied:
		return "The sandbox was not shown to run on this machine. Run sandgauge on its host, or save that host's readings with sandgauge readings and pass --readings."
	case r.AgeAtEnd > readingsLast:
		return "The supplied readings are more than a day old. Save them again."
	case r.AgeAtStart < -clockSlack:
		return "The supplied readings are dated in the future. Set both machines' clocks, and save them again."
	case !s.onHostKernel && !r.OwnKernel:
		return "The sandbox's boot id is not that of the supplied readings, which may be of another host or of an earlier boot. Save them again, or run sandgauge on the host."
	case slices.Contains(movingFacts, l.Name):
		return "The host's value has moved on since its readings were saved. Run sandgauge on the host."
	}
	return ""
}

// asOfLaunch returns the host's values as they would have read around the
// launch. Only the uptime can be told in advance. An old load average is none
// to compare with, since a guest could meet it by chance.
func asOfLaunch(s *sandbox, l catalog.Leak, saved []string) []string {
	if !s.supplied() {
		return saved
	}
	switch l.Name {
	case "loadavg":
		if !s.onHostKernel {
			return nil
		}
	case "uptime":
		var span []string
		for _, v := range saved {
			// Right after a boot, the slack would take in any fresh guest.
			if up, err := strconv.ParseFloat(v, 64); err == nil {
				low := max(up, up+s.Remote.AgeAtStart-clockSlack)
				span = append(span, sprintf("%f", low), sprintf("%f", up+s.Remote.AgeAtEnd+clockSlack))
			}
		}
		return span
	}
	return saved
}
