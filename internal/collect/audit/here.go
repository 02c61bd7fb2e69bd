package audit

import (
	"context"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
)

// This file serves an audit of the sandbox in which sandgauge itself runs.

const notFromInside = "that cannot be seen from inside; audit the sandbox from its host"

// FromInside makes a target whose driver runs the probe as our child stand for the
// sandbox around us both.
func (t *Target) FromInside() {
	t.Driver, t.Here, t.Places.Renamed = unwatched{t.Driver}, true, true
}

// unwatched keeps the probe's process from being read. It is no different from ours,
// and the sandbox's filter may kill whoever traces it.
type unwatched struct{ driver.Driver }

func (d unwatched) Run(ctx context.Context, job *driver.Job) error {
	own := *job
	own.Found = func(driver.Sandbox) { job.Found(driver.Sandbox{HostUnproven: true, Unseen: notFromInside}) }
	return d.Driver.Run(ctx, &own)
}

// seenFromInside takes from evidence all that would pass the sandbox off as its host.
func seenFromInside(ev *evidence.Target) {
	ev.Inside, ev.HostUnproven, ev.Unseen = host.Enclosure(), true, notFromInside
	ev.Launcher, ev.Host.Kernel, ev.Features = ev.Inside.Launcher, "", evidence.Features{}
	ev.Before, ev.After = nil, nil
}
