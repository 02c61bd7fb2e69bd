package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// These run sandgauge on machines that are awkward in one way each. It must give
// the result that it gives anywhere, or one sentence.

// localEngines start in a fraction of a second.
var localEngines = []string{"control", "bwrap", "runc", "runsc"}

func (s *shell) needLocalEngines() *shell { return s.needNamespaces(localEngines[1:]...) }

// underShell has a script run before the program.
func (s *shell) underShell(script string) *shell {
	s.prefix = append(s.prefix, "sh", "-c", script+`; exec "$@"`, "sh")
	return s
}

// differences lists the checks whose results differ. With gaps, one that became
// unmeasured does not count.
func differences(want, got report.Target, gaps bool) (found []string) {
	for _, w := range want.Checks {
		g := got.Checks.Get(w.ID)
		if gaps && (g.Result == report.Unmeasured || g.Result == report.Unknown || g.Max != nil) {
			continue
		}
		if g.Result != w.Result || g.Grave != w.Grave || !catalog.Informational(w.ID) && fmt.Sprint(g.Value) != fmt.Sprint(w.Value) {
			found = append(found, fmt.Sprintf("%s: %s is %s %v (%s), and was %s %v", want.Name, w.ID, g.Result, g.Value, g.Reason, w.Result, w.Value))
		}
	}
	return found
}

func expectSame(t *testing.T, want, got *report.Report, gaps bool) {
	t.Helper()
	for i, target := range want.Targets {
		for _, difference := range differences(target, got.Targets[i], gaps) {
			t.Error(difference)
		}
	}
}

func expectOneSentence(t *testing.T, r result, code int, want string) {
	t.Helper()
	if r.code != code || strings.Count(r.stderr, "\n")-strings.Count(r.stderr, "warning: The advisories") != 1 || !strings.Contains(r.stderr, want) {
		t.Errorf("want exit %d and one line with %q, got exit %d: %s", code, want, r.code, r.stderr)
	}
}

func TestEightAuditsAtOnce(t *testing.T) {
	s := newShell(t).needLocalEngines()
	args := slices.Concat([]string{"audit", "--format", "json", "--timeout", "5m"}, localEngines)
	alone := s.report(0, args[0], args[3:]...)
	var runs [8]result
	var group sync.WaitGroup
	for i := range runs {
		group.Go(func() { runs[i] = s.run(args...) })
	}
	group.Wait()
	for _, r := range runs {
		expectSame(t, alone, r.report(t, 0), false)
	}
}

func TestAwkwardMachinesGiveTheSameResult(t *testing.T) {
	const others = "mount -t tmpfs none /var/tmp; mount -t tmpfs none /dev/shm\n"
	args := append([]string{"--quick"}, localEngines...)
	audit := func(t *testing.T, script string) *report.Report {
		needRoot(t)
		return newShell(t).needLocalEngines().inNamespace(others+script).report(0, "audit", args...)
	}
	usual := audit(t, "")
	for name, script := range map[string]string{
		"umask 077":                 "umask 077",
		"a noexec temporary folder": `mount -t tmpfs -o noexec none "$TMPDIR"`,
		"a full temporary folder":   `mount -t tmpfs -o size=4k none "$TMPDIR"`,
		"no temporary folder":       "export TMPDIR=/nonexistent",
		"a read-only home":          `mount -t tmpfs -o ro none "$HOME"`,
		"a missing home":            "export HOME=/nonexistent",
		"HOME unset":                "unset HOME",
		"closed input":              "exec <&-",
		"a removed working folder":  "mkdir gone; cd gone; rmdir ../gone",
	} {
		t.Run(name, func(t *testing.T) { expectSame(t, usual, audit(t, script), false) })
	}
}

func TestFullDisk(t *testing.T) {
	const full = "for dir in $FULL; do mount -t tmpfs -o size=4k none $dir; echo old >$dir/old; done\n"
	t.Run("no room for the probe", func(t *testing.T) {
		s := newShell(t).inNamespace(`FULL="$TMPDIR /var/tmp /dev/shm"; ` + full)
		r := s.run("audit", "--format", "json", "control")
		expectOneSentence(t, r, 3, "no space left on device")
		expectNothingClean(t, r.report(t, 3).Targets[0])
	})
	t.Run("no room for the report", func(t *testing.T) {
		s := newShell(t).inNamespace(`mkdir out; FULL=out; ` + full + `trap 'ls -A out; cat out/old' EXIT`)
		r := s.run("audit", "--quick", "control", "--output", "out/old", "--evidence", "raw.json")
		if expectOneSentence(t, r, 2, "out/old: no space left on device"); r.stdout != "old\nold\n" {
			t.Errorf("the old report must be whole, and alone: %q", r.stdout)
		}
		s.prefix = nil
		expect(t, s.report(0, "report", "raw.json").Targets[0], "leak/uptime=leak") // nothing is lost
	})
}

