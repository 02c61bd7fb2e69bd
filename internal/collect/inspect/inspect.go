// Package inspect reads sandboxes that are already running, from the host. It
// yields evidence, and judges nothing.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/places"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/survey"
)

// Driver is what a report gives as the driver of an inspected sandbox.
const Driver = "inspect"

// Options holds what is the same for all sandboxes.
type Options struct {
	// Filters asks for the seccomp filters, which stops each thread for a moment.
	Filters bool
	// Timeout bounds the reading of one sandbox.
	Timeout time.Duration
	// Places are the user's own.
	Places catalog.Places
}

// Census finds the sandboxes on this host.
func Census(ctx context.Context, limit time.Duration) (identify.Census, error) {
	if _, err := host.Self(); err != nil {
		return identify.Census{}, fmt.Errorf("running sandboxes are read from Linux's /proc: %w", err)
	}
	return within(ctx, limit, func(context.Context) identify.Census { return identify.TakeCensus() })
}

// within abandons work that takes too long. A read of /proc or of a dead file
// server cannot be interrupted.
func within[T any](ctx context.Context, limit time.Duration, work func(context.Context) T) (result T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no result within %v", limit))
	defer cancel()
	done := make(chan T, 1)
	go func() { done <- work(ctx) }()
	select {
	case finished := <-done:
		if ctx.Err() == nil { // else it may have been cut short
			return finished, nil
		}
	case <-ctx.Done():
	}
	return result, context.Cause(ctx)
}

// reader holds what is read once for all sandboxes.
type reader struct {
	Options
	base   evidence.Target
	trails survey.Trail
	builds builds
}

// Read returns the evidence of each sandbox, in order. It leaves out one that
// has exited meanwhile.
func Read(ctx context.Context, sandboxes []Chosen, opt Options) ([]evidence.Target, error) {
	machine, err := audit.ReadMachine([]wire.Step{catalog.MountsStep, catalog.DisksStep, catalog.TypingStep}, opt.Places)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: opt, trails: survey.Trails(places.Paths(machine.Landmarks)), base: evidence.Target{Driver: Driver, Revision: catalog.Revision, Settings: report.SettingsOperator}}
	machine.Fill(&r.base)
	results := make([]evidence.Target, len(sandboxes))
	var group errgroup.Group
	group.SetLimit(host.AtOnce())
	for i, s := range sandboxes {
		group.Go(func() error {
			t, err := within(ctx, opt.Timeout, func(ctx context.Context) evidence.Target { return r.sandbox(ctx, s) })
			if err != nil {
				t = r.blank(s)
				t.Unseen, t.Failure = err.Error(), &evidence.Failure{Cause: err.Error(), Advice: "If it is only slow, raise --timeout."}
			}
			results[i] = t
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return slices.DeleteFunc(results, func(t evidence.Target) bool { return t.Failure == nil && len(t.Processes) == 0 }), ctx.Err()
}

func (r *reader) blank(s Chosen) evidence.Target {
	t := r.base
	t.Name, t.Engine, t.Running = s.Name, report.Engine{Name: s.Engine.Name, Class: s.Engine.Class}, &evidence.Running{Container: s.ID}
	if s.ID != "" && len(s.Members) > 0 {
		t.Launcher = s.Members[len(s.Members)-1].Manager()
	}
	return t
}

func (r *reader) sandbox(ctx context.Context, s Chosen) evidence.Target {
	t := r.blank(s)
	views := map[string]int{}
	for _, m := range s.Members {
		p, err := r.process(ctx, m)
		if err == nil && (m.Role == evidence.Workload || slices.Contains(s.Gofers, m.Task)) {
			r.look(ctx, t.Running, views, m.Task, p)
		}
		// What is read of a process that is exiting has gaps.
		if errors.Is(err, host.ErrGone) || !m.Alive() || m.Place().Kernel {
			continue
		}
		if err != nil {
			t.Failure = &evidence.Failure{Cause: err.Error()}
			continue
		}
		if m.Role == evidence.Workload {
			// A terminal that was made for the sandbox has one of its workloads at its head.
			own := slices.ContainsFunc(s.Members, func(o driver.Member) bool { return o.PID == m.Session && o.Role == evidence.Workload })
			p.Variables, p.InCallersSession = wire.VariableNames(m.Environ()), m.HasTerminal() && !own
		}
		t.Processes = append(t.Processes, p)
	}
	if !slices.ContainsFunc(t.Processes, func(p evidence.Process) bool { return p.Role != evidence.Helper }) {
		t.Processes = nil
		return t
	}
	if s.StrayGofer {
		for i := range t.Running.Views {
			v := &t.Running.Views[i].Survey
			v.Partial = cmp.Or(v.Partial, "a gofer on this host could not be matched to its sentry")
		}
	}
	r.builds.identify(ctx, s.Running, &t)
	audit.LookAround(s.Sandbox).Fill(ctx, &t)
	return t
}

func (r *reader) process(ctx context.Context, m driver.Member) (evidence.Process, error) {
	role := m.Role
	if role == evidence.Helper {
		m.Role = evidence.Mediator // an audit reads less of a helper
	}
	read, err := audit.Inspect(ctx, driver.Sandbox{Members: []driver.Member{m}}, r.Filters)
	if err != nil {
		return evidence.Process{}, err
	}
	p := read[0]
	p.Role, p.MountInfo = role, nil // its view holds the table
	if !r.Filters {
		p.StacksUnread = "reading a filter stops its threads for a moment, so it takes --filters"
	}
	return p, nil
}

// look gives a process its view of the file system. Processes with the same
// mounts, root and credentials share one, which views finds by those.
func (r *reader) look(ctx context.Context, into *evidence.Running, views map[string]int, task host.Task, p evidence.Process) {
	as := access.Of(p, p.Namespaces["user"] == r.base.Self.Namespaces["user"])
	key := fmt.Sprint(p.PID)
	if p.Root != nil {
		key = fmt.Sprint(p.Namespaces["mnt"], p.Root.Dev, p.Root.Ino, p.Root.ReadOnly, as, p.Namespaces["user"])
	}
	i, seen := views[key]
	if !seen {
		sought := survey.Sought{Trails: r.trails, Linked: places.Linked(r.base.Landmarks), Scans: catalog.ImageScans(), Homes: homes(task)}
		i, into.Views = len(into.Views), append(into.Views, view(ctx, p.PID, as, sought))
		// The view of a process that has exited meanwhile is not one to share.
		if _, err := os.Readlink(task.Cwd()); err == nil && task.Alive() {
			views[key] = i
		}
	}
	into.Views[i].PIDs = append(into.Views[i].PIDs, p.PID)
}

// homes returns a process's working folder and its home.
func homes(task host.Task) []string {
	here, _ := os.Readlink(task.Cwd())
	for _, variable := range task.Environ() {
		if home, ok := strings.CutPrefix(variable, "HOME="); ok {
			return []string{here, home}
		}
	}
	return []string{here}
}
