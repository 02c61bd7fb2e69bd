package audit

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/places"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
	"github.com/sandgauge/sandgauge/internal/probe/payload"
)

// Remote describes a target that a server may run on another machine.
type Remote struct {
	// Readings, if set, stand for that machine when it is not this one.
	Readings *evidence.HostFile
	// OwnKernel is that of evidence.Remote.
	OwnKernel bool
}

// HostFile returns this machine's readings, for an audit that runs elsewhere.
func HostFile() evidence.HostFile {
	return evidence.HostFile{
		Kind: evidence.HostKind, Schema: evidence.HostSchema, Host: host.Describe(), Landmarks: places.Settle(places.Find(catalog.Places{}), places.All),
		Taken: time.Now().UTC(), Readings: guest.ReadHost(catalog.HostSteps()),
	}
}

// probeFor returns the probe for a sandbox that may be on another machine. It
// looks for the landmarks of both, since which is its host is not yet known.
func (l *launch) probeFor(arch string) (io.Reader, int64, error) {
	plan := l.plan
	if r := l.target.Remote; r != nil && r.Readings != nil {
		askAbout(&plan, slices.Concat(l.evidence.Landmarks, r.Readings.Landmarks), r.Readings.Readings)
	}
	return payload.Probe(arch, plan)
}

// noteUnsoughtPlaces is for landmarks that another machine has found.
func (l *launch) noteUnsoughtPlaces() {
	if p := l.target.Places; len(p.Sockets)+len(slices.Concat(p.Credentials, p.ProjectSecrets, p.StartupFiles, p.ProjectHooks)) > 0 {
		l.evidence.Notes = append(slices.Clip(l.evidence.Notes), "The places of sandgauge.yaml are this machine's, and were not looked for on the sandbox's host.")
	}
}

// settleRemote completes the evidence of a launch through a server, which began
// at the given time.
func (l *launch) settleRemote(began time.Time) {
	remote, ev := l.target.Remote, &l.evidence
	if remote == nil || l.dryRun != nil {
		return
	}
	if len(ev.Processes) > 0 {
		if remote.Readings != nil {
			ev.Notes = append(slices.Clip(ev.Notes), "The sandbox ran on this machine, so the supplied readings were not used.")
		}
		return
	}
	ev.HostUnproven, ev.Remote = true, &evidence.Remote{OwnKernel: remote.OwnKernel}
	bootID := func(side evidence.Readings) []byte { return side.Item(catalog.BootIDStep, catalog.BootIDStep.Arg).Data }
	switch file := remote.Readings; {
	case file != nil:
		ev.Host, ev.Before, ev.After, ev.Landmarks = file.Host, file.Readings, nil, file.Landmarks
		ev.Remote.Supplied = true
		ev.Remote.AgeAtStart, ev.Remote.AgeAtEnd = began.Sub(file.Taken).Seconds(), time.Since(file.Taken).Seconds()
		note := fmt.Sprintf("The host's readings come from a file of %s.", file.Taken.UTC().Format("2006-01-02 15:04 UTC"))
		if remote.OwnKernel {
			note += " That the sandbox ran on that host is the operator's word, and was not shown."
		}
		ev.Notes = append(slices.Clip(ev.Notes), note)
		l.noteUnsoughtPlaces()
	case len(bootID(ev.Guest)) == 0 || !bytes.Equal(bootID(ev.Guest), bootID(ev.Before)):
		// What it shares with this machine by chance is no leak.
		ev.Host.Kernel, ev.Before, ev.After, ev.Landmarks = "", nil, nil, nil
	}
}
