package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

func expectNothingClean(t *testing.T, target report.Target) {
	t.Helper()
	if target.Error == "" {
		t.Error("the target has no error")
	}
	for _, family := range []string{"matrix", "primitive", "surface", "exposure", "leak", "leakage", "layer"} {
		for _, c := range target.Checks.Family(report.Family(family)) {
			if _, high := c.Bounds(); c.Result == report.Measured && high > 0 && c.Max != nil {
				continue // an interval
			}
			if !slices.Contains([]report.Result{report.Unmeasured, report.Leak, report.Reachable, report.Open, report.Unbounded, report.DoesNotQualify}, c.Result) {
				t.Errorf("%s is %s", c.ID, c.Result)
			}
			if c.Reason == "" {
				t.Errorf("%s has no reason", c.ID)
			}
		}
	}
}

// marked returns the processes that were started with the shell's environment.
func (s *shell) marked() host.Tasks {
	return slices.DeleteFunc(host.AllTasks(), func(t host.Task) bool { return t.Dead || !slices.Contains(t.Environ(), "TMPDIR="+s.tmp) })
}

func TestLaunchersThatMisbehave(t *testing.T) {
	const sandbox = "bwrap --unshare-all --ro-bind {} /p --proc /proc /p"
	for name, tc := range map[string]struct{ script, want string }{
		"exits 0":           {"true {}", "never reported, and the launcher ended with exit status 0"},
		"fails":             {"echo no such runtime >&2; exit 7; {}", "exit status 7: no such runtime"},
		"hangs":             {"sleep 600 {}x 2>/dev/null; sleep 600", "No result within 2s"},
		"ignores SIGTERM":   {"trap '' TERM; : {}; while :; do sleep 1; done", "No result within 2s"},
		"waits on stdin":    {"read line; {}", "No result within 2s"},
		"detaches a child":  {": {}; (setsid sleep 600 &)", "never reported"},
		"prints junk":       {`: {}; printf '\033[2J\377junk\n@sandgauge X 000000 0 {"op":"end"}\n'`, "junk"},
		"floods":            {": {}; yes", "more than 16 MiB"},
		"floods its errors": {": {}; yes >&2", "more than 16 MiB"},
		"is cut short":      {sandbox + " | dd bs=1 count=9000 2>/dev/null", "cut short"},
		"drops a record":    {sandbox + " | sed -u 5d", "damaged or missing"},
		"changes a record":  {sandbox + " | sed -u s/EPERM/EPERN/", "damaged or missing"},
		"drops the end":     {sandbox + ` | sed -u '/"op":"end"/d'`, "cut short"},
		"runs a stale copy": {": {}; echo '@sandgauge AAAAAAAAAAAA 000000 00000000 {}'", "never reported"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShell(t).needNamespaces("bwrap")
			timeout := "1m"
			if strings.Contains(tc.want, "2s") {
				timeout = "2s"
			}
			target := s.report(3, "audit", "--timeout", timeout, "--show-values", "--", "sh", "-c", tc.script).Targets[0]
			if !strings.Contains(target.Error, tc.want) || strings.Contains(target.Error, "\x1b") {
				t.Errorf("error %q, want %q", target.Error, tc.want)
			}
			expectNothingClean(t, target)
			if name == "drops the end" {
				expect(t, target, "leak/meminfo-total=leak") // bad news is kept
			}
			if left := s.marked(); len(left) > 0 {
				t.Errorf("left running: %v", left)
			}
		})
	}
}

func TestLaunchersThatAreOnlyOdd(t *testing.T) {
	const sandbox = "bwrap --unshare-all --ro-bind {} /p --proc /proc /p"
	for name, tc := range map[string]struct{ script, want string }{
		"adds its own text": {"echo hello; printf no-newline; " + sandbox + "; echo bye; exit 1", "layer/no-new-privs=applied"},
		"gives no input":    {sandbox + " </dev/null", "layer/no-new-privs=applied"},
		"adds returns":      {sandbox + ` | sed -u 's/$/\r/'`, "layer/no-new-privs=applied"},
		"holds the output":  {`out=$(` + sandbox + ` </dev/null); printf '%s\n' "$out"`, "layer/no-new-privs=unmeasured"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShell(t).needNamespaces("bwrap")
			expect(t, s.audit("--", "sh", "-c", tc.script), tc.want, "engine/kernel=host", "leak/uptime=leak")
		})
	}
}

func TestOneFailureLeavesTheOthers(t *testing.T) {
	s := newShell(t).needNamespaces()
	bin := filepath.Dir(writeFile(t, s.dir+"/bin/runc", "#!/bin/sh\necho this runtime is out of order >&2; exit 1\n"))
	s.env = append(s.env, "PATH="+bin+":"+os.Getenv("PATH"))

	named := s.report(3, "audit", "--quick", "runc", "control").Targets
	expectNothingClean(t, named[0])
	expect(t, named[1], "leak/uptime=leak")
	if !strings.Contains(named[0].Error, "this runtime is out of order") {
		t.Errorf("the engine's own error is missing: %s", named[0].Error)
	}
	// Discovered, it does not change the exit code.
	s.env = append(s.env, "PATH="+bin)
	if r := s.run("audit", "--quick"); r.code != 0 || !r.says("runc: The probe never reported") {
		t.Error(r)
	}
}
