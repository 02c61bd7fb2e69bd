//go:build lab

package suite

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/host"
)

// An engine's listings, and what any launch may leave on the host. Podman's
// storage mounts itself while it is in use, and its cgroup parent is made once.
const (
	dockerState = "docker ps -aq; docker images -aq; docker volume ls -q"
	podmanState = "podman ps -aq --external; podman images -aq; podman volume ls -q"
	msbState    = "msb list --format json; ls /root/.microsandbox/sandboxes"
	hostState   = "cut -d' ' -f5 /proc/self/mountinfo | grep -v -e storage/overlay$ -e netns/default$; " +
		"find /sys/fs/cgroup -mindepth 2 -type d ! -name conmon; find /tmp -maxdepth 1 -name 'sandgauge-*'"
)

// unchanged returns a check that the host and an engine are as they are now. A
// test that uses it must not be parallel.
func unchanged(t *testing.T, engineState string) func(after string) {
	t.Helper()
	state := func() []string {
		lines := strings.Split(root.sh(t, "exec 2>&1; set +e; "+engineState+"; "+hostState), "\n")
		for _, task := range host.AllTasks() {
			if !task.Dead && strings.Contains(strings.Join(task.Args(), " "), "sandgauge") {
				lines = append(lines, strings.Join(task.Args(), " "))
			}
		}
		slices.Sort(lines)
		return lines
	}
	before := state()
	return func(after string) {
		t.Helper()
		if diff := cmp.Diff(before, state()); diff != "" {
			t.Errorf("after %s (-before +after):\n%s", after, diff)
		}
	}
}

// signalWhen starts sandgauge, and signals it once a process with the given
// argument exists. The signal goes to its process group, as a terminal's does.
func signalWhen(t *testing.T, sig syscall.Signal, argument string, args ...string) {
	t.Helper()
	cmd := root.command(append([]string{"sandgauge"}, args...)...)
	cmd.SysProcAttr, cmd.Stderr = &syscall.SysProcAttr{Setpgid: true}, os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	audit, _ := host.ReadTask(cmd.Process.Pid)
	err := await("a process with "+argument, func() bool {
		return !audit.Alive() || slices.ContainsFunc(host.AllTasks(), func(task host.Task) bool {
			args := task.Args()
			return task.Start >= audit.Start && task.PID != audit.PID && (len(args) == 1 && args[0] == argument || argument[0] != '/' && slices.Contains(args, argument))
		})
	})
	_ = syscall.Kill(-cmd.Process.Pid, sig) // if it is gone, its status tells
	if cmd.Wait() == nil || err != nil {
		t.Fatalf("the audit was not stopped at %s: %v", argument, err)
	}
}

func TestNothingIsLeft(t *testing.T) {
	const probe = "/.sandgauge/probe"
	for _, e := range []struct {
		name, state string
		need        func(*testing.T)
		// succeeds makes a volume, and fails gets as far as making the sandbox.
		succeeds, fails string
		// early and late are arguments of a process that makes the sandbox, and of
		// one that runs in it or for it.
		early, late string
	}{
		{"docker", dockerState, needDocker, "-- docker run -v new:/data " + image, "-- docker run --user nobody-here " + image, "run", probe},
		{"podman", podmanState, needPodman, "-- podman run -v new:/data " + image, "--runtime /bin/false podman", "run", probe},
		{"microsandbox", msbState, func(t *testing.T) { root.sh(t, "msb list; mkdir -p /root/.microsandbox/sandboxes /srv/empty") },
			"microsandbox", "--timeout 40s --image /srv/empty microsandbox", "--sandbox-id", "exec"},
	} {
		t.Run(e.name, func(t *testing.T) {
			e.need(t)
			check := unchanged(t, e.state)
			for args, code := range map[string]int{e.succeeds: 0, e.fails: 3} {
				if o := root.sandgauge(t, slices.Concat(auditArgs("--quick"), strings.Fields(args))...); o.code != code {
					t.Errorf("audit %s: exit %d, want %d: %s", args, o.code, code, o.stderr)
				}
				check("audit " + args)
			}
			for _, moment := range []string{e.early, e.late} {
				signalWhen(t, syscall.SIGINT, moment, auditArgs("--quick", e.name)...)
				check("Ctrl-C at " + moment)
			}
			signalWhen(t, syscall.SIGKILL, e.late, auditArgs("--quick", e.name)...)
			root.sandgauge(t, "audit", "--quick", "--", "true")
			check("SIGKILL and another run")
		})
	}
}
