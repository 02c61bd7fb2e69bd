//go:build lab

package suite

import (
	"os"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/lab/planted"
)

// vmTarget writes a file with the target vm, and returns the arguments that name it.
func vmTarget(t *testing.T, settings ...string) []string {
	t.Helper()
	file := t.TempDir() + "/sandgauge.yaml"
	if err := os.WriteFile(file, []byte("targets:\n  vm:\n    "+strings.Join(settings, "\n    ")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"--config", file, "vm"}
}

func measureVM(t *testing.T, name, engine, program string, settings ...string) audited {
	t.Helper()
	a := measure(t, name, append(vmTarget(t, append(settings, "driver: "+engine, "path: "+program)...), "--quick", "--show-values")...)
	a.expectGuestOf(t, engine, program)
	return a
}

// expectGuestOf is for a report made with --show-values.
func (a audited) expectGuestOf(t *testing.T, engine, program string) {
	t.Helper()
	a.expect(t, want{"engine/name": engine, "engine/version": versionOf(t, program), "engine/kernel": "guest", "leak/uptime": "virtualized"})
	a.expectNoGraveExposure(t)
	for _, value := range planted.All() {
		if strings.Contains(a.stdout, value) {
			t.Errorf("it leaks %s", value)
		}
	}
}

// expectPublishedFilter holds a VMM's ceiling to a count that was taken from the
// source of its version, as the union of the calls in resources/seccomp.
func (a audited) expectPublishedFilter(t *testing.T) {
	t.Helper()
	a.expect(t, want{"layer/seccomp": "applied", "layer/no-new-privs": "applied", "surface/threads-filtered": a.number(t, "surface/threads")})
	if calls, known := map[string]int{"1.14.1": 46, "1.16.1": 50}[a.Engine.Version]; known {
		a.expect(t, want{"surface/ceiling": calls})
	}
}

func TestRealFirecracker(t *testing.T) {
	program := needPrograms(t, "firecracker") + "/firecracker"
	a := measureVM(t, "firecracker", "firecracker", program)
	a.expectPublishedFilter(t)
	a.expect(t, want{"leakage/count": 0, "layer/cap-drop": "off"})

	vm := vmTarget(t, "driver: firecracker", "path: "+program)
	root.harden(t, strings.Join(vm, " ")).expect(t, want{
		"layer/apparmor": "stackable", "layer/user-ns": "stackable", "layer/cap-drop": "stackable", "layer/pids-max": "stackable",
	})
	expectNothingLeft(t, "true", "--api-sock", vm...)
}

// A build for glibc installs a filter that allows everything.
func TestRealFirecrackerForGlibc(t *testing.T) {
	a := measureVM(t, "firecracker-glibc", "firecracker", needPrograms(t, "firecracker-glibc")+"/firecracker")
	a.expect(t, want{"layer/seccomp": "off", "surface/ceiling": "unbounded"})
	if reason := a.Checks.Get("layer/seccomp").Reason; !strings.Contains(reason, "refuses nothing") || !strings.Contains(reason, "musl") {
		t.Errorf("the empty filter is not explained: %s", reason)
	}
}

func TestRealJailer(t *testing.T) {
	dir := needPrograms(t, "firecracker")
	jailer := dir + "/jailer --uid 123 --gid 100 --cgroup-version 2 --cgroup pids.max=64"
	for name, line := range map[string]string{"jailer": jailer, "jailer-pid-ns": jailer + " --new-pid-ns"} {
		a := measureVM(t, name, "firecracker", dir+"/firecracker", "jailer: "+line)
		a.expectPublishedFilter(t)
		a.expect(t, want{"layer/cap-drop": "applied", "layer/pids-max": "applied"})
		expectNothingLeft(t, "find /sys/fs/cgroup -maxdepth 1 -type d", "--start-time-us",
			vmTarget(t, "driver: firecracker", "path: "+dir+"/firecracker", "jailer: "+line)...)
	}
	root.harden(t, strings.Join(vmTarget(t, "driver: firecracker", "path: "+dir+"/firecracker", "jailer: "+jailer), " ")).expect(t, want{
		"layer/apparmor": "stackable", "layer/user-ns": "breaks",
	})
}

// This is the set-up that Firecracker's makers recommend for production.
func TestRealJailerInspected(t *testing.T) {
	dir := needPrograms(t, "firecracker")
	const jail = "/srv/jailer/firecracker/kept/root"
	needVmlinux(t)
	root.sh(t, "mkdir -p "+jail+"; cd "+jail+"; cp "+vmlinux+" kernel; cp "+guestImage(t, "exec sleep 3600")+` initrd
		echo '{"boot-source": {"kernel_image_path": "kernel", "initrd_path": "initrd"}, "drives": [], "machine-config": {"vcpu_count": 1, "mem_size_mib": 256}}' >vm.json
		`+dir+"/jailer --id kept --exec-file "+dir+"/firecracker --uid 123 --gid 100 --new-pid-ns --daemonize --cgroup-version 2 --cgroup pids.max=64 -- --config-file vm.json")
	t.Cleanup(func() { root.sh(t, "kill -KILL $(cat "+jail+"/firecracker.pid)") })
	waitFor(t, "the guest", func() bool {
		_, err := root.script("! grep -x 'Seccomp:.0' /proc/$(cat " + jail + "/firecracker.pid)/task/*/status && grep vcpu /proc/$(cat " + jail + "/firecracker.pid)/task/*/comm")
		return err == nil
	})

	// The jail's copy is the jailed user's, and is never run.
	inspectOnly(t, "--id kept").expect(t, want{"engine/name": "firecracker", "engine/version": "unmeasured"})
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	a := inspectOnly(t, "--id kept")
	a.expectPublishedFilter(t)
	a.expect(t, want{
		"exposure/privileged": "closed", "exposure/host-root": "unmeasured", // only a probe sees a guest's files
		"engine/version": versionOf(t, "firecracker"), "engine/kernel": "guest", "cadence/restart-due": 0, "layer/cap-drop": "applied", "layer/pids-max": "applied",
	})
}

// These are the versions that the paper's products pin.
func TestRealOlderVMMs(t *testing.T) {
	measureVM(t, "firecracker-older", "firecracker", needPrograms(t, "e2b")+"/firecracker").expectPublishedFilter(t)
	measureVM(t, "cloud-hypervisor-older", "cloud-hypervisor", needPrograms(t, "arrakis")+"/cloud-hypervisor").expectUnfilteredLeader(t)
}

// Its first thread only waits, and has no filter.
func (a audited) expectUnfilteredLeader(t *testing.T) {
	t.Helper()
	a.expect(t, want{"surface/threads-filtered": a.number(t, "surface/threads") - 1, "surface/ceiling": "unbounded", "layer/seccomp": "off"})
}

func TestRealCloudHypervisor(t *testing.T) {
	program := needPrograms(t, "cloud-hypervisor") + "/cloud-hypervisor"
	a := measureVM(t, "cloud-hypervisor", "cloud-hypervisor", program)
	a.expectUnfilteredLeader(t)
	a.expect(t, want{"leak/cpuinfo-model": "leak", "leakage/count": 1, "exposure/nested-kvm": "open"})
	measureVM(t, "cloud-hypervisor-tight", "cloud-hypervisor", program, "flags: --landlock --cpus boot=1,nested=off").expect(t, want{"exposure/nested-kvm": "closed"})

	vm := vmTarget(t, "driver: cloud-hypervisor", "path: "+program)
	root.harden(t, strings.Join(vm, " ")).expect(t, want{
		"layer/seccomp": "stackable", "layer/apparmor": "stackable", "layer/user-ns": "stackable", "layer/cap-drop": "stackable",
		"layer/no-new-privs": "stackable", "layer/pids-max": "stackable",
	})
	expectNothingLeft(t, "true", "--api-socket", vm...)
}
