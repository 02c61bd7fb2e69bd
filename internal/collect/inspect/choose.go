package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/host"
)

// Chosen is a sandbox to read, and its name in the report.
type Chosen struct {
	*identify.Running
	Name string
}

// ErrNotRunning reports a well-formed name that nothing on this host answers to.
var ErrNotRunning = errors.New("not running on this host")

const (
	maxName = 255
	shortID = 12
	fullID  = 64
	// askLimit bounds the wait for docker or podman.
	askLimit = 30 * time.Second
)

// CheckName rejects a word that can be neither a process id nor a container.
func CheckName(word string) error {
	if len(word) > maxName {
		return fmt.Errorf("%.20q...: a container's name has at most %d characters", word, maxName)
	}
	if strings.Trim(word, "0") == "" && len(word) < 2 || !regexp.MustCompile(`^[a-zA-Z0-9_][a-zA-Z0-9_.+-]*$`).MatchString(word) {
		return fmt.Errorf("%q is neither a process id nor a container's id or name", word)
	}
	return nil
}

// All chooses every sandbox.
func All(census identify.Census) []Chosen {
	var all []Chosen
	for _, s := range census.Sandboxes {
		all = append(all, Chosen{Running: s})
	}
	return Distinct(all)
}

// Distinct drops the sandboxes that were chosen twice, and gives each of the
// rest a name of its own.
func Distinct(chosen []Chosen) []Chosen {
	var out []Chosen
	seen, taken := map[int]bool{}, map[string]bool{}
	for _, c := range chosen {
		pid := c.Subject().PID
		if seen[pid] {
			continue
		}
		if c.Name == "" && len(c.ID) == fullID {
			c.Name = c.ID[:shortID]
		} else if c.Name == "" && len(c.ID) < fullID && CheckName(c.ID) == nil {
			c.Name = c.ID
		}
		for c.Name == "" || taken[c.Name] {
			c.Name = fmt.Sprintf("%s-%d", cmp.Or(c.Name, c.Engine.Name, "pid"), pid)
		}
		seen[pid], taken[c.Name], out = true, true, append(out, c)
	}
	return out
}

// Choose returns the sandboxes that a word names. It tries a process id, a whole
// container id, a name and the start of an id, in that order.
func Choose(ctx context.Context, census identify.Census, word string) ([]Chosen, error) {
	where := func(test func(*identify.Running) bool) (found []Chosen) {
		for _, s := range census.Sandboxes {
			if test(s) {
				found = append(found, Chosen{Running: s})
			}
		}
		return found
	}
	pid, notNumber := strconv.Atoi(word)
	if task, err := host.ReadTask(pid); notNumber == nil && word[0] != '0' && err == nil {
		if task, err = host.ReadTask(task.Place().Leader); err != nil || task.Dead {
			return nil, fmt.Errorf("%s: %w: the process has exited", word, ErrNotRunning)
		}
		if task.Place().Kernel {
			return nil, fmt.Errorf("%s is a thread of the kernel, not a sandbox's process", word)
		}
		found := where(func(s *identify.Running) bool {
			return slices.ContainsFunc(s.Members, func(m driver.Member) bool { return m.PID == task.PID && m.Start == task.Start })
		})
		if len(found) == 0 { // it is judged as it is
			lone := driver.Sandbox{Members: []driver.Member{{Task: task, Role: evidence.Workload}}}
			found = []Chosen{{Running: &identify.Running{Sandbox: lone}}}
		}
		return found, nil
	}
	if found := where(func(s *identify.Running) bool { return s.ID == word }); len(found) > 0 {
		return found, nil
	}

	ids, silent := ask(ctx, word)
	if found := where(func(s *identify.Running) bool { return slices.Contains(ids, s.ID) }); len(found) > 0 {
		for i := range found {
			if !strings.HasPrefix(found[i].ID, word) {
				found[i].Name = word
			}
		}
		return found, nil
	} else if len(ids) > 0 {
		return nil, fmt.Errorf("%s: %w: the container is stopped, or its daemon is on another machine", word, ErrNotRunning)
	}
	// A short number is far more likely a process that has exited.
	const maxPID = 1 << 22
	found := where(func(s *identify.Running) bool { return strings.HasPrefix(s.ID, word) })
	switch {
	case notNumber == nil && word[0] != '0' && pid <= maxPID:
		return nil, fmt.Errorf("%s: %w: there is no such process", word, ErrNotRunning)
	case len(found) > 1:
		return nil, fmt.Errorf("%s is the start of %d containers' ids; give more of it", word, len(found))
	case len(found) == 1:
		return found, nil
	}
	return nil, fmt.Errorf("%s: %w: no process or container has that id%s", word, ErrNotRunning, silent)
}

// ask returns the ids that the user's docker and podman have for a name, and a
// clause about those that gave none.
func ask(ctx context.Context, name string) (ids []string, silent string) {
	for _, tool := range []string{"docker", "podman"} {
		path, err := exec.LookPath(tool)
		if err != nil {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		cmd := exec.CommandContext(ctx, path, "container", "inspect", "--format", "{{.Id}}", name)
		cmd.WaitDelay = time.Second
		out, err := cmd.Output()
		cancel()
		if id := strings.TrimSpace(string(out)); err == nil && len(id) == fullID {
			ids = append(ids, id)
			continue
		}
		why := "nothing"
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			why, _, _ = strings.Cut(cmp.Or(strings.TrimSpace(string(exit.Stderr)), exit.Error()), "\n")
		}
		silent += fmt.Sprintf("; %s says: %.200s", tool, why)
	}
	return ids, cmp.Or(silent, ", and a name needs docker or podman in PATH")
}
