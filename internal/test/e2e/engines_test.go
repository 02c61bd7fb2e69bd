package e2e

import (
	"maps"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// asBothUsers runs a test as the caller and, if that is root, as a plain user.
func asBothUsers(t *testing.T, program string, test func(*testing.T, *shell)) {
	t.Helper()
	t.Run("caller", func(t *testing.T) { test(t, newShell(t).needNamespaces(program)) })
	if os.Geteuid() == 0 {
		t.Run("plain user", func(t *testing.T) { test(t, newShell(t).asPlainUser().needNamespaces(program)) })
	}
}

func expectNothingOpen(t *testing.T, target report.Target) {
	t.Helper()
	for _, c := range target.Checks.Family("exposure") {
		expect(t, target, string(c.ID+"=closed"))
	}
}

func TestControl(t *testing.T) {
	asBothUsers(t, "sh", func(t *testing.T, s *shell) {
		control := s.audit("control")
		expect(t, control, "engine/class=container", "engine/kernel=host", "leak/boot-id=leak", "leak/hostname-cmd=virtualized",
			"layer/user-ns=applied", "layer/no-new-privs=off|applied", "history/total=unmeasured", "matrix/patching=unmeasured")
		expectNothingOpen(t, control)
	})
}

func TestRunc(t *testing.T) {
	asBothUsers(t, "runc", func(t *testing.T, s *shell) {
		runc := s.audit("runc")
		expect(t, runc, "engine/name=runc", "engine/version=measured", "engine/class=container", "engine/kernel=host",
			"leak/kernel-version=leak", "leak/uptime=leak", "leak/loadavg=leak", "leak/host-paths=leak", "leak/hostname-cmd=virtualized",
			"primitive/ptrace_traceme=reachable", "primitive/proc_sys_kernel_printk_w=denied", "primitive/dev_kvm=absent",
			"surface/threads-filtered=0", "surface/ceiling=unbounded", "layer/seccomp=off", "layer/no-new-privs=applied",
			"layer/cap-drop=applied", "fuzzing/tier=2", "matrix/escape=does-not-qualify", "matrix/recon=does-not-qualify")
		expectNothingOpen(t, runc)
		if c := runc.Checks.Get("leak/uptime"); c.Cause != "shared-kernel" {
			t.Errorf("the cause of the leak is %q", c.Cause)
		}
		for _, c := range runc.Checks.Family("primitive") {
			if c.Kernel != report.HostKernel || c.Cause != "" {
				t.Errorf("%s: kernel %q, cause %q; want the host's, and no filter to blame", c.ID, c.Kernel, c.Cause)
			}
		}
	})
}

func TestRuncBackport(t *testing.T) {
	runc := newShell(t).needNamespaces("runc").audit("runc")
	if p := runc.Engine.Package; p == nil || !strings.HasPrefix(p.Version, "1.1.5+ds1-1+deb12u") {
		t.Skip("needs the runc of Debian 12")
	}
	expect(t, runc, "engine/version=1.1.5", "cve/CVE-2024-21626=not-affected", "cve/CVE-2024-45310=affected", "matrix/patching=does-not-qualify")
}

func TestRunsc(t *testing.T) {
	asBothUsers(t, "runsc", func(t *testing.T, s *shell) {
		runsc := s.audit("--show-values", "runsc")
		expect(t, runsc, "engine/name=gvisor", "engine/version=measured", "engine/class=userspace-kernel", "engine/kernel=userspace",
			"leak/meminfo-total=leak", "leak/kernel-version=virtualized", "leak/uptime=virtualized", "leak/loadavg=virtualized",
			"primitive/perf_event_open=absent", "primitive/ptrace_traceme=reachable", "layer/seccomp=applied", "fuzzing/tier=1")
		expectNothingOpen(t, runsc)
		threads, _ := runsc.Checks.Get("surface/threads").Int()
		filtered := runsc.Checks.Get("surface/threads-filtered")
		if n, _ := filtered.Int(); n != threads || n < 2 || !strings.Contains(filtered.Reason, "The guest sees mode 0") {
			t.Errorf("%d of %d threads filtered: %s", n, threads, filtered.Reason)
		}
		if c := runsc.Checks.Get("leak/meminfo-total"); c.Cause != "emulation-gap" {
			t.Errorf("the cause of the leak is %q", c.Cause)
		}
		if k := runsc.Checks.Get("primitive/bpf").Kernel; k != report.EngineKernel {
			t.Errorf("primitives reach the %s kernel", k)
		}
		ceiling := runsc.Checks.Get("surface/ceiling")
		if n, _ := ceiling.Int(); runsc.Host.Root && (n < 40 || n > 120) || !runsc.Host.Root && !strings.Contains(ceiling.Reason, "root") {
			t.Errorf("ceiling: %+v", ceiling)
		}
	})
}

// `runsc do` shows the host's files through an overlay, with other inode numbers.
func TestRunscDoShowsTheHostRoot(t *testing.T) {
	s := newShell(t).needNamespaces("runsc")
	do := s.audit("--", "runsc", "--rootless", "--network=none", "--root", tempDir(t), "do")
	expect(t, do, "engine/name=gvisor", "engine/kernel=userspace", "exposure/host-root=open", "exposure/home=open")
}

func TestQEMU(t *testing.T) {
	kernel := needQEMU(t)
	vm := newShell(t).asPlainUser().audit("qemu", "--kernel", kernel, "--timeout", "5m")
	expect(t, vm, "engine/name=qemu", "engine/class=microvm", "engine/kernel=guest",
		"leak/kernel-version=virtualized|inconclusive", "leak/uptime=virtualized", "leak/meminfo-total=virtualized", "leak/boot-id=virtualized",
		"leak/cpuid-brand=virtualized|inconclusive", "primitive/mount_tmpfs=reachable", "primitive/proc_sys_kernel_printk_w=reachable",
		"surface/threads-filtered=0", "layer/seccomp=off", "matrix/escape=with-caveats", "matrix/patching=with-caveats|does-not-qualify",
		"cve/CVE-2026-93834=not-affected", "feature/tap=closed", "containment/kernel=qualifies")
	expectNothingOpen(t, vm)
	if leaks := vm.Checks.With(report.Leak); len(leaks) > 0 {
		t.Errorf("leaks: %v", leaks.Names())
	}
	if k := vm.Checks.Get("primitive/bpf").Kernel; k != report.GuestKernel {
		t.Errorf("primitives reach the %s kernel", k)
	}
}

func TestQEMUWithTheOperatorsFlags(t *testing.T) {
	kernel := needQEMU(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("the flags are for x86")
	}
	s := newShell(t)
	writeFile(t, s.dir+"/sandgauge.yaml", `targets:
  vm:
    driver: qemu
    kernel: `+kernel+`
    timeout: 5m
    flags: -sandbox on,spawn=deny -cpu qemu64,svm=on -virtfs local,path=/,mount_tag=root,security_model=none,readonly=on
`)
	vm := s.audit("vm")
	expect(t, vm, "engine/kernel=guest", "layer/seccomp=applied", "exposure/nested-kvm=open", "exposure/host-root=open")
	if vm.Settings != report.SettingsOperator {
		t.Errorf("settings: %s", vm.Settings)
	}
}

// crun starts where cgroups are unified, and refuses a hybrid hierarchy.
func TestCrun(t *testing.T) {
	s := newShell(t).needNamespaces("crun")
	if r := s.run("audit", "--quick", "crun"); r.code != 0 {
		if r.code != 3 || !r.says("cgroup") {
			t.Errorf("want crun's own error and exit 3, got %v", r)
		}
		return
	}
	expect(t, s.audit("crun"), "engine/name=crun", "engine/kernel=host", "leak/uptime=leak")
}

func TestTwentyAuditsAgree(t *testing.T) {
	s := newShell(t).needNamespaces("runc", "runsc", "bwrap")
	results := func() map[string]any {
		all := map[string]any{}
		for _, target := range s.report(0, "audit", "--quick", "control", "runc", "runsc", "bwrap").Targets {
			for _, c := range target.Checks {
				if all[target.Name+" "+string(c.ID)] = c.Result; !strings.HasPrefix(string(c.ID), "surface/threads") {
					all[target.Name+" "+string(c.ID)+" value"] = c.Value
				}
			}
		}
		return all
	}
	first := results()
	for i := 2; i <= 20; i++ {
		if again := results(); !maps.Equal(first, again) {
			t.Fatalf("audit %d differs:\n%s", i, cmp.Diff(first, again))
		}
	}
}
