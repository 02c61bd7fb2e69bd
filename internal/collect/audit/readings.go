package audit

import (
	"context"
	"runtime"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/places"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
)

// Machine is the part of the evidence that describes a host at one moment. A
// node's reader sends it, and Members, so their JSON is that of evidence.Target.
type Machine struct {
	Host      report.Host         `json:"host"`
	Self      evidence.Process    `json:"self"`
	Features  evidence.Features   `json:"features"`
	Landmarks []evidence.Landmark `json:"landmarks,omitempty"`
	Readings  evidence.Readings   `json:"host_before,omitempty"`
}

// ReadMachine describes this host, with the answers to the given steps and the
// user's own places among its landmarks.
func ReadMachine(steps []wire.Step, own catalog.Places) (Machine, error) {
	m, err := glanceAtMachine(steps, own)
	m.Landmarks = places.Settle(m.Landmarks, places.All)
	return m, err
}

// glanceAtMachine leaves the landmarks to be settled once it is known which matter.
func glanceAtMachine(steps []wire.Step, own catalog.Places) (m Machine, err error) {
	m = Machine{Host: host.Describe(), Landmarks: places.Find(own), Readings: guest.ReadHost(steps)}
	if runtime.GOOS == "linux" {
		m.Features = host.Features()
		m.Self, err = host.Self()
	}
	return m, err
}

// Fill makes it the host of a target, as it was before the launch.
func (m Machine) Fill(ev *evidence.Target) {
	ev.Host, ev.Self, ev.Features, ev.Landmarks, ev.Before = m.Host, m.Self, m.Features, m.Landmarks, m.Readings
}

// fillAfter adds it to a target as its host after the launch.
func (m Machine) fillAfter(ev *evidence.Target) {
	ev.After = m.Readings
	before := map[evidence.Landmark]bool{}
	for _, l := range ev.Landmarks {
		before[l] = true
	}
	ev.Landmarks = append(ev.Landmarks, slices.DeleteFunc(m.Landmarks, func(l evidence.Landmark) bool { return before[l] })...)
}

// Members is the part of the evidence that describes a sandbox's processes.
type Members struct {
	Processes []evidence.Process `json:"processes,omitempty"`
	Engine    report.Engine      `json:"engine"`
	Stack     []report.Engine    `json:"stack,omitempty"`
	Linux     *evidence.Linux    `json:"linux,omitempty"`
	Unseen    string             `json:"unseen,omitempty"`
}

// ReadMembers reads a sandbox's processes, and identifies its engine.
func ReadMembers(ctx context.Context, s driver.Sandbox) Members {
	processes, err := Inspect(ctx, s, true)
	if err != nil {
		return Members{Unseen: err.Error()}
	}
	ev := evidence.Target{Engine: identify(ctx, s.Engine, host.OnlyRootCanChange(s.Engine.Path))}
	LookAround(s).Fill(ctx, &ev)
	return Members{Processes: processes, Engine: ev.Engine, Stack: ev.Stack, Linux: ev.Linux}
}
