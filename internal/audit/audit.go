// Package audit launches sandboxes and reads the host around them. It yields
// evidence, and judges nothing.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/report"
	"github.com/sandgauge/sandgauge/internal/upstream/installed"
)

// DefaultTimeout bounds a target that is given no other limit.
const DefaultTimeout = time.Minute

// Target is a sandbox to audit.
type Target struct {
	Name string
	// Kind names the driver.
	Kind   string
	Driver driver.Driver
	// Unavailable, if set, says why there is nothing to launch.
	Unavailable error
	// Named is set if the user asked for it, so that its failure is theirs.
	Named   bool
	Timeout time.Duration

	Settings report.Settings
	// Public and Private divide the words of its launch line into those that a
	// report may show and the rest.
	Public, Private []string
	Notes           []string

	// Engine is the program that the user chose, and so one that we may run.
	// The engine that is observed wins over it.
	Engine driver.Engine
	// SuppliedKernel is set if the driver boots a guest from an image of ours.
	SuppliedKernel bool
}

// Options holds what is the same for all targets.
type Options struct {
	// Quick asks for one launch, with no tracing and no stacking.
	Quick bool
	// Finished, if set, is called as each target ends, from any goroutine.
	Finished func(name string)
}

// Run audits the targets, several at a time, and returns their evidence in the
// same order. A target that fails says so in its evidence.
func Run(ctx context.Context, targets []Target, opt Options) []evidence.Target {
	results := make([]evidence.Target, len(targets))
	var group errgroup.Group
	// More at once would eat into each other's deadlines.
	group.SetLimit(min(max(runtime.NumCPU(), 2), 8))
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

func one(ctx context.Context, t Target, _ Options) evidence.Target {
	limit := cmp.Or(t.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timeout(limit))
	defer cancel()

	// Looking up the build takes as long as a launch, so the two overlap.
	expected := make(chan report.Engine, 1)
	go func() { expected <- identify(ctx, t.Engine, true) }()

	l := newLaunch(t)
	l.run(ctx)

	l.evidence.Engine = <-expected
	if seen := l.sandbox.Engine; len(l.sandbox.Members) > 0 && !sameEngine(seen, t.Engine) {
		l.evidence.Engine = identify(ctx, seen, host.OnlyRootCanChange(seen.Path))
	}
	return l.evidence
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
