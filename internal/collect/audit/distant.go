package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
)

// Distant starts a sandbox on another machine, from an image whose probe waits
// for its plan. Nothing of the machine that we run on enters the evidence.
type Distant interface {
	// Visit calls measure while the sandbox runs, and then removes it. The error
	// may be an *evidence.Failure, and is the only account if measure's was not
	// reached.
	Visit(ctx context.Context, measure func(Visit) error) error
}

// Visit is a distant sandbox that runs.
type Visit struct {
	// Probe is the probe's standard input and output. Both fail once the context
	// has ended.
	Probe io.ReadWriter
	// Machine is what is known of the host without a witness.
	Machine report.Host
	// Witness is nil if nothing of ours runs on the host, and Unseen then says
	// how to change that.
	Witness Witness
	Unseen  string
	Notes   []string
}

// Witness reads a distant host for us.
type Witness interface {
	// Host returns what ReadHost yields there.
	Host(context.Context) (evidence.Target, error)
	// Sandbox returns what ReadSandbox yields there, for the probe that has
	// given its process this name.
	Sandbox(ctx context.Context, processName string) (evidence.Target, error)
}

// ReadHost returns the part of the evidence that describes this machine now.
func ReadHost() (evidence.Target, error) {
	self, err := host.Self()
	return evidence.Target{
		Host: host.Describe(), Self: self, Features: host.Features(), Landmarks: landmarks(), Before: guest.ReadHost(catalog.HostSteps()),
	}, err
}

// ReadSandbox returns the part that describes a sandbox's processes and engine.
func ReadSandbox(ctx context.Context, s driver.Sandbox) evidence.Target {
	processes, err := Inspect(ctx, s, true)
	if err != nil {
		return evidence.Target{Unseen: err.Error()}
	}
	return evidence.Target{Processes: processes, Engine: identify(ctx, s.Engine, host.OnlyRootCanChange(s.Engine.Path))}
}

// Afar audits a distant sandbox, in one launch. The target must have a timeout.
func Afar(ctx context.Context, t Target, d Distant) evidence.Target {
	ctx, cancel := context.WithTimeoutCause(ctx, t.Timeout, timeout(t.Timeout))
	defer cancel()
	l := newLaunch(t)
	ev := &l.evidence
	ev.Host, ev.Foreign, ev.Unseen = report.Host{OS: "linux"}, true, "the sandbox did not run"
	ev.Footprint = &evidence.Footprint{Uncounted: "system calls are not counted on another machine; audit the engine on its own host"}
	if err := d.Visit(ctx, func(v Visit) error { return l.visit(ctx, v) }); err != nil {
		f, ok := errors.AsType[*evidence.Failure](err)
		if !ok {
			f = &evidence.Failure{Cause: err.Error()}
		}
		ev.Failure = &evidence.Failure{Cause: f.Cause, Output: lastWords([]byte(f.Output)), Advice: f.Advice}
		if limit, late := errors.AsType[timeout](context.Cause(ctx)); late && f.Advice == "" {
			ev.Failure.Cause, ev.Failure.Advice = limit.Error()+", and "+f.Cause, "If it is only slow, raise --timeout."
		}
	}
	return *ev
}

func (l *launch) visit(ctx context.Context, v Visit) (err error) {
	ev := &l.evidence
	ev.Host, ev.Unseen, ev.Notes = cmp.Or(v.Machine, ev.Host), v.Unseen, slices.Concat(ev.Notes, v.Notes)
	var before, found evidence.Target
	if v.Witness != nil {
		if before, err = v.Witness.Host(ctx); err != nil {
			return err
		}
	}
	deadline, _ := ctx.Deadline()
	l.plan.Attended, l.plan.Landmarks = true, landmarkPaths(before.Landmarks)
	l.plan.Deadline = int(max(time.Until(deadline), 0)/time.Second) + 1

	// A line that cannot be sent shows as output that does not come.
	send := func(line any) { _ = json.NewEncoder(v.Probe).Encode(line) }
	ended := false
	decoder := wire.NewDecoder(l.plan.Nonce, func(r wire.Record) {
		ended = r.Op == wire.End
		if !l.keep(r) || r.Step != holdStep {
			return
		}
		release := wire.Release{Nonce: l.plan.Nonce}
		if v.Witness != nil {
			found, err = v.Witness.Sandbox(ctx, l.plan.ProcessName())
		}
		if len(found.Processes) > 0 {
			release.MountInfo = found.Processes[0].MountInfo
		}
		send(release)
	})
	send(l.plan)
	for buf, broken := make([]byte, 16<<10), error(nil); !ended && broken == nil; {
		var n int
		n, broken = v.Probe.Read(buf)
		_, refused := decoder.Write(buf[:n])
		broken = cmp.Or(broken, refused)
	}

	// Only finding the sandbox proves that the witness read the right machine.
	if ev.Unseen = cmp.Or(found.Unseen, ev.Unseen); len(found.Processes) > 0 {
		ev.Host, ev.Self, ev.Features, ev.Before = before.Host, before.Self, before.Features, before.Before
		ev.Processes, ev.Engine, ev.Foreign, ev.Unseen = found.Processes, found.Engine, false, ""
		var after evidence.Target
		after, err = v.Witness.Host(ctx)
		ev.After, ev.Landmarks = after.Before, withChanged(before.Landmarks, after.Landmarks)
	}
	return cmp.Or(l.incomplete(decoder), err)
}
