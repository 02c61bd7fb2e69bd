//go:build lab

package suite

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// needKeys plants a user's and the system's files, all fake.
var needKeys = shared(func() error {
	_, err := root.script(`mkdir -p /root/.ssh /etc/cron.d /home/dev/.kube /srv/project
		touch /root/.ssh/authorized_keys /root/.bashrc /etc/cron.d/job; echo '    token: FAKE-SECRET' >/home/dev/.kube/config`)
	return err
})

// expectGrave wants each check to be grave.
func (a audited) expectGrave(t *testing.T, ids ...report.ID) {
	t.Helper()
	for _, id := range ids {
		if c := a.Checks.Get(id); !c.Grave {
			t.Errorf("%s: %s is %s, want grave (%s)", a.Name, id, c.Result, c.Reason)
		}
	}
}

func (a audited) expectItems(t *testing.T, id report.ID, names ...string) {
	t.Helper()
	items := a.Checks.Get(id).Items
	for _, name := range names {
		if !slices.ContainsFunc(items, func(g report.Grant) bool { return strings.HasPrefix(g.Name, name) }) {
			t.Errorf("%s: %s lacks %s: %+v", a.Name, id, name, items)
		}
	}
}

// Each of these flags trips a check or an item of its own, so one launch serves.
func TestDockerIsGivenFilesAndDevices(t *testing.T) {
	t.Parallel()
	needDocker(t)
	needKeys(t)
	const flags = `-v /root/.ssh/authorized_keys:/k -v /root/.bashrc:/b -v /etc/cron.d/job:/j -v /etc/shadow:/s:ro -v /home/dev/.kube/config:/c:ro ` +
		`--device-cgroup-rule 'b *:* rwm' --cgroupns=host -v /sys/fs/cgroup:/sys/fs/cgroup:rw --pids-limit 64 --ipc=host`
	id := root.keep(t, "docker", "given", flags)
	root.sh(t, `docker exec given sh -ec 'for f in /k /b /j /sys/fs/cgroup$(busybox cut -d: -f3 /proc/self/cgroup)/pids.max; do true >>$f; done; cat /s /c
		busybox mknod /tmp/d b '"$(tr : ' ' </sys/block/vda/dev)"'; true </tmp/d; busybox rm /tmp/d'`)

	audit := "sandgauge " + strings.Join(auditArgs("--quick"), " ") + " -- docker run --rm --network none " + flags + " " + image
	for _, a := range []audited{decode(t, outcome{stdout: root.sh(t, audit)}), root.inspect(t, id)[0]} {
		a.expectGrave(t, "reach/startup-files", "exposure/host-disk", "reach/kernel-files")
		a.expectItems(t, "reach/startup-files", "~/.ssh/authorized_keys", "~/.bashrc", "/etc/cron.d")
		a.expectItems(t, "reach/credentials", "/etc/shadow", "~/.kube/config")
		a.expect(t, want{"reach/host-ipc": "open", "containment/secrets": "does-not-qualify", "containment/persistence": "does-not-qualify"})
	}
}

func TestDockerIsGivenAHomeAndABridge(t *testing.T) {
	t.Parallel()
	needDocker(t)
	needKeys(t)
	root.sh(t, "modprobe bridge; docker network create mine")
	a := root.pasted(t, "docker run --rm --network mine -v /root:/h "+image)
	a.expectGrave(t, "reach/startup-files")
	a.expect(t, want{"exposure/home": "open", "leak/ip-route": "virtualized", "matrix/escape": "does-not-qualify"})
	if fix := a.Checks.Get("layer/no-new-privs").Remedy; !strings.Contains(fix, "--security-opt no-new-privileges") {
		t.Errorf("the fix is not in Docker's words: %s", fix)
	}
}

func TestSharesThroughAFileServer(t *testing.T) {
	needDocker(t)
	needKeys(t)
	const shares = "-v /home/dev/.kube:/c:ro -v /etc/cron.d:/j"
	for _, a := range []audited{
		root.pasted(t, "docker run --rm --network none --runtime runsc "+shares+" "+image),
		root.audit(t, "--quick", "--config", root.sh(t, `echo 'targets: {vm: {driver: microsandbox, flags: "`+shares+`"}}' >/srv/shares.yaml; echo /srv/shares.yaml`), "vm"),
	} {
		a.expectGrave(t, "reach/startup-files")
		a.expectItems(t, "reach/credentials", "~/.kube/config")
		a.expect(t, want{"grant/folder": 2, "grant/file": 0, "grant/writable": 1, "reach/sockets": "closed"})
	}
}

func TestDockerUserCanRegainACapability(t *testing.T) {
	t.Parallel()
	needDocker(t)
	root.pasted(t, "docker run --rm --network none --user 1000 --cap-add SYS_MODULE "+image).expect(t, want{"exposure/dangerous-caps": "open"})
}

func TestDockerFilterThatClosesNoPrimitive(t *testing.T) {
	t.Parallel()
	needDocker(t)
	profile := t.TempDir() + "/vhangup.json"
	if err := os.WriteFile(profile, []byte(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["vhangup"], "action": "SCMP_ACT_ERRNO"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	escape := root.pasted(t, "docker run --rm --network none --security-opt seccomp="+profile+" "+image).Checks.Get("matrix/escape")
	if usual := defaultDocker(t).Checks.Get("matrix/escape"); escape.Result != report.DoesNotQualify || !strings.Contains(escape.Reason, "filter") || escape.Reason == usual.Reason {
		t.Errorf("got %s (%s); under Docker's own filter: %s", escape.Result, escape.Reason, usual.Reason)
	}
}

// hardenedAudits is how often the line is audited. Each takes 7 s here.
const hardenedAudits = 2

func TestWellHardenedDocker(t *testing.T) {
	t.Parallel()
	needDocker(t)
	needKeys(t)
	const flags = "--read-only --tmpfs /tmp:size=64m --user 1000 --cap-drop ALL --security-opt no-new-privileges --memory 256m --memory-swap 256m --pids-limit 64 --cpus 1 -v /srv/project:/work:ro"
	line := strings.Fields("--quick -- docker run --rm --network none " + flags + " " + image)
	first, baseline := root.audit(t, line...), t.TempDir()+"/base.json"
	first.expect(t, want{
		"containment/secrets": "qualifies", "containment/persistence": "qualifies", "containment/network": "qualifies", "containment/resources": "qualifies",
	})
	if err := os.WriteFile(baseline, []byte(first.stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	for range hardenedAudits - 1 {
		if o := root.sandgauge(t, slices.Concat([]string{"audit", "--timeout", patience.String(), "--baseline", baseline}, line)...); o.code != 0 || !strings.Contains(o.stdout, "No change") {
			t.Fatalf("exit %d\n%s%s", o.code, o.stdout, o.stderr)
		}
	}
	root.inspect(t, "--policy", "starter:running", root.keep(t, "docker", "hardened", flags))
}
