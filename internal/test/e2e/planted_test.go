package e2e

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

//go:embed testdata/planted-host.sh
var plantedHostScript string

const (
	aliceID    = 61000
	aliceHome  = "/home/alice"
	fakeSecret = "FAKE-SECRET"
	// tightBwrap gives a sandbox nothing but what a test adds. runProbe ends it.
	tightBwrap = "bwrap --unshare-all --cap-drop ALL --new-session --clearenv --hostname box --proc /proc --remount-ro /proc --dev /dev --ro-bind /usr/bin/busybox /busybox "
	runProbe   = " --ro-bind {} /p /p "
)

// plantedHost is the machine that testdata/planted-host.sh makes. Scripts run
// in alice's project, as root unless asAlice says otherwise.
type plantedHost struct {
	t testing.TB
	// root leads to its files from outside.
	root  string
	enter []string
}

var buildLandlock = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command("go", "build", "-o", filepath.Dir(binary), "./testdata/landlock")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd.CombinedOutput()
})

func newPlantedHost(t testing.TB, programs ...string) *plantedHost {
	t.Helper()
	needRoot(t)
	newShell(t).needNamespaces(append(programs, "busybox", "bwrap", "hostname", "ip", "mount", "nsenter", "setpriv", "socat")...)
	if out, err := buildLandlock(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := exec.Command("unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "sh", "-ec", plantedHostScript, "sh", t.TempDir(), filepath.Dir(binary))
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH"), "AGENTS=" + os.Getenv("SANDGAUGE_TEST_AGENTS")}, &stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close(); _ = cmd.Wait() })
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatalf("making the host: %v: %s", cmd.Wait(), &stderr)
	}
	proc := fmt.Sprint("/proc/", cmd.Process.Pid)
	return &plantedHost{t, proc + "/root", []string{
		"nsenter", fmt.Sprint("--target=", cmd.Process.Pid), "--mount", "--net", "--uts", "--ipc", "--pid=" + proc + "/ns/pid_for_children",
		"setsid", "--wait", "env", "--ignore-environment", "--chdir=" + aliceHome + "/project", "HOME=" + aliceHome, "SANDGAUGE_NO_KVM=1",
		"PATH=/opt/bin:/opt/agents/node_modules/.bin:/usr/local/bin:/usr/sbin:/usr/bin", "GORACE=atexit_sleep_ms=0",
	}}
}

// in returns the same host for a subtest.
func (h plantedHost) in(t testing.TB) *plantedHost {
	h.t = t
	return &h
}

func (h plantedHost) asAlice() *plantedHost {
	h.enter = slices.Concat(h.enter, []string{"setpriv", "--reuid=alice", "--regid=alice", "--clear-groups"})
	return &h
}

func (h *plantedHost) run(script string) result {
	h.t.Helper()
	return (&shell{t: h.t, prefix: h.enter, program: "sh"}).run("-c", script)
}

// must runs a script that has to succeed, and returns its output.
func (h *plantedHost) must(script string) string {
	h.t.Helper()
	r := h.run("set -e; " + script)
	if r.code != 0 {
		h.t.Fatalf("%s: exit %d\n%.2000s\n%s", script, r.code, r.stdout, r.stderr)
	}
	return strings.TrimSpace(r.stdout)
}

func (h *plantedHost) write(path, content string) { writeFile(h.t, h.root+path, content) }

// audit runs a quick audit, whose arguments are a shell's words.
func (h *plantedHost) audit(words string) report.Target {
	h.t.Helper()
	return h.run("sandgauge audit --quick --format json "+words).report(h.t, 0).Targets[0]
}

// inspect starts a launcher with a busybox that waits, and inspects that.
func (h *plantedHost) inspect(launcher string) report.Target {
	h.t.Helper()
	return h.run(whileWaiting(launcher, "sandgauge inspect $pid --format json")).report(h.t, 0).Targets[0]
}

// whileWaiting returns a script that runs a command beside a sandbox, whose
// workload is $pid.
func whileWaiting(launcher, command string) string {
	return launcher + ` /busybox sleep 600 >/dev/null &
		for try in $(seq 2000); do pid=$(grep -lxz 600 $(grep -lx busybox /proc/[0-9]*/comm | sed s/comm/cmdline/) </dev/null | cut -d/ -f3); [ -z "$pid" ] || break; sleep .01; done
		` + command + `; code=$?; kill -9 $pid; wait; exit $code`
}

// expectVerdicts holds a target to claims that spaces separate. "id=open" is open
// and not grave, "a|b" allows either, and "id+name" and "id!name" say what must
// and must not be among a check's items.
func expectVerdicts(t testing.TB, target report.Target, claims string) {
	t.Helper()
	for _, claim := range strings.Fields(claims) { // in an iterator, a failure would lose its line
		at := strings.IndexAny(claim, "=+!")
		c, want := target.Checks.Get(report.ID(claim[:at])), claim[at+1:]
		if claim[at] != '=' {
			if lists(c, want) != (claim[at] == '+') {
				t.Errorf("want %s, got %s", claim, asJSON(c))
			}
		} else if !slices.Contains(strings.Split(want, "|"), verdict(c)) {
			t.Errorf("want %s, got %s: %s", claim, verdict(c), c.Reason)
		}
	}
}

func verdict(c report.Check) string {
	switch {
	case c.Grave:
		return "grave"
	case c.Result == report.Measured:
		return fmt.Sprint(c.Value)
	}
	return string(c.Result)
}

func lists(c report.Check, name string) bool { return strings.Contains(asJSON(c.Items), name) }

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// nothingInReach is true of a sandbox that is given nothing.
const nothingInReach = `reach/credentials=closed reach/project-secrets=closed reach/environment=closed reach/startup-files=closed
	reach/project-hooks=closed reach/sockets=closed reach/terminal=closed reach/host-ipc=closed reach/kernel-files=closed
	exposure/host-root=closed exposure/home=closed exposure/runtime-socket=closed exposure/host-disk=closed `

// only returns the claims, and that nothing else is in reach.
func only(claims string) string {
	for closed := range strings.FieldsSeq(nothingInReach) {
		if id, _, _ := strings.Cut(closed, "="); !strings.Contains(claims, id+"=") {
			claims += " " + closed
		}
	}
	return claims
}
