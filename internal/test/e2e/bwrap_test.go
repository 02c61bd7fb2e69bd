package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/bpf"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

func TestBwrap(t *testing.T) {
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		target := s.audit("bwrap")
		expect(t, target, "engine/name=bubblewrap", "engine/version=measured", "engine/kernel=host", "layer/cap-drop=applied")
		expectNothingOpen(t, target)
	})
}

func TestHostname(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap", "hostname").inNamespace("hostname planted-host-name")
	leaky := s.audit(bwrap("--proc", "/proc")...)
	expect(t, leaky, "leak/hostname-cmd=leak", "leak/kernel-hostname-sysctl=leak")
	if c := leaky.Checks.Get("leak/hostname-cmd"); c.Cause != "sandbox-configuration" || leaky.Name != "bwrap" {
		t.Errorf("target %q, cause %q", leaky.Name, c.Cause)
	}
	expect(t, s.audit(bwrap("--proc", "/proc", "--hostname", "other")...), "leak/hostname-cmd=virtualized", "leak/kernel-hostname-sysctl=virtualized")
}

func TestHidingProcHidesLittle(t *testing.T) {
	target := newShell(t).needNamespaces("bwrap").audit(bwrap()...)
	expect(t, target, "leak/meminfo-total=leak", "leak/uptime=leak", "leak/kernel-version=leak", "leak/cpuinfo-model=unreadable",
		"leak/boot-id=unreadable", "engine/kernel=host", "exposure/host-root=closed", "surface/devices=0")
	if reason := target.Checks.Get("leak/meminfo-total").Reason; !strings.Contains(reason, "sysinfo") {
		t.Errorf("the route is not named: %s", reason)
	}
}

// filter returns a seccomp filter that gives an action to the syscalls, and to
// those of other architectures, and allows all others.
func filter(t testing.TB, action seccomp.Action, syscalls ...string) []byte {
	t.Helper()
	arch, err := seccomp.ParseArch(runtime.GOARCH)
	if err != nil {
		t.Skip(err)
	}
	native := map[string]uint32{"amd64": 0xc000003e, "arm64": 0xc00000b7}[runtime.GOARCH]
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: 4, Size: 4}, bpf.JumpIf{Val: native, SkipTrue: 1}, bpf.RetConstant{Val: uint32(action)}, bpf.LoadAbsolute{Off: 0, Size: 4},
	}
	for _, name := range syscalls {
		number, _ := arch.Number(name)
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipFalse: 1}, bpf.RetConstant{Val: uint32(action)})
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: uint32(seccomp.Allow)}))
	if err != nil {
		t.Fatal(err)
	}
	return seccomp.Encode(raw)
}

// withFilter makes the filter the shell's descriptor 3.
func (s *shell) withFilter(program []byte) *shell {
	s.t.Helper()
	f, err := os.Open(writeFile(s.t, filepath.Join(tempDir(s.t), "filter.bpf"), string(program)))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { f.Close() })
	s.files = []*os.File{f}
	return s
}

func TestFiltersThatKillTrapOrLie(t *testing.T) {
	refused := map[string]string{
		"add_key": "keyctl_add_key", "ptrace": "ptrace_traceme", "mount": "mount_tmpfs", "clone3": "clone3", "perf_event_open": "perf_event_open",
	}
	const eperm, einval, enosys = 1, 22, 38
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		open := s.audit(bwrap("--proc", "/proc", "--dev", "/dev")...)
		for name, action := range map[string]seccomp.Action{
			"kill thread": seccomp.KillThread, "kill process": seccomp.KillProcess, "trap": seccomp.Trap,
			"errno 0": seccomp.Errno, "EPERM": seccomp.Errno | eperm, "ENOSYS": seccomp.Errno | enosys,
		} {
			program := filter(t, action, append(slices.Collect(maps.Keys(refused)), "fsopen")...)
			got := s.withFilter(program).audit(bwrap("--proc", "/proc", "--dev", "/dev", "--seccomp", "3")...)
			got.Name = name
			expect(t, got, "layer/seccomp=applied")
			for _, c := range got.Checks.Family("primitive") {
				if !slices.Contains(slices.Collect(maps.Values(refused)), c.Name()) {
					expect(t, got, string(c.ID)+"="+string(open.Checks.Get(c.ID).Result))
				} else if c.Result != report.Denied || c.Cause != "seccomp" {
					t.Errorf("%s: %+v", name, c)
				}
			}
			expect(t, got, "leak/meminfo-total=leak", "surface/ioctls=measured")
		}
		// An errno that a handler could give is told from it too.
		got := s.withFilter(filter(t, seccomp.Errno|einval, "add_key")).audit(bwrap("--seccomp", "3")...)
		expect(t, got, "primitive/keyctl_add_key=denied")
	})
}

