package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// ImageDriver starts a sandbox on another machine, from an image whose probe waits
// for its plan. Nothing of the machine that we run on enters the evidence.
type ImageDriver interface {
	// Visit calls measure while the sandbox runs, and then removes it. The error
	// may be an *evidence.Failure, and is the only account if measure's was not
	// reached.
	Visit(ctx context.Context, measure func(Visit) error) error
}

// Visit is a sandbox that runs on another machine.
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
	Gaps    []evidence.Gap
}

// Witness reads that machine for us.
type Witness interface {
	// Machine returns what ReadMachine yields there.
	Machine(context.Context) (Machine, error)
	// Members returns what ReadMembers yields there, for the probe that has
	// given its process this name.
	Members(ctx context.Context, processName string) (Members, error)
}

// FromImage audits the sandbox of an ImageDriver, in one launch. The target must have a timeout.
func FromImage(ctx context.Context, t Target, d ImageDriver) evidence.Target {
	ctx, cancel := within(ctx, t.Timeout)
	defer cancel()
	l := newLaunch(t)
	ev := &l.evidence
	ev.Host, ev.HostUnproven, ev.Unseen = report.Host{OS: "linux"}, true, "the sandbox did not run"
	ev.Footprint = &evidence.Footprint{Uncounted: "system calls are not counted on another machine; audit the engine on its own host"}
	if err := d.Visit(ctx, func(v Visit) error { return l.visit(ctx, v) }); err != nil {
		f, ok := errors.AsType[*evidence.Failure](err)
		if !ok {
			f = &evidence.Failure{Cause: err.Error()}
		}
		ev.Failure = &evidence.Failure{Cause: f.Cause, Output: lastWords([]byte(f.Output)), Advice: f.Advice}
		if limit, late := errors.AsType[timeout](context.Cause(ctx)); late && f.Advice == "" {
			limit.blame(ev.Failure)
		}
	}
	return *ev
}

func (l *launch) visit(ctx context.Context, v Visit) (err error) {
	ev := &l.evidence
	ev.Host, ev.Unseen, ev.Notes = cmp.Or(v.Machine, ev.Host), v.Unseen, slices.Concat(ev.Notes, v.Notes)
	ev.Gaps = slices.Concat(ev.Gaps, v.Gaps)
	var before Machine
	var found Members
	if v.Witness != nil {
		if before, err = v.Witness.Machine(ctx); err != nil {
			return err
		}
	}

	l.noteUnsoughtPlaces()
	if l.target.Dial.Host {
		l.target.Dial.Host, ev.Notes = false, append(ev.Notes, "--dial-host does not apply on another machine. Name a port of that machine with --dial.")
	}
	_, _ = l.prepareDials(ctx) // only listening can fail, or needs an end

	// A line that cannot be sent shows as output that does not come.
	ended := false
	askAbout(&l.plan, before.Landmarks, before.Readings)
	decoder := l.converse(ctx, func(step wire.Step) {
		if ended = step.Op == wire.End; step.Op != wire.Hold {
			return
		}
		if v.Witness != nil {
			found, err = v.Witness.Members(ctx, l.plan.ProcessName())
		}
		_, _ = v.Probe.Write(l.release(found.Processes))
	})
	l.plan.Attended = true
	_ = json.NewEncoder(v.Probe).Encode(l.plan)
	for buf, broken := make([]byte, 16<<10), error(nil); !ended && broken == nil; {
		var n int
		n, broken = v.Probe.Read(buf)
		_, refused := decoder.Write(buf[:n])
		broken = cmp.Or(broken, refused)
	}

	// Only finding the sandbox proves that the witness read the right machine.
	if ev.Unseen = cmp.Or(found.Unseen, ev.Unseen); len(found.Processes) > 0 {
		before.Fill(ev)
		ev.Processes, ev.Engine, ev.HostUnproven, ev.Unseen = found.Processes, found.Engine, false, ""
		ev.Stack, ev.Linux = found.Stack, found.Linux
		var after Machine
		after, err = v.Witness.Machine(ctx)
		after.fillAfter(ev)
	}
	return cmp.Or(l.incomplete(decoder), err)
}
