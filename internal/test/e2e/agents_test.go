package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// agentHost is a machine with no network, on which the only home is the test's.
// It keeps the pid namespace: firejail sets up no sandbox inside another.
const agentHost = `PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
mount -t tmpfs -o mode=755 run /run
mkdir /run/agents; mkdir -m 1777 /run/tmp
mount --bind -o ro "$AGENTS" /run/agents
mount -t tmpfs -o mode=755 home /home
mount -t tmpfs -o mode=700 root /root
mkdir -p /home/agent/.ssh /home/agent/.codex /home/agent/project
cp -R . /home/agent/project
chown -R "$AGENT" /home/agent
for file in passwd group; do cp /etc/$file /run/$file; mount --bind /run/$file /etc/$file; done
echo agent:x:61000:61000::/home/agent:/bin/sh >>/etc/passwd
echo agent:x:61000: >>/etc/group
cd /home/agent/project
export HOME=/home/agent TMPDIR=/run/tmp PATH=/run/agents/node_modules/.bin:$PATH
exec setpriv --reuid "${AUDITOR:-$AGENT}" --regid "${AUDITOR:-$AGENT}" --clear-groups "$@"`

// agentShell is a session of the given user on agentHost.
func agentShell(t *testing.T, uid, launcher string) *shell {
	t.Helper()
	needRoot(t)
	s := newShell(t).needNamespaces("ip", "mount", "runuser", "setpriv")
	agents := os.Getenv("SANDGAUGE_TEST_AGENTS")
	switch launcher {
	case "srt", "codex":
		if _, err := os.Stat(agents + "/node_modules/.bin/" + launcher); err != nil {
			t.Skipf("SANDGAUGE_TEST_AGENTS names no folder into which npm has installed %s", launcher)
		}
		need(t, "node", "bwrap", "socat", "rg")
	default:
		need(t, launcher)
		agents = tempDir(t)
	}
	s.env = append(s.env, "AGENTS="+agents, "AGENT="+uid)
	s.prefix = []string{"unshare", "--mount", "--net", "sh", "-ec", agentHost, "sh"}
	return s
}

// recipe is a command of docs/agents.md, and its column of results.
type recipe struct {
	name, launcher string
	args           []string
	results        map[string]string
}

func recipes(t *testing.T) (all []recipe, settings string) {
	t.Helper()
	page := string(contentOf(t, "../../../docs/agents.md"))
	var table [][]string
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "| ") {
			table = append(table, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("|` \n", r) }))
		}
	}
	for _, line := range regexp.MustCompile(`(?m)^sandgauge audit (.*)$`).FindAllStringSubmatch(page, -1) {
		args, err := shellquote.Split(line[1])
		if err != nil {
			t.Fatal(err)
		}
		r := recipe{name: args[1], launcher: strings.Split(args[1], "-")[0], args: args, results: map[string]string{}}
		column := slices.Index(table[0], r.name)
		if column < 0 {
			t.Fatalf("the table has no column for %s", line[0])
		}
		for _, row := range table[1:] {
			r.results[row[0]] = row[column]
		}
		all = append(all, r)
	}
	if len(all) != len(table[0])-1 {
		t.Fatalf("%d recipes for the columns %q", len(all), table[0])
	}
	return all, regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(page)[1]
}

// cell is a check as the page's table has it.
func cell(c report.Check) any {
	switch {
	case c.Grave:
		return "grave"
	case c.Value != nil && (c.Result == report.Measured || c.Result == report.Open):
		return c.Value
	}
	return string(c.Result)
}

func TestAgentRecipes(t *testing.T) {
	all, settings := recipes(t)
	for _, r := range all {
		t.Run(r.name, func(t *testing.T) {
			s := agentShell(t, "61000", r.launcher)
			if slices.Contains(r.args, "runuser") {
				s.env = append(s.env, "AUDITOR=0")
			}
			writeFile(t, s.dir+"/srt.json", settings)
			target := s.report(0, "audit", r.args...).Targets[0]
			for id, want := range r.results {
				if c := target.Checks.Get(report.ID(id)); cell(c) != want {
					t.Errorf("%s is %v (%s), and the page says %s", id, cell(c), c.Reason, want)
				}
			}
			expect(t, target, "engine/class=container", "exposure/kernel-settings=closed")
			expect(t, target, map[string][]string{
				"srt": {"engine/name=bubblewrap", "stack-cve/CVE-2025-66479=not-affected"}, "codex": {"engine/name=bubblewrap", "stack-cve/CVE-2026-19592=not-affected"},
				"firejail": {"engine/name=firejail", "cve/CVE-2022-31214=not-affected"},
			}[r.launcher]...)
		})
	}
}

func TestAgentsStartedByRoot(t *testing.T) {
	for _, line := range [][]string{{"srt", "--"}, {"codex", "sandbox", "--"}} {
		t.Run(line[0], func(t *testing.T) {
			target := agentShell(t, "0", line[0]).audit(append([]string{"--"}, line...)...)
			expect(t, target, "exposure/kernel-settings=open", "primitive/proc_sys_kernel_printk_w=reachable", "layer/user-ns=off",
				"layer/seccomp=applied", "surface/ceiling=unbounded", "matrix/escape=does-not-qualify")
		})
	}
}

// The recipes' good results are the launchers' doing, not that of the test's
// own namespaces.
func TestAgentsWithoutTheirSettings(t *testing.T) {
	t.Run("codex", func(t *testing.T) {
		target := agentShell(t, "61000", "codex").audit("--", "codex", "sandbox", "-P", ":danger-full-access", "--")
		expect(t, target, "engine/class=none", "exposure/host-net=open", "exposure/host-pid=open", "layer/seccomp=off")
	})
	t.Run("firejail", func(t *testing.T) {
		s := agentShell(t, "61000", "firejail")
		s.env = append(s.env, "AUDITOR=0")
		expect(t, s.audit("--", "runuser", "-u", "agent", "--", "firejail", "--quiet", "--profile=default", "--"), "exposure/host-net=open")
	})
}

// Landlock hides a folder's entries, and does not stop a connection to a socket
// in it.
func TestLandlockClosesNoSocket(t *testing.T) {
	need(t)
	s := newShell(t)
	launcher := s.dir + "/landlock"
	if out, err := exec.Command("go", "build", "-o", launcher, "./testdata/landlock").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if out, _ := exec.Command(launcher, os.DevNull).CombinedOutput(); strings.Contains(string(out), "no Landlock") {
		t.Skipf("%s", out)
	}
	s.env = append(s.env, "DOCKER_HOST=unix://"+listen(t, s.dir+"/d.sock"))
	expect(t, s.audit("--", launcher), "leak/boot-id=unreadable", "leak/kernel-version=leak", "engine/class=container",
		"exposure/runtime-socket=open", "exposure/host-root=closed", "exposure/home=closed")
}
