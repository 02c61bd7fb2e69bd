package trace

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/host/filters"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// script runs 100 short processes for each line that it reads, and looks the
// line up as a file, which gives gVisor's gofer something to do.
const script = `echo ready; while read x; do i=0; while [ $i -lt 100 ]; do /busybox true; i=$((i+1)); done; test -e /$x; echo done; done`

func need(t *testing.T, program string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("runs " + program)
	}
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skip(err)
	}
	return path
}

// container returns a command that runs script under an OCI runtime.
func container(t *testing.T, runtime string, flags ...string) *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	busybox, err := os.ReadFile(need(t, "busybox"))
	if err != nil {
		t.Fatal(err)
	}
	config, _ := json.Marshal(specs.Spec{
		Version: "1.0.2",
		Root:    &specs.Root{Path: "root"},
		Process: &specs.Process{Cwd: "/", Args: []string{"/busybox", "sh", "-c", script}},
		Mounts:  []specs.Mount{{Destination: "/proc", Type: "proc", Source: "proc"}},
		Linux:   &specs.Linux{Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "mount"}, {Type: "network"}}},
	})
	_ = os.Mkdir(filepath.Join(dir, "root"), 0o755)
	for name, data := range map[string][]byte{"config.json": config, "root/busybox": busybox} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	id := fmt.Sprint("sandgauge-test-", runtime, os.Getpid())
	return exec.Command(need(t, runtime), append(flags, "--root", filepath.Join(dir, "state"), "run", "--bundle", dir, id)...)
}

func childNamed(t *testing.T, parent int, argv0 string) int {
	t.Helper()
	children, _ := listChildren()
	for _, pid := range children[parent] {
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.HasPrefix(string(line), argv0+"\x00") {
			return pid
		}
	}
	t.Fatalf("process %d has no child %s", parent, argv0)
	return 0
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

func TestRuncAgreesWithStrace(t *testing.T) {
	tr := tracer(t)
	d := converse(t, container(t, "runc"), tr.Launch)
	shell := childNamed(t, d.pid, "/busybox")
	if startup := take(t, tr).All(); startup["pivot_root"] != 1 {
		t.Errorf("start-up lacks runc's pivot_root: %v", startup)
	}

	summary := filepath.Join(t.TempDir(), "summary")
	strace := exec.Command(need(t, "strace"), "-f", "-c", "-U", "name,calls", "-o", summary, "-p", strconv.Itoa(shell))
	if err := strace.Start(); err != nil {
		t.Fatal(err)
	}
	defer strace.Process.Kill() //nolint:errcheck // it has normally ended
	idle := func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", shell))
		return !strings.Contains(string(status), "TracerPid:\t0\n") && strings.Contains(string(status), "State:\tS")
	}
	await(t, "strace", idle)
	if err := tr.Add(shell); err != nil {
		t.Fatal(err)
	}
	d.say(t, "work")
	await(t, "the shell", idle)
	got := Counts{Processes: take(t, tr).Processes[1:]}.All()
	_ = strace.Process.Signal(unix.SIGINT)
	_ = strace.Wait()

	text, _ := os.ReadFile(summary)
	want := Calls{"exit_group": 100} // strace counts a call when it returns
	for line := range strings.Lines(string(text)) {
		var name string
		var n uint64
		if _, err := fmt.Sscan(line, &name, &n); err == nil && name != "total" {
			want[name] = n
		}
	}
	// Each tool sees one end of the poll in which the shell waits for a line.
	for _, calls := range []Calls{got, want} {
		delete(calls, "poll")
		delete(calls, "ppoll")
		delete(calls, "restart_syscall")
	}
	if diff := cmp.Diff(want, got); diff != "" || got["execve"] != 100 {
		t.Errorf("%d execve; -strace +ours:\n%s", got["execve"], diff)
	}
}

// assertWithinCeiling holds the counts and the analysis against each other.
func assertWithinCeiling(t *testing.T, arch seccomp.Arch, p Process) {
	t.Helper()
	threads, err := filters.Read(t.Context(), p.PID)
	if err != nil {
		t.Fatal(err)
	}
	var stacks []seccomp.Stack
	for _, thread := range threads {
		stacks = append(stacks, thread.Stack)
	}
	ceiling, err := seccomp.CeilingOf(stacks, arch)
	if err != nil || len(p.Own) == 0 {
		t.Fatal(p, err)
	}
	for name := range p.Own {
		if !slices.Contains(ceiling.Names, name) {
			t.Errorf("process %d called %s, which is not in its ceiling", p.PID, name)
		}
	}
	t.Logf("used %d of %d, unbounded: %v", len(p.Own), len(ceiling.Names), ceiling.Unbounded)
}

func TestRunsc(t *testing.T) {
	tr := tracer(t)
	d := converse(t, container(t, "runsc", "--network=none", "--ignore-cgroups"), tr.Launch)
	if err := tr.Add(childNamed(t, d.pid, "runsc-sandbox"), childNamed(t, d.pid, "runsc-gofer")); err != nil {
		t.Fatal(err)
	}
	if startup := take(t, tr).All(); startup["seccomp"] == 0 {
		t.Errorf("start-up lacks the loading of filters: %v", startup)
	}
	d.say(t, "work")
	counts := take(t, tr)
	sentry, gofer := counts.Processes[1], counts.Processes[2]
	assertWithinCeiling(t, tr.arch, sentry)
	assertWithinCeiling(t, tr.arch, gofer)
	if sentry.Descendants["mmap"] == 0 || counts.All()["execve"] != 0 {
		t.Errorf("want the stubs' mmap, and none of the guest's execve: %v", counts)
	}
}

func TestQEMU(t *testing.T) {
	tr := tracer(t)
	cmd := exec.Command(need(t, "qemu-system-x86_64"), "-accel", "tcg", "-nodefaults", "-display", "none", "-S", "-sandbox", "on", "-qmp", "stdio")
	d := converse(t, cmd, tr.Launch)
	defer cmd.Process.Kill() //nolint:errcheck // QEMU does not end with its input
	d.say(t, `{"execute":"qmp_capabilities"}`)
	if startup := take(t, tr).All(); startup["execve"] != 1 {
		t.Errorf("start-up: %v", startup)
	}
	d.say(t, `{"execute":"cont"}`)
	p := take(t, tr).Processes[0]
	if p.Own["execve"] != 0 {
		t.Errorf("start-up is counted with the work: %v", p)
	}
	assertWithinCeiling(t, tr.arch, p)
}
