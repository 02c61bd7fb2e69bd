package audit

import (
	"context"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Exercise launches a target only to run a command, or else the built-in
// workload. The probe tries nothing of its own. held is called while it waits to
// start the command.
func Exercise(ctx context.Context, t Target, command []string, limit time.Duration, held func(driver.Sandbox)) evidence.Target {
	ctx, cancel := within(ctx, limit)
	defer cancel()
	t.Driver = observed{t.Driver, held}
	l := newLaunch(t).withWorkload(command)
	l.plan.Steps = []wire.Step{holdStep}
	l.run(ctx)
	return l.evidence
}

// observed is a driver that shows each sandbox to held before the audit sees it.
type observed struct {
	driver.Driver
	held func(driver.Sandbox)
}

func (o observed) Run(ctx context.Context, job *driver.Job) error {
	own := *job
	own.Found = func(s driver.Sandbox) {
		o.held(s)
		job.Found(s)
	}
	return o.Driver.Run(ctx, &own)
}
