// Package audit launches sandboxes and reads the host around them. It yields
// evidence, and judges nothing.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandgauge/sandgauge/internal/advisory/installed"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// The limits of a target that is given no timeout.
const (
	launchLimit = time.Minute
	targetLimit = 5 * time.Minute
)

// Target is a sandbox to audit.
type Target struct {
	Name string
	// Kind names the driver.
	Kind   string
	Driver driver.Driver
	// Unavailable, if set, says why there is nothing to launch.
	Unavailable error
	// Named is set if the user asked for it, so that its failure is theirs.
	Named bool
	// FromLine is that of evidence.Target.
	FromLine bool
	// Launcher, Arguments and Gaps are those of evidence.Target.
	Launcher, Arguments string
	Gaps                []evidence.Gap
	Source              Source
	Timeout             time.Duration

	Settings report.Settings
	// Public holds the words of its launch line that a report may show.
	Public []string
	Notes  []string

	// Engine is the program that the user chose, and so one that we may run.
	// The engine that is observed wins over it.
	Engine driver.Engine
	// SuppliedKernel is set if the driver boots a guest from an image of ours.
	SuppliedKernel bool
	// StandIn is set if the driver has met only a stand-in for its engine.
	StandIn bool
	// Remote is set if a server chooses the machine that the sandbox runs on.
	Remote *Remote
	// Here is set for the sandbox in which sandgauge itself runs.
	Here bool
	// Dial counts only with Options.Dial.
	Dial Dialing
	// Places are the user's own, to be looked for beside the catalog's.
	Places catalog.Places
	// Start is that of driver.Job.
	Start func(*exec.Cmd) error
}

// Source says where the user keeps a target's settings.
type Source struct {
	// Files are absolute, the main one first. An agent's may not exist yet.
	Files []string
	// Part is a compose service, or a pod's container.
	Part string
}

// Options holds what is the same for all targets.
type Options struct {
	// Quick asks for one launch, with no tracing and no stacking.
	Quick bool
	// Dial lets each target's first launch send the packets that it asks for.
	Dial bool
	// Workload is the user's own command, in place of the heavy workload.
	Workload []string
	// Stack, if set, is given a target that was audited whole, and returns its
	// trials.
	Stack func(context.Context, Target, evidence.Target, Relaunch) []evidence.Trial
	// WaitingProbe, if set, stands for payload.Waiting in each target's first launch.
	WaitingProbe scratch.Source
	// Started, if set, is called while each target's launcher starts, in a
	// goroutine that nothing waits for.
	Started func()
	// Answered, if set, is given the evidence of a quick audit while its sandbox shuts
	// down, from any goroutine. Unless that goes wrong, Run returns the same.
	Answered func(evidence.Target)
	// Finished, if set, is called as each target ends, from any goroutine.
	Finished func(name string)
}

// Relaunch runs a changed target, with the workload. It fails if the target's
// time is used up, since the result would then say nothing of the change.
type Relaunch func(Target) (evidence.Target, error)

