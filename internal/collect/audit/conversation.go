package audit

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// holdStep opens every plan, so that the host can read the sandbox's processes.
var holdStep = wire.Step{Op: wire.Hold}

// lastHold keeps a sandbox until the host has read its processes, so that the probe
// need not wait for all of that at the start.
var lastHold = wire.Step{Op: wire.Hold, Arg: "last"}

// converse sets the plan's deadline, and returns what takes the probe's
// output. That adds each answer to the evidence, and tells the listener of it and
// of the end. The listener must release each hold.
func (l *launch) converse(ctx context.Context, listener func(wire.Step)) *wire.Decoder {
	deadline, _ := ctx.Deadline()
	l.plan.Deadline = int(max(time.Until(deadline), 0)/time.Second) + 1
	return wire.NewDecoder(l.plan.Nonce, func(r wire.Record) {
		// A sandbox can forge records, so only the first answer to a step of the plan counts.
		_, repeated := l.evidence.Guest.Get(r.Step)
		counts := !repeated && slices.Contains(l.plan.Steps, r.Step)
		if counts {
			l.evidence.Guest = append(l.evidence.Guest, r)
		}
		if counts || r.Op == wire.End {
			listener(r.Step)
		}
	})
}

// planLine gives a plan to a probe that is attended only until it has one.
func planLine(plan wire.Plan) []byte {
	line, _ := json.Marshal(struct { // it holds only strings and numbers
		wire.Plan
		Attended bool `json:"attended"`
	}{Plan: plan})
	return append(line, '\n')
}

// release returns the line that ends a hold, given what the host has read of
// the sandbox.
func (l *launch) release(processes []evidence.Process) []byte {
	r := wire.Release{Nonce: l.plan.Nonce}
	if len(processes) > 0 {
		r.MountInfo, r.Dials = processes[0].MountInfo, l.addOwnDials()
	}
	line, _ := json.Marshal(r) // it holds only strings and bytes
	return append(line, '\n')
}

// incomplete says why the probe's answers are not whole, or is nil if they are.
func (l *launch) incomplete(decoder *wire.Decoder) error {
	if err := decoder.Err(); err != nil || len(l.evidence.Guest) == len(l.plan.Steps) {
		return err
	}
	return errors.New("the probe left out steps of its plan")
}