func TestDatabaseWithoutAHome(t *testing.T) {
	for script, want := range map[string]string{`mount -t tmpfs -o ro none "$HOME"`: "read-only file system", "unset HOME": "no home folder"} {
		s := newShell(t).inNamespace(script)
		writeFile(t, s.dir+"/new.yaml", "{id: CVE-2026-99999, engine: runc, class: Escape, disclosed: 2026-01-01, fixed: [1.3.7]}")
		r := s.run("db", "import", "new.yaml")
		if expectOneSentence(t, r, 2, want); !r.says("SANDGAUGE_DB") {
			t.Error(r)
		}
	}
}

func TestTooFewDescriptors(t *testing.T) {
	expectOneSentence(t, newShell(t).needNamespaces().underShell("ulimit -n 24").run("audit", "control"), 3, "raise ulimit -n")

	engines := []string{"control", "bwrap", "runc"} // runsc itself needs hundreds
	expectSame(t, newShell(t).needLocalEngines().report(0, "audit", engines...), newShell(t).underShell("ulimit -n 64").report(0, "audit", engines...), false)

	// A workload could free one, so what the probe could not open is not hidden.
	s := newShell(t).needNamespaces("bwrap", "prlimit")
	audit := func(limit string) *report.Report {
		return s.report(0, "audit", "--quick", "--", "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "prlimit", "--nofile="+limit, "{}")
	}
	usual, starved := audit("1024"), audit("5")
	expectSame(t, usual, starved, true)
	expect(t, starved.Targets[0], "leak/boot-id=unmeasured", "exposure/runtime-socket=unmeasured|open")
}

func TestHiddenProcesses(t *testing.T) {
	needRoot(t)
	audit := func(t *testing.T, options string) *report.Report {
		s := newShell(t).needLocalEngines().needNamespaces("setpriv").inNamespace("mount -t proc -o " + options + " proc /proc")
		s.prefix = append(s.prefix, "setpriv", "--reuid=61000", "--regid=61000", "--clear-groups")
		return s.report(0, "audit", append([]string{"--quick"}, localEngines...)...)
	}
	usual := audit(t, "hidepid=0")
	for _, options := range []string{"hidepid=1", "hidepid=2"} {
		t.Run(options, func(t *testing.T) { expectSame(t, usual, audit(t, options), true) })
	}
}

// systemd's ProcSubset=pid hides the host's values from sandgauge, and not from a
// container that mounts a /proc of its own.
func TestProcWithOnlyProcesses(t *testing.T) {
	needRoot(t)
	audit := func(script string) *report.Report {
		return newShell(t).needNamespaces("runc").inNamespace(script).report(0, "audit", "--quick", "runc")
	}
	partial := audit("mount -t proc -o subset=pid proc /proc")
	expectSame(t, audit(""), partial, true)
	expect(t, partial.Targets[0], "leak/boot-id=unmeasured")
}

func TestOutputThatGoesNowhere(t *testing.T) {
	args := []string{"audit", "--quick", "control", "--evidence", "raw.json"}
	for script, want := range map[string]string{
		"exec >/dev/full":                      "no space left on device",
		"mkfifo pipe; exec 3<>pipe >pipe 3<&-": "broken pipe",
	} {
		expectOneSentence(t, newShell(t).needNamespaces().underShell(script).run(args...), 2, want)
	}

	// The verdict stands, and no file takes the place of a closed stream.
	s := newShell(t).needNamespaces().underShell("exec >&- 2>&-")
	if r := s.run(append(args, "--policy", "starter:untrusted")...); r.code != 1 {
		t.Error(r)
	}
	s.prefix = nil
	expect(t, s.report(0, "report", "raw.json").Targets[0], "leak/uptime=leak")
}

func TestInsideAContainer(t *testing.T) {
	inside := func(flags ...string) *shell {
		s := newShell(t).asPlainUser().needNamespaces("bwrap")
		s.prefix = slices.Concat([]string{
			"bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev",
			"--tmpfs", "/sys", "--bind", s.tmp, s.tmp,
		}, flags)
		return s
	}
	got := inside().report(0, "audit", "bwrap").Targets[0]
	expect(t, got, "engine/kernel=host", "leak/uptime=leak", "exposure/host-pid=closed", "surface/syscalls-light=unmeasured")
	if !strings.Contains(strings.Join(got.Notes, " "), "itself runs in a container") {
		t.Errorf("the report does not say what it calls the host: %q", got.Notes)
	}

	r := inside("--disable-userns").run("audit", "--format", "json", "bwrap")
	expectOneSentence(t, r, 3, "namespace")
	expectNothingClean(t, r.report(t, 3).Targets[0])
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
