package audit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/filters"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Inspect reads a sandbox's processes from the host, the subject first. Reading
// the subject's filters stops each of its threads for a moment.
func Inspect(ctx context.Context, s driver.Sandbox, readFilters bool) ([]evidence.Process, error) {
	return inspect(ctx, s, holdings(s), readFilters)
}

// holdings reads the part that the sandbox's own work would change.
func holdings(s driver.Sandbox) (begun []evidence.Process) {
	for _, m := range s.Members {
		begun = append(begun, host.Holdings(m.Task, m.Role))
	}
	return begun
}

func inspect(ctx context.Context, s driver.Sandbox, begun []evidence.Process, readFilters bool) ([]evidence.Process, error) {
	if len(s.Members) == 0 {
		return nil, errors.New(s.Unseen)
	}
	var processes []evidence.Process
	for i, m := range s.Members {
		// The filters are read by a process of its own, so the two overlap.
		var stacks []seccomp.Stack
		var unread string
		var reading sync.WaitGroup
		if readFilters && m.Role != evidence.Helper {
			reading.Go(func() { stacks, unread = filtersOf(ctx, m.Task) })
		}
		p, err := host.Inspect(m.Task, begun[i])
		if reading.Wait(); m.Role != evidence.Helper {
			if err != nil {
				return nil, fmt.Errorf("the sandbox's process could not be read: %w", err)
			}
			if p.EngineFilter = m.EngineFilter; slices.ContainsFunc(p.Threads, func(t evidence.Thread) bool { return t.Seccomp != 0 }) {
				p.Stacks, p.StacksUnread = stacks, unread
			}
		}
		args := m.Args()
		if p.Name == "exe" && len(args) > 0 {
			p.Name = filepath.Base(args[0]) // gVisor starts its processes as /proc/self/exe
		}
		if err == nil { // a helper may be done already
			addShares(&p, m, args)
			processes = append(processes, p)
		}
	}
	return processes, nil
}

// filtersOf returns the different stacks of a process's threads, or why it cannot.
func filtersOf(ctx context.Context, task host.Task) (stacks []seccomp.Stack, unread string) {
	threads, err := filters.Read(ctx, task.PID)
	if err == nil && !task.Alive() {
		err = host.ErrGone
	}
	if errors.Is(err, filters.ErrPrivilege) {
		return nil, filters.ErrPrivilege.Error() + "; run as root"
	}
	if err != nil {
		return nil, err.Error()
	}
	for _, t := range threads {
		if !slices.ContainsFunc(stacks, t.Stack.Equal) {
			stacks = append(stacks, t.Stack)
		}
	}
	return stacks, ""
}
