package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/report"
)

func expectNothingClean(t *testing.T, target report.Target) {
	t.Helper()
	if target.Error == "" {
		t.Error("the target has no error")
	}
	for _, family := range []string{"matrix", "primitive", "surface", "exposure", "leak", "leakage", "layer"} {
		for _, c := range target.Checks.Family(family) {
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

func TestSecretsStayOutOfTheReport(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	for _, line := range [][]string{bwrap("--setenv", "TOKEN", "hunter2-secret"), bwrap("--token=hunter2-secret")} {
		r := s.run(append([]string{"audit", "--quick", "--format", "json"}, line...)...)
		if strings.Contains(r.stdout, "hunter2") || !strings.Contains(r.stdout, "--unshare-all") {
			t.Errorf("%q:\n%s", line, r.stdout)
		}
	}
}

func cgroupsOf(id string) []string {
	direct, _ := filepath.Glob("/sys/fs/cgroup/" + id)
	perController, _ := filepath.Glob("/sys/fs/cgroup/*/" + id)
	return append(direct, perController...)
}

// slowRunc starts an audit of a runc container that never ends, and returns when
// that runs, with the launch's id.
func slowRunc(t *testing.T, s *shell) (*os.Process, func() result, string) {
	t.Helper()
	// Without the probe's output, sandgauge never releases it.
	writeFile(t, s.dir+"/runc", "#!/bin/sh\nexec "+host.FindProgram("runc")+` "$@" >`+s.dir+"/output\n")
	writeFile(t, s.dir+"/sandgauge.yaml", "targets: {slow: {driver: runc, path: ./runc}, stuck: {launch: sh -c 'sleep 600 & sleep 600' }}")
	var stdout, stderr bytes.Buffer
	cmd := s.command("audit", "slow", "stuck")
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	wait := func() result {
		_ = cmd.Wait()
		return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		bundles, _ := filepath.Glob(s.tmp + "/*/config.json")
		if output, _ := os.ReadFile(s.dir + "/output"); bytes.Contains(output, []byte(`"hold"`)) && len(bundles) == 1 {
			return cmd.Process, wait, filepath.Base(filepath.Dir(bundles[0]))
		}
	}
	_ = cmd.Process.Kill()
	t.Fatalf("the container never ran: %v", wait())
	return nil, nil, ""
}

func TestSignalsLeaveNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newShell(t).needNamespaces("runc")
			process, wait, id := slowRunc(t, s)
			probes := slices.DeleteFunc(host.AllTasks().Family(func(t host.Task) bool { return t.PID == process.Pid }),
				func(t host.Task) bool { return !strings.HasPrefix(t.Name, "sg-") })
			if len(probes) != 1 || os.Geteuid() == 0 && len(cgroupsOf(id)) == 0 {
				t.Errorf("nothing to clean up: probes %v, cgroups %v", probes, cgroupsOf(id))
			}
			if err := process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			r := wait()
			if signal == syscall.SIGKILL {
				s.audit("control") // the next run sweeps up
			} else if r.code != 3 || r.stdout != "" || !r.says("interrupted") {
				t.Error(r)
			}
			if left := append(s.marked(), slices.DeleteFunc(probes, func(t host.Task) bool { return !t.Alive() })...); len(left) > 0 || len(cgroupsOf(id)) > 0 {
				t.Errorf("left: processes %v, cgroups %v", left, cgroupsOf(id))
			}
		})
	}
}

func TestAwkwardFolders(t *testing.T) {
	t.Run("umask 077", func(t *testing.T) {
		s := newShell(t).needNamespaces("runc")
		s.prefix = []string{"sh", "-c", `umask 077; exec "$@"`, "sh"}
		s.report(0, "audit", "--quick", "control", "runc")
	})
	t.Run("noexec", func(t *testing.T) {
		s := newShell(t).inNamespace(`mount -t tmpfs -o noexec none "$TMPDIR"`)
		expect(t, s.audit("control"), "leak/uptime=leak")
	})
}

// The quota is real, and belongs to the test's own user namespace. The Ubuntu
// setting is a stand-in: only Ubuntu's kernel has it.
func TestUserNamespacesForbidden(t *testing.T) {
	const forbid = "echo 0 > /proc/sys/user/max_user_namespaces\n"
	confined := func(script string) *shell {
		s := newShell(t).needNamespaces("mount", "setpriv")
		s.prefix = []string{"unshare", "--user", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec",
			script + `exec setpriv --ambient-caps=-all --inh-caps=-all "$@"`, "sh"}
		return s.asPlainUser().needNamespaces()
	}
	if r := confined(forbid).run("audit", "control"); r.code != 3 || !r.says("User namespaces are forbidden here (user.max_user_namespaces=0)") {
		t.Error(r)
	}

	ubuntu := confined(forbid + "mount -t tmpfs none /proc/sys; mkdir /proc/sys/kernel; echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns\n")
	audit, doctor := ubuntu.run("audit", "control"), ubuntu.run("doctor", "--timeout", "2s")
	if audit.code != 3 || !audit.says("for sandgauge alone with an AppArmor profile") {
		t.Error(audit)
	}
	if !doctor.says(`profile sandgauge "/usr/local/bin/sandgauge" flags=(unconfined) { userns, }`) || doctor.says("sysctl") || doctor.says("userns=0") {
		t.Error(doctor)
	}
}
