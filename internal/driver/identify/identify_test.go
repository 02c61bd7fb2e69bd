package identify

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/host"
)

func TestOfProgram(t *testing.T) {
	for path, want := range map[string]string{
		"/usr/sbin/runc (deleted)": "runc", "/usr/bin/runsc.dpkg-new (deleted)": "gvisor", "/usr/bin/crun;6543ab (deleted)": "crun",
		"/memfd:crun_cloned:/proc/self/exe (deleted)": "crun", "/opt/firecracker-v1.9.0-x86_64": "firecracker",
		"/bin/runc.sh": "", "/runc/sleep": "", "": "",
	} {
		if got := OfProgram(path).Name; got != want {
			t.Errorf("%q is %q, want %q", path, got, want)
		}
	}
}

// The marks are right only if the real programs hold their own, and no other's.
func TestMarksOfInstalledEngines(t *testing.T) {
	self, _ := os.Executable()
	for _, program := range []string{"runc", "crun", "bwrap", "runsc", "qemu-system-x86_64", "sleep", self} {
		t.Run(filepath.Base(program), func(t *testing.T) {
			path := host.FindProgram(program)
			if path == "" {
				t.Skipf("%s is not installed", program)
			}
			for _, k := range engine.All {
				if got, want := (proofs{}).is(path, k), k.Name == OfProgram(path).Name; got != want && k.Shim == "" {
					t.Errorf("taken for %s: %v", k.Name, got)
				}
			}
		})
	}
}

func TestMarkAcrossChunks(t *testing.T) {
	for at := markChunk - 8; at < markChunk+2; at++ {
		text := strings.Repeat(".", at) + "needle"
		if !holdsMarks(strings.NewReader(text), []string{"nee|dle"}) || holdsMarks(strings.NewReader(text), []string{"needle", "other"}) {
			t.Errorf("wrong with the mark at %d", at)
		}
	}
}

// standIn runs a copy of the shell under a monitor's name, and returns its child.
func standIn(t *testing.T, dir, name string, args ...string) host.Task {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux")
	}
	if out, err := exec.Command("cp", "/bin/sh", filepath.Join(dir, name)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cmd := exec.Command(filepath.Join(dir, name), append([]string{"-c", "/bin/cat; :"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatalf("%s did not start", name)
	}
	t.Cleanup(func() { input.Close(); _ = cmd.Wait() })
	for range 1000 {
		if family := host.AllTasks().Family(func(p host.Task) bool { return p.PID == cmd.Process.Pid }); len(family) == 2 {
			return family[1]
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("%s has no child", name)
	return host.Task{}
}

func TestRuntimeBehindMonitor(t *testing.T) {
	for name, c := range map[string]struct{ monitor, noted, flag, want string }{
		"the shim's default":     {"containerd-shim-runc-v2", "", "", "runc"},
		"a link to another":      {"containerd-shim-runc-v2", "alias", "", "crun"},
		"one that we don't know": {"containerd-shim-runc-v2", "youki", "", ""},
		"conmon":                 {"conmon", "", "-r", "crun"},
		"no monitor":             {"other", "crun", "-r", ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, content := range map[string]string{"runc": "", "crun": "", "youki": "", "runtime": c.noted} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o755); err != nil {
					t.Fatal(err)
				}
			}
			if err := os.Symlink("crun", dir+"/alias"); err != nil {
				t.Fatal(err)
			}
			if got := Around(standIn(t, dir, c.monitor, "name", c.flag, dir+"/crun"), nil).Engine.Name; got != c.want {
				t.Errorf("the engine is %q, want %q", got, c.want)
			}
		})
	}
}

func TestMicrosandboxVMM(t *testing.T) {
	for flag, want := range map[string]string{"--sandbox-id": "libkrun", "--name": ""} {
		child := standIn(t, t.TempDir(), "msb", "machine", flag, "1")
		if got := Mediated(host.AllTasks().Family(func(p host.Task) bool { return p.PID == child.Parent })).Engine.Name; got != want {
			t.Errorf("with %s the engine is %q, want %q", flag, got, want)
		}
	}
}

func FuzzParseState(f *testing.F) {
	f.Add([]byte(`{"init_process_pid":7,"init_process_start":99}`))
	f.Add([]byte(`{"pid":7,"process-start-time":99}`))
	f.Add([]byte(`{"pid":-1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if first, ok := parseState(data); ok && (first.pid <= 0 || !bytes.Contains(data, []byte("{"))) {
			t.Errorf("%q names %+v", data, first)
		}
	})
}
