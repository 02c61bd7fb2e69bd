package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// harden returns the target before and after, and checks that no cgroup is left.
func (s *shell) harden(args ...string) (before, after report.Target) {
	s.t.Helper()
	targets := s.report(0, "harden", args...).Targets
	if len(targets) != 2 || targets[0].Recipe == nil {
		s.t.Fatalf("no layer worked: %v", targets[0].Checks.Family("layer"))
	}
	if cgroup := targets[1].Checks.Get("layer/pids-max").Reason; strings.Contains(cgroup, "sandgauge-") {
		if left := cgroupsOf(strings.TrimSuffix(filepath.Base(cgroup), ".")); len(left) > 0 {
			s.t.Errorf("cgroups left: %v", left)
		}
	}
	for _, layer := range targets[0].Recipe.Layers {
		expect(s.t, targets[0], "layer/"+layer+"=stackable")
		expect(s.t, targets[1], "layer/"+layer+"=applied|unmeasured")
	}
	return targets[0], targets[1]
}

func snippet(t *testing.T, target report.Target, kind string) string {
	t.Helper()
	i := slices.IndexFunc(target.Recipe.Snippets, func(s report.Snippet) bool { return s.Kind == kind })
	if i < 0 {
		t.Fatalf("no %s to paste: %+v", kind, target.Recipe)
	}
	expectWidth(t, target.Recipe.Snippets[i].Text)
	return target.Recipe.Snippets[i].Text
}

func TestHardenedPatchAuditsAsApplied(t *testing.T) {
	asBothUsers(t, "runc", func(t *testing.T, s *shell) {
		before, after := s.harden("runc")
		expect(t, before, "layer/seccomp=stackable", "layer/pids-max=stackable|stack-redeploy|applied", "matrix/hardening=qualifies")
		expect(t, after, "surface/primitives=0")

		writeFile(t, s.dir+"/patch.json", snippet(t, before, "oci-patch"))
		writeFile(t, s.dir+"/sandgauge.yaml", "targets: {pasted: {driver: runc, patch: patch.json}}")
		pasted := s.audit("pasted")
		for _, layer := range before.Recipe.Layers {
			expect(t, pasted, "layer/"+layer+"=applied")
		}
	})
}

func TestHardenedFlagsAuditAsApplied(t *testing.T) {
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		const line, program = "bwrap --unshare-all --proc /proc --ro-bind {} /p ", " /p"
		before, _ := s.harden(strings.Fields("-- " + line + program)...)
		s.prefix = []string{"sh", "-ec", snippet(t, before, "shell") + `"$@" ` + line + strings.TrimSpace(snippet(t, before, "flags")) + program, "sh"}
		expect(t, s.audit("--"), "layer/seccomp=applied", "layer/cap-drop=applied", "primitive/unprivileged_userns_clone=denied")
	})
}

func TestHardenAVMM(t *testing.T) {
	kernel := needQEMU(t)
	before, after := newShell(t).needNamespaces().harden("qemu", "--kernel", kernel, "--timeout", "10m")
	expect(t, before, "layer/seccomp=stackable", "layer/user-ns=stackable", "layer/cap-drop=stackable", "layer/no-new-privs=stackable")
	if os.Geteuid() == 0 {
		expect(t, before, "surface/syscalls-heavy=measured", "surface/syscalls-startup=measured")
	}
	if threads, _ := after.Checks.Get("surface/threads").Int(); threads < 2 {
		t.Errorf("%d threads", threads)
	} else {
		expect(t, after, "engine/kernel=guest", "surface/threads-filtered="+strconv.Itoa(threads))
	}

	need(t, "systemd-analyze")
	unit := writeFile(t, tempDir(t)+"/vm.service", snippet(t, before, "systemd")+"ExecStart=/bin/true\n")
	_ = os.Chmod(unit, 0o644)
	if out, _ := exec.Command("systemd-analyze", "verify", unit).CombinedOutput(); regexp.MustCompile(`(?i)unknown|failed|ignoring`).Match(out) {
		t.Errorf("systemd does not take the settings: %s", out)
	}
}

// An empty file stands for /dev/kvm. The script does not say which engine it starts.
func TestOnlyAnEngineWithItsOwnKernelIsGivenKVM(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap").inNamespace("mkdir dev; mount -t tmpfs dev dev; cp -a /dev/null /dev/zero /dev/full /dev/*random /dev/tty dev; touch dev/kvm; mount --move dev /dev; rmdir dev")
	launcher := writeFile(t, s.dir+"/launcher", "#!/bin/sh\nexec bwrap --unshare-pid --unshare-net --proc /proc --ro-bind $1 /p /p\n")
	for line, given := range map[string]bool{"-- " + launcher: false, "qemu --timeout 10m --kernel " + needQEMU(t): true} {
		target := s.report(0, "audit", strings.Fields(line)...).Targets[0]
		if unit := snippet(t, target, "systemd"); !strings.Contains(unit, "User=nobody") || strings.Contains(unit, "SupplementaryGroups=kvm") != given {
			t.Errorf("%s:\n%s", line, unit)
		}
	}
}

func TestALayerThatBreaksTheLauncher(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces().inNamespace("")
	before, _ := s.harden("--", "unshare", "--pid", "--fork", "--net")
	expect(t, before, "layer/cap-drop=breaks", "layer/no-new-privs=stackable", "layer/seccomp=stackable")
	// It is root among the host's mounts, and could lift any limit.
	expect(t, before, "layer/pids-max=ignored", "matrix/hardening=does-not-qualify")
	if reason := before.Checks.Get("layer/cap-drop").Reason; !strings.Contains(reason, "not permitted") {
		t.Errorf("the launcher's own error is missing: %s", reason)
	}
}

func TestTheUsersWorkloadDecides(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap", "busybox")
	line := []string{"--", "bwrap", "--unshare-all", "--cap-drop", "ALL", "--ro-bind", host.FindProgram("busybox"), "/busybox", "--ro-bind", "{}", "/p", "/p"}
	audit := func(workload string) report.Target {
		return s.report(0, "audit", slices.Concat([]string{"--workload", workload}, line)...).Targets[0]
	}
	expect(t, audit("/busybox true"), "layer/seccomp=stackable")
	expect(t, audit("/busybox unshare -U /busybox true"), "layer/seccomp=breaks")
	expect(t, audit("/busybox false"), "layer/seccomp=off", "surface/syscalls-heavy=unmeasured", "matrix/hardening=unmeasured", "leak/uptime=leak")
	if r := s.run(slices.Concat([]string{"harden", "--workload", "absent"}, line)...); r.code != 3 || !r.says("the workload fails as it is") {
		t.Error(r)
	}
}

func TestAPatchIsChecked(t *testing.T) {
	s := newShell(t).needNamespaces("runc")
	writeFile(t, s.dir+"/sandgauge.yaml", "targets: {p: {driver: runc, patch: patch.json}}")
	for patch, want := range map[string]string{`{"process": {"noNewPrivs": true}}`: `unknown field "noNewPrivs"`, `{"linux`: "not a JSON object"} {
		writeFile(t, s.dir+"/patch.json", patch)
		if r := s.run("audit", "p"); r.code != 2 || !r.says("patch.json") || !r.says(want) {
			t.Error(r)
		}
	}
	writeFile(t, s.dir+"/patch.json", `{"process": {"args": ["/my-server"], "noNewPrivileges": false}}`)
	expect(t, s.audit("p"), "layer/no-new-privs=off")
}
