package container

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/driver/process"
	"github.com/sandgauge/sandgauge/internal/host"
)

// state is what the daemon says of a running container.
type state struct {
	id, runtime string
	pid         int
}

// find returns the sandbox while its probe holds.
func (l *launch) find(ctx context.Context) driver.Sandbox {
	unproven := func(why string) driver.Sandbox {
		return driver.Sandbox{HostUnproven: true, Unseen: why + "; run sandgauge on the daemon's host itself, as root"}
	}
	text, _ := process.Step(ctx, l.command("container", "inspect", "--format", "{{.Id}} {{.State.Pid}} {{.HostConfig.Runtime}}", l.name), nil)
	st, ok := parseState(text)
	if !ok {
		return unproven("the daemon did not say which process runs the container")
	}
	family := st.family(host.AllTasks())
	if len(family) == 0 {
		return unproven("the container's processes are not among those that sandgauge sees, so its daemon is remote, or sandgauge is itself in a container")
	}
	if first := (host.Task{PID: 1}); !first.SharesOurRoot() { // as in a container that was given the host's pids
		return unproven("sandgauge is itself in a container, whose files and network are not the host's")
	}

	// Its arguments serve where a filter kept the probe nameless.
	i := slices.IndexFunc(family, func(t host.Task) bool {
		return t.Name == l.job.Probe.ProcessName || slices.Equal(t.Args(), []string{probePath})
	})
	if i < 0 {
		return identify.Mediated(family)
	}
	s := identify.Around(family[i], family)
	if s.Engine.Name == "" {
		s.Engine = l.runtime(st, family[0])
	}
	return s
}

func parseState(text string) (state, bool) {
	m := regexp.MustCompile(`^([0-9a-f]{64}) ([1-9]\d{0,8})(?: (\S+))?$`).FindStringSubmatch(text)
	if m == nil {
		return state{}, false
	}
	pid, err := strconv.Atoi(m[2])
	return state{id: m[1], pid: pid, runtime: m[3]}, err == nil
}

// family returns the container's processes, from its shim or conmon down. The
// daemon's pid may count in another namespace or on another machine, so it is
// believed only if that process, or one above it, carries the container's id.
func (st state) family(all host.Tasks) host.Tasks {
	i := slices.IndexFunc(all, func(t host.Task) bool { return t.PID == st.pid })
	if i < 0 {
		return nil
	}
	top := 0
	if cgroup, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", st.pid)); err == nil && strings.Contains(string(cgroup), st.id) {
		top = st.pid
	}
	for _, t := range slices.Concat(all[i:i+1], all.Ancestors(all[i])) {
		if slices.Contains(t.Args(), st.id) {
			top = t.PID
		}
	}
	return all.Family(func(t host.Task) bool { return t.PID == top })
}

// runtime returns the OCI runtime, which has exited by now. Podman's conmon was
// told its path, and Docker knows it by the container's runtime name.
func (l *launch) runtime(st state, monitor host.Task) driver.Engine {
	program := l.runtimes[st.runtime]
	if args := monitor.Args(); monitor.Name == "conmon" {
		if i := slices.Index(args, "-r"); i >= 0 && i+1 < len(args) {
			program = args[i+1]
		}
	}
	if program == "" {
		return driver.Engine{}
	}
	// A runc may be a link to crun.
	path, _ := filepath.EvalSymlinks(host.FindProgram(program))
	if e := identify.OfProgram(path); e.Name != "" {
		return e
	}
	return driver.Engine{}
}