// Run audits the targets, several at a time, and returns their evidence in the
// same order. A target that fails says so in its evidence.
func Run(ctx context.Context, targets []Target, opt Options) []evidence.Target {
	results := make([]evidence.Target, len(targets))
	var group errgroup.Group
	group.SetLimit(host.AtOnce())
	for i, t := range targets {
		group.Go(func() error {
			results[i] = one(ctx, t, opt)
			if opt.Finished != nil {
				opt.Finished(t.Name)
			}
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return results
}

func one(ctx context.Context, t Target, opt Options) evidence.Target {
	ctx, cancel := within(ctx, cmp.Or(t.Timeout, targetLimit))
	defer cancel()

	opt.Quick = opt.Quick || t.Here // tracing and stacking take the host
	if !opt.Dial {
		t.Dial = Dialing{}
	}
	// Looking up the build takes as long as a launch, so the two overlap.
	expected := sync.OnceValue(func() report.Engine { return identify(ctx, t.Engine, true) })
	run := func(l *launch, limit time.Duration) evidence.Target {
		ctx, cancel := within(ctx, limit)
		defer cancel()
		if d, ok := t.Driver.(ImageDriver); ok {
			return FromImage(ctx, t, d)
		}
		addBuilds := sync.OnceFunc(func() {
			if t.Here {
				seenFromInside(&l.evidence)
				return
			}
			l.evidence.Engine = expected()
			if seen := l.sandbox.Engine; len(l.sandbox.Members) > 0 && !sameEngine(seen, t.Engine) {
				l.evidence.Engine = identify(ctx, seen, host.OnlyRootCanChange(seen.Path))
			}
			l.around.Fill(ctx, &l.evidence)
		})
		if opt.Quick && opt.Answered != nil && t.Remote == nil {
			l.answered = func() { addBuilds(); opt.Answered(l.evidence) }
		}
		l.run(ctx)
		addBuilds()
		return l.evidence
	}

	first, began := newLaunch(t), time.Now()
	if opt.WaitingProbe != nil {
		first.waitingProbe = opt.WaitingProbe
	}
	first.started = func() {
		// One after another, these leave a processor to the engine.
		go func() {
			expected()
			if HostKernel(); opt.Started != nil {
				opt.Started()
			}
		}()
	}
	if !opt.Quick {
		first.withWorkload(opt.Workload).counter = &counter{}
		defer first.counter.detached.Wait()
	}
	result := run(first, cmp.Or(t.Timeout, launchLimit))
	if opt.Quick || opt.Stack == nil || result.Failure != nil {
		return result
	}
	t.Dial = Dialing{}
	// A layer that makes the launch this much slower has broken it.
	patience := (10*time.Since(began) + 20*time.Second).Round(time.Second)
	result.Trials = opt.Stack(ctx, t, result, func(changed Target) (evidence.Target, error) {
		trial := run(newLaunch(changed).withWorkload(opt.Workload), patience)
		if deadline, _ := ctx.Deadline(); ctx.Err() != nil || time.Until(deadline) < patience/3 && timedOut(trial) {
			return trial, errors.New("the target's time ran out; raise --timeout")
		}
		return trial, nil
	})
	return result
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, timeout(limit))
}

// timedOut reports whether the probe gave up on its workload.
func timedOut(t evidence.Target) bool {
	return slices.ContainsFunc(t.Guest, func(r wire.Record) bool {
		return r.Op == wire.Workload && len(r.Items) > 0 && r.Items[0].Untried == wire.TimedOut
	})
}

// sameEngine reports whether the engine that was seen is the chosen program. If
// none was recognised under a program that we chose, it is that program: it may
// have exec'd the workload, or be hidden from this user.
func sameEngine(seen, chosen driver.Engine) bool {
	if seen.Name == "" {
		return chosen.Class == report.Container
	}
	a, errA := os.Stat(seen.Path)
	b, errB := os.Stat(chosen.Path)
	return seen.Name == chosen.Name && (errA != nil || errB == nil && os.SameFile(a, b))
}

func identify(ctx context.Context, e driver.Engine, mayRun bool) report.Engine {
	engine := report.Engine{Name: e.Name}
	if e.Name != "" && e.Path != "" {
		engine = installed.Identify(ctx, e.Name, e.Path, mayRun)
	}
	engine.Class = e.Class
	return engine
}

type timeout time.Duration

func (t timeout) Error() string { return fmt.Sprintf("no result within %v", time.Duration(t)) }

// blame says that a failure came of running out of time.
func (t timeout) blame(f *evidence.Failure) {
	f.Cause, f.Advice = t.Error()+", and "+f.Cause, "If it is only slow, raise --timeout."
}

// Commands returns what auditing a target would run, and starts nothing.
func Commands(ctx context.Context, t Target) ([][]string, error) {
	var commands [][]string
	l := newLaunch(t)
	l.dryRun = func(argv []string) { commands = append(commands, argv) }
	if l.run(ctx); len(commands) == 0 {
		return nil, errors.New(l.evidence.Failure.Cause)
	}
	return commands, nil
}
