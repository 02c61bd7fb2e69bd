package harden

import (
	"errors"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// outsideEnds are how a process ends by SIGHUP, SIGINT, SIGKILL or SIGTERM, in Go's
// words and in a shell's. No layer sends these: a filter kills with SIGSYS.
var outsideEnds = []string{
	"signal: hangup", "signal: interrupt", "signal: killed", "signal: terminated",
	"exit status 129", "exit status 130", "exit status 137", "exit status 143",
}

// wasKilled reports whether a failure is one of those.
func wasKilled(how string) bool {
	how, _, _ = strings.Cut(how, saidMark)
	return slices.ContainsFunc(outsideEnds, func(end string) bool { return strings.HasSuffix(how, end) })
}

// confirmed makes a trial fail twice before its layers are blamed. A process
// that something else kills may take its launcher down with any status.
func confirmed(relaunch audit.Relaunch) audit.Relaunch {
	return func(t audit.Target) (evidence.Target, error) {
		after, err := relaunch(t)
		if how, _ := failureOf(after); err != nil || how == "" || strings.Contains(how, wire.TimedOut) || strings.Contains(how, "no result within") {
			return after, err // a time-out is no kill, and is dear to repeat
		}
		after, err = relaunch(t)
		if how, _ := failureOf(after); err == nil && wasKilled(how) {
			err = errors.New("something else killed the trial")
		}
		return after, err
	}
}