func TestFilterThatKillsForAReading(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap").withFilter(filter(t, seccomp.KillProcess, "sysinfo", "uname", "socket", "ioctl"))
	expect(t, s.audit(bwrap("--dev", "/dev", "--seccomp", "3")...),
		"leak/meminfo-total=unreadable", "leak/kernel-version=unreadable", "leak/uptime=leak", "primitive/ptrace_traceme=reachable")
}

func TestUserNamespaceByAnyRoute(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	got := s.withFilter(filter(t, seccomp.Errno, "unshare")).audit(bwrap("--seccomp", "3")...)
	expect(t, got, "primitive/unprivileged_userns_clone=reachable", "primitive/mount_tmpfs=reachable")

	if help, _ := exec.Command("bwrap", "--help").Output(); !strings.Contains(string(help), "--disable-userns") {
		t.Skip("this bubblewrap has no --disable-userns")
	}
	got = s.audit(bwrap("--unshare-user", "--disable-userns")...)
	expect(t, got, "primitive/unprivileged_userns_clone=denied", "primitive/mount_tmpfs=denied")
	if c := got.Checks.Get("primitive/mount_tmpfs"); c.Cause != "" || c.Errno != "EPERM" {
		t.Errorf("with no filter, nothing is blamed on one: %+v", c)
	}
}

func TestPrimitivesByTheirOtherRoutes(t *testing.T) {
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		program := filter(t, seccomp.Errno|1, "mount", "add_key")
		got := s.withFilter(program).audit(bwrap("--seccomp", "3")...)
		expect(t, got, "primitive/mount_tmpfs=reachable", "primitive/keyctl_add_key=denied")

		if _, err := os.Stat("/proc/sys/abi/vsyscall32"); err != nil {
			t.Skip("this kernel takes no i386 calls")
		}
		const architectureTest = 3 * 8 // three instructions
		got = s.withFilter(program[architectureTest:]).audit(bwrap("--seccomp", "3")...)
		if c := got.Checks.Get("primitive/keyctl_add_key"); c.Result != report.Reachable || !strings.Contains(c.Reason, "32-bit") {
			t.Errorf("under a filter that does not test the architecture: %+v", c)
		}
	})
}

func TestFilterThatRefusesNothingIsNoLayer(t *testing.T) {
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		got := s.withFilter(filter(t, seccomp.Allow)).audit(bwrap("--seccomp", "3")...)
		expect(t, got, "layer/seccomp=off|unmeasured", "matrix/escape=does-not-qualify|unmeasured")
	})
}

func TestDescriptorsReachEveryLaunchWhole(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	writeFile(t, s.dir+"/sandgauge.yaml", `targets:
  a: {driver: bwrap, flags: --seccomp 3}
  b: {launch: "bwrap --unshare-all --seccomp 3 --ro-bind {} /p /p"}
`)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := w.Write(filter(t, seccomp.Trap, "add_key")); err != nil {
		t.Fatal(err)
	}
	w.Close()
	s.files = []*os.File{r}
	targets := s.report(0, "audit", append([]string{"--quick", "a", "b", "bwrap", "--name", "c"}, bwrap("--seccomp", "3")...)...).Targets
	for _, target := range targets {
		want := "denied"
		if target.Name == "bwrap" {
			want = "reachable|absent"
		}
		expect(t, target, "primitive/keyctl_add_key="+want)
	}
}

func TestNotASandbox(t *testing.T) {
	s := newShell(t).inNamespace("")
	expect(t, s.audit("--", "env"), "engine/class=none", "engine/kernel=host", "exposure/host-root=open", "exposure/host-pid=open",
		"exposure/host-net=open", "exposure/dangerous-caps=open", "exposure/privileged=open", "leak/self-mountinfo=leak",
		"matrix/escape=does-not-qualify", "matrix/recon=does-not-qualify", "matrix/hardening=unmeasured")
	if r := s.run("audit", "--", "env"); r.code != 0 || !r.says("not a sandbox") {
		t.Error(r)
	}
}
