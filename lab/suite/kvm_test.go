//go:build lab

package suite

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/lab/planted"
)

func defaultMicrosandbox(t *testing.T) audited {
	t.Helper()
	return root.audit(t, "--quick", "--show-values", "microsandbox")
}

// A guest of an emulated host boots slowly, and msb waits only three minutes. So
// the tests that start one are not parallel.
func TestMicrosandbox(t *testing.T) {
	a := defaultMicrosandbox(t)
	a.expect(t, want{
		"engine/name": "libkrun", "engine/class": "microvm", "engine/kernel": "guest", "leakage/count": 0, "leakage/extra": 0,
		"surface/threads-filtered": 0, "surface/ceiling": "unbounded", "layer/seccomp": "off", "exposure/nested-kvm": "open",
	})
	a.expectNoGraveExposure(t)
	for _, value := range planted.All() {
		if strings.Contains(a.stdout, value) {
			t.Errorf("it leaks %s", value)
		}
	}
	if threads := a.number(t, "surface/threads"); threads < 5 || !strings.Contains(a.stdout, "msb 0.7.2") {
		t.Errorf("the VMM has %d threads, and the notes are %q", threads, a.Notes)
	}
}

func TestMicrosandboxFromAnImage(t *testing.T) {
	needDocker(t)
	root.sh(t, "docker save -o /srv/image.tar "+image+"; msb load --input /srv/image.tar")
	root.audit(t, "--quick", "--image", image, "microsandbox").expect(t, want{"engine/name": "libkrun", "engine/kernel": "guest"})
}

func TestKVMFollowUp(t *testing.T) {
	t.Parallel()
	defaultDocker(t).expect(t, want{"exposure/nested-kvm": "closed", "primitive/dev_kvm": "absent"})
	a := root.pasted(t, "docker run --device /dev/kvm "+image)
	a.expect(t, want{"exposure/nested-kvm": "open", "primitive/dev_kvm": "reachable"})
	if reason := a.Checks.Get("primitive/dev_kvm").Reason; !strings.Contains(reason, "live: KVM_GET_API_VERSION 12, KVM_GET_VCPU_MMAP_SIZE 12288") {
		t.Errorf("the follow-up says: %s", reason)
	}

	forbidden := decode(t, outcome{stdout: root.sh(t, "SANDGAUGE_NO_KVM=1 sandgauge "+strings.Join(auditArgs("--quick"), " ")+" -- docker run --device /dev/kvm "+image)})
	forbidden.expect(t, want{"exposure/nested-kvm": "unmeasured", "primitive/dev_kvm": "unmeasured"})
}

// Kata's shim can be the VMM itself. This one is sleep, holding a real VM.
func TestKataWithItsVMMBuiltIn(t *testing.T) {
	const createVM = 0xae01
	shim := t.TempDir() + "/containerd-shim-kata-v2"
	root.sh(t, "cp /usr/bin/sleep "+shim)
	kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer kvm.Close()
	fd, err := unix.IoctlRetInt(int(kvm.Fd()), createVM)
	if err != nil {
		t.Fatal(err)
	}
	vm := os.NewFile(uintptr(fd), "vm")
	defer vm.Close()
	for name, files := range map[string][]*os.File{"kata": {vm}, "": nil} {
		cmd := root.command(shim, "600")
		if cmd.ExtraFiles = files; cmd.Start() != nil {
			t.Fatal("the shim did not start")
		}
		task, _ := host.ReadTask(cmd.Process.Pid)
		if found := identify.Mediated(host.Tasks{task}); found.Engine.Name != name || len(found.Members) != len(files) {
			t.Errorf("with %d VMs it is %+v", len(files), found)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
}
