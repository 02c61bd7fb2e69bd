package profile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/host/filters"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// loadedByRunc starts a container, and returns its config.json and the filters
// that the kernel holds for it.
func loadedByRunc(t *testing.T, rules *specs.LinuxSeccomp) ([]byte, seccomp.Stack) {
	t.Helper()
	if testing.Short() {
		t.Skip("launches runc")
	}
	busybox, err := exec.LookPath("busybox")
	if _, noRunc := exec.LookPath("runc"); err != nil || noRunc != nil || os.Getuid() != 0 || runtime.GOARCH != "amd64" {
		t.Skip("needs root, runc and a static busybox, on amd64")
	}
	dir := t.TempDir()
	config, _ := json.Marshal(specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: t.TempDir()},
		Process: &specs.Process{Cwd: "/", Args: []string{"/busybox", "sh", "-c", "echo; read x"}},
		Mounts:  []specs.Mount{{Destination: "/proc", Type: "proc", Source: "proc"}, {Destination: "/busybox", Source: busybox, Options: []string{"bind", "ro"}}},
		Linux:   &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "mount"}, {Type: "network"}}, Seccomp: rules},
	})
	if err := os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("runc", "--root", "state", "run", "--pid-file", "pid", fmt.Sprint("sandgauge-test-profile", os.Getpid()))
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { in.Close(); _ = cmd.Wait() }()
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	pid := 0
	for try := 0; pid == 0 && try < 2000; try++ {
		time.Sleep(5 * time.Millisecond)
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		pid, _ = strconv.Atoi(string(text))
	}
	threads, err := filters.Read(t.Context(), pid)
	if err != nil {
		t.Fatal(err)
	}
	return config, threads[0].Stack
}

// fates maps each syscall that gets through to its condition. It leaves out those
// after futex_waitv, which the installed libseccomp may not know.
func fates(t *testing.T, stack seccomp.Stack, overlapping []string) map[string]string {
	t.Helper()
	a, err := seccomp.Analyze(stack, seccomp.AMD64)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string]string{"unbounded": fmt.Sprint(a.Unbounded)}
	for _, surface := range a.Surfaces {
		for _, call := range surface.Syscalls {
			if n, _ := seccomp.AMD64.Number(call.Name); n <= 449 && !strings.HasSuffix(call.Name, "probe") {
				all[fmt.Sprint(surface.Arch, " ", call.Name)] = call.Condition
			}
			if slices.Contains(overlapping, call.Name) {
				all[fmt.Sprint(surface.Arch, " ", call.Name)] = "as the runtime picks"
			}
		}
	}
	return all
}

func assertAgreesWithRunc(t *testing.T, rules *specs.LinuxSeccomp) {
	t.Helper()
	config, loaded := loadedByRunc(t, rules)
	p, err := Parse(config, amd64)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(fates(t, loaded, p.Overlapping), fates(t, p.Filters[0].Stack, p.Overlapping)); diff != "" || len(p.Overlapping) > 1 {
		t.Errorf("overlapping: %v; -runc +ours:\n%s", p.Overlapping, diff)
	}
}

func TestDefaultProfilesAgreeWithRunc(t *testing.T) {
	for _, name := range []string{"moby-default.json", "container-libs-seccomp.json"} {
		t.Run(name, func(t *testing.T) {
			var rules specs.LinuxSeccomp
			var selectors containerProfile
			if data := upstream(t, name); json.Unmarshal(data, &rules) != nil || json.Unmarshal(data, &selectors) != nil {
				t.Fatal("not a profile")
			}
			all := slices.Clone(rules.Syscalls)
			rules.Syscalls, rules.Architectures = nil, []specs.Arch{specs.ArchX86_64, specs.ArchX86, specs.ArchX32}
			for i, r := range selectors.Syscalls {
				if r.applies(seccomp.AMD64, nil) {
					rules.Syscalls = append(rules.Syscalls, all[i])
				}
			}
			assertAgreesWithRunc(t, &rules)
		})
	}
}

func TestRulePrecedenceAgreesWithRunc(t *testing.T) {
	type arg = specs.LinuxSeccompArg
	rule := func(name string, action specs.LinuxSeccompAction, args ...arg) specs.LinuxSyscall {
		return specs.LinuxSyscall{Names: []string{name}, Action: action, Args: args}
	}
	is := func(index uint, value uint64) arg { return arg{Index: index, Value: value, Op: specs.OpEqualTo} }
	for _, arches := range [][]specs.Arch{nil, {specs.ArchX86}, {specs.ArchX32}} {
		assertAgreesWithRunc(t, &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Architectures: arches, Syscalls: []specs.LinuxSyscall{
			rule("acct", specs.ActAllow), rule("acct", specs.ActErrno),
			rule("swapon", specs.ActLog), rule("swapon", specs.ActErrno),
			rule("swapoff", specs.ActErrno), rule("swapoff", specs.ActLog),
			rule("reboot", specs.ActErrno, is(0, 1)), rule("reboot", specs.ActLog),
			rule("syslog", specs.ActKillProcess), rule("syslog", specs.ActLog, is(0, 1)),
			rule("flock", specs.ActErrno, is(0, 1), is(0, 2), is(1, 3)),
			rule("kcmp", specs.ActTrap, is(0, 1), arg{Index: 3, Value: 0xf0, ValueTwo: 0x1f, Op: specs.OpMaskedEqual}),
			rule("tee", specs.ActErrno, arg{Index: 2, Value: 1<<32 | 5, Op: specs.OpGreaterEqual}),
			rule("socket", specs.ActErrno, is(0, 40)), rule("shmget", specs.ActErrno),
		}})
	}
}

func TestLongProfilesAgreeWithRunc(t *testing.T) {
	for count, arches := range map[uint64][]specs.Arch{900: {specs.ArchX86, specs.ArchX32}, 2500: nil} {
		rules := &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Architectures: arches}
		for i := range count {
			request := specs.LinuxSeccompArg{Index: 1, Value: 0x40086000 + 7*i, Op: specs.OpEqualTo}
			rules.Syscalls = append(rules.Syscalls, specs.LinuxSyscall{Names: []string{"ioctl"}, Action: specs.ActErrno, Args: []specs.LinuxSeccompArg{request}})
		}
		config, loaded := loadedByRunc(t, rules)
		p, err := Parse(config, amd64)
		if err != nil {
			t.Fatal(err)
		}
		for request := uint64(0x40086000); request < 0x40086000+8*count; request += 400 {
			want, _ := seccomp.Decide(loaded, seccomp.AMD64, "ioctl", 0, request)
			if got, err := seccomp.Decide(p.Filters[0].Stack, seccomp.AMD64, "ioctl", 0, request); err != nil || got != want {
				t.Errorf("%d rules, request %#x: got %v, %v, and runc's filter gives %v", count, request, got, err, want)
			}
		}
	}
}
