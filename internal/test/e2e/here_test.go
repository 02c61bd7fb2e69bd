package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// within has the shell's commands run in a sandbox, as its workload.
func (s *shell) within(launcher ...string) *shell {
	inside := *s
	inside.prefix = slices.Concat(s.prefix, launcher)
	return &inside
}

// hereHost is a machine whose only home is the test's, with a key and a project.
func hereHost(t *testing.T) *shell {
	t.Helper()
	needRoot(t)
	return newShell(t).inNamespace(`ip link set lo up
		mount -t tmpfs root /root; mount -t tmpfs home /home; mount -t tmpfs run /run
		mkdir -p /home/dev/.ssh /home/dev/project/.git/hooks; cd /home/dev/project
		echo fake >../.ssh/id_ed25519; echo : >../.bashrc; echo A=1 >.env; export HOME=/home/dev`)
}

func expectLikely(t *testing.T, target report.Target, engine string) {
	t.Helper()
	expect(t, target, "engine/name=unmeasured", "engine/class=unmeasured", "leak/boot-id=unmeasured|unreadable", "matrix/patching=unmeasured")
	if reason := target.Checks.Get("engine/name").Reason; !strings.Contains(reason, "likely "+engine) {
		t.Errorf("want %s as the likely engine: %s", engine, reason)
	}
}

func TestHereInBubblewrap(t *testing.T) {
	need(t, "bwrap", "ip")
	s := hereHost(t)
	box := func(flags ...string) *shell {
		return s.within(slices.Concat([]string{"bwrap", "--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", s.tmp,
			"--ro-bind", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64", "--ro-bind", binary, binary, "--bind", s.dir, s.dir}, flags)...)
	}
	tight := box().audit("--here")
	expectLikely(t, tight, "bubblewrap")
	expect(t, tight, "containment/network=qualifies", "reach/environment=closed", "layer/no-new-privs=applied", "primitive/ptrace_traceme=reachable",
		"reach/credentials=unmeasured", "reach/startup-files=unmeasured", "exposure/host-root=unmeasured")

	// The keys go by another name, which only the mount table undoes.
	loose := box("--ro-bind", "/home/dev/.ssh", "/keys", "--bind", "/home/dev/.bashrc", "/rc", "--bind", "/home/dev/project", "/work", "--chdir", "/work", "--setenv", "API_TOKEN", "fake")
	found := loose.audit("--here")
	expect(t, found, "reach/credentials=open", "reach/startup-files=open", "reach/project-secrets=open", "reach/project-hooks=open", "reach/environment=open")
	if reason := found.Checks.Get("reach/credentials").Reason; !strings.Contains(reason, "~/.ssh") || strings.Contains(reason, "/keys") {
		t.Errorf("the key is not named as the catalog names it: %s", reason)
	}

	baseline := s.dir + "/baseline.json"
	box().run("audit", "--here", "--format", "json", "--output", baseline)
	for shell, code := range map[*shell]int{box(): 0, loose: 1} {
		if got := shell.run("audit", "--here", "--baseline", baseline); got.code != code {
			t.Errorf("want the gate to exit %d: %v", code, got)
		}
	}
	if got := loose.run("harden", "--here"); got.code != 0 || !got.says("~/.ssh") || !got.says("Only its host") {
		t.Errorf("harden: %v", got)
	}
	if got := box().run("audit", "--here", "--dry-run"); got.code != 0 || !got.says("bin/probe") {
		t.Errorf("--dry-run: %v", got)
	}
}

func TestHereInAContainer(t *testing.T) {
	need(t, "runc", "ip")
	s := hereHost(t)
	writeFile(t, s.dir+"/root/etc/shadow", "root:fake:1::::::\n")
	writeFile(t, s.dir+"/root/root/.bashrc", ":\n")
	bind := func(dir string) string {
		return `{"destination": "` + dir + `", "source": "` + dir + `", "options": ["rbind", "ro"]}`
	}
	writeFile(t, s.dir+"/config.json", `{"ociVersion": "1.0.2", "root": {"path": "root"},
		"process": {"cwd": "/", "env": ["HOME=/root", "SANDGAUGE_NO_KVM=1"], "args": ["`+binary+`", "audit", "--here", "--format", "json"], "noNewPrivileges": true},
		"mounts": [{"destination": "/proc", "type": "proc"}, {"destination": "/dev", "type": "tmpfs"}, {"destination": "/tmp", "type": "tmpfs"},
			`+bind(binary)+`, `+bind("/lib")+`, `+bind("/lib64")+`],
		"linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "network"}], "readonlyPaths": ["/proc/sys", "/proc/sysrq-trigger"]}}`)
	s.program = "runc"
	target := s.run("run", "--bundle", s.dir, "here").report(t, 0).Targets[0]
	expectLikely(t, target, "runc")
	// The image's own files are nothing of the host's.
	expect(t, target, "reach/credentials=unmeasured", "reach/startup-files=unmeasured", "exposure/host-root=unmeasured", "exposure/home=unmeasured", "layer/no-new-privs=applied")
}

func TestHereInGVisor(t *testing.T) {
	need(t, "runsc", "ip")
	target := hereHost(t).within("runsc", "--network=none", "--ignore-cgroups", "do").audit("--here")
	expectLikely(t, target, "gVisor")
	// Root is all-powerful there, over a kernel that is its own.
	expect(t, target, "reach/credentials=open", "exposure/privileged=unmeasured", "exposure/dangerous-caps=unmeasured", "layer/seccomp=unmeasured")
}

func TestHereInSRT(t *testing.T) {
	s := agentShell(t, "61000", "srt")
	target := s.within("sh", "-c", `echo fake >~/.ssh/id_ed25519; exec srt -- "$@"`, "sh").audit("--here")
	expectLikely(t, target, "bubblewrap, under srt")
	expect(t, target, "reach/credentials=open", "exposure/host-root=open", "reach/internet=routed", "layer/seccomp=applied")
}
