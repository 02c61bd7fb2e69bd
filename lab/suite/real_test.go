//go:build lab

package suite

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sandgauge/sandgauge/internal/host"
)

// This file holds what the tests of the makers' own programs share. Those tests
// start guests and servers, so none is parallel.

// measure audits a target, logs its figures, and keeps its evidence in /srv/evidence.
func measure(t *testing.T, name string, args ...string) audited {
	t.Helper()
	root.sh(t, "mkdir -p /srv/evidence")
	a := root.audit(t, slices.Concat([]string{"--evidence", "/srv/evidence/" + name + ".json"}, args)...)
	a.logFigures(t, name)
	return a
}

// versionOf returns the version that a program gives itself, as a report spells it.
func versionOf(t *testing.T, program string) string {
	t.Helper()
	v := regexp.MustCompile(`\d+\.\d+(\.\d+)?`).FindString(root.sh(t, program+" --version"))
	if !strings.HasPrefix(v, "202") && strings.Count(v, ".") == 1 {
		v += ".0"
	}
	return v
}

// running returns the processes whose command line holds the text.
func running(text string) host.Tasks {
	return slices.DeleteFunc(host.AllTasks(), func(task host.Task) bool {
		return task.Dead || !strings.Contains(strings.Join(task.Args(), " "), text)
	})
}

// inspectOnly inspects the oldest process that has the text in its command line,
// which --all must find too. It holds the report's threads to the kernel's own list.
func inspectOnly(t *testing.T, text string) audited {
	t.Helper()
	found := running(text)
	if len(found) == 0 {
		t.Fatalf("no process has %q", text)
	}
	pid := fmt.Sprint(found[0].PID)
	a := root.inspect(t, "--filters", pid)[0]
	unfiltered := root.sh(t, "grep -lx 'Seccomp:.0' /proc/"+pid+"/task/*/status | wc -l")
	if got := a.number(t, "surface/threads") - a.number(t, "surface/threads-filtered"); fmt.Sprint(got) != unfiltered {
		t.Errorf("%d threads are said to have no filter, and %s have none", got, unfiltered)
	}
	if !slices.ContainsFunc(root.inspect(t, "--all"), func(b audited) bool { return b.Name == a.Name }) {
		t.Errorf("--all does not find %s", a.Name)
	}
	return a
}

// expectNothingLeft stops an audit with Ctrl-C, and another with SIGKILL, once a
// process with the given argument exists.
func expectNothingLeft(t *testing.T, engineState, argument string, args ...string) {
	t.Helper()
	args = auditArgs(slices.Concat([]string{"--quick"}, args)...)
	check := unchanged(t, engineState)
	signalWhen(t, syscall.SIGINT, argument, args...)
	check("Ctrl-C")
	signalWhen(t, syscall.SIGKILL, argument, args...)
	root.sandgauge(t, "audit", "--quick", "--", "true")
	check("SIGKILL and another run")
}

// background runs a script until the test ends, and shows its last output if the
// test fails.
func background(t *testing.T, script string) {
	t.Helper()
	log, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := root.command("sh", "-ec", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = t.TempDir(), log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		_ = cmd.Wait()
		if t.Failed() {
			t.Log(root.sh(t, "tail -n 20 "+log.Name()+" | cut -c-300"))
		}
	})
}

func waitFor(t *testing.T, what string, happened func() bool) {
	t.Helper()
	if err := await(what, happened); err != nil {
		t.Fatal(err)
	}
}
