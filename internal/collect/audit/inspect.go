package audit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/filters"
)

// Inspect reads a sandbox's processes from the host, the subject first. Reading
// the subject's filters stops each of its threads for a moment.
func Inspect(ctx context.Context, s driver.Sandbox, readFilters bool) ([]evidence.Process, error) {
	if len(s.Members) == 0 {
		return nil, errors.New(s.Unseen)
	}
	var processes []evidence.Process
	for _, m := range s.Members {
		p, err := host.Inspect(m.Task, m.Role)
		if m.Role != evidence.Helper {
			if err != nil {
				return nil, fmt.Errorf("the sandbox's process could not be read: %w", err)
			}
			if p.EngineFilter = m.EngineFilter; readFilters {
				addFilters(ctx, &p, m.Task)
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

func addFilters(ctx context.Context, p *evidence.Process, task host.Task) {
	if !slices.ContainsFunc(p.Threads, func(t evidence.Thread) bool { return t.Seccomp != 0 }) {
		return
	}
	threads, err := filters.Read(ctx, p.PID)
	if err == nil && !task.Alive() {
		err = host.ErrGone
	}
	if errors.Is(err, filters.ErrPrivilege) {
		p.StacksUnread = filters.ErrPrivilege.Error() + "; run as root"
		return
	}
	if err != nil {
		p.StacksUnread = err.Error()
		return
	}
	for _, t := range threads {
		if !slices.ContainsFunc(p.Stacks, t.Stack.Equal) {
			p.Stacks = append(p.Stacks, t.Stack)
		}
	}
}
