package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// These tests drive Firecracker and Cloud Hypervisor against testdata/vmm.

var buildVMM = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-o", filepath.Dir(binary)+"/vmm", "./testdata/vmm")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // a jail has no libc
	return build.CombinedOutput()
})

// vmmHost is a machine with the stand-ins installed in bin.
type vmmHost struct {
	*shell
	bin string
}

// plainKVM gives the program a /dev in which kvm is an empty file, and cgroups
// that are only folders. The machine's own are out of its reach.
const plainKVM = `mount -t tmpfs dev "$DEV"
for name in null zero urandom; do touch "$DEV/$name"; mount --bind "/dev/$name" "$DEV/$name"; done
mkdir "$DEV/pts"; mount -t devpts -o newinstance,ptmxmode=666 pts "$DEV/pts"; ln -s pts/ptmx "$DEV/ptmx"
touch "$DEV/kvm"; mount --rbind "$DEV" /dev; mount --bind "$CGROUPS" /sys/fs/cgroup
test -f /dev/kvm
`

// newVMMHost defines the target vm by the given lines of sandgauge.yaml. Only
// where /dev/kvm is an empty file does the program run without SANDGAUGE_NO_KVM.
func newVMMHost(t *testing.T, settings ...string) *vmmHost {
	t.Helper()
	kernel := needQEMU(t)
	if runtime.GOARCH != "amd64" {
		t.Skip("the stand-in emulates only x86")
	}
	h := &vmmHost{newShell(t).needNamespaces("mount", "setsid"), tempDir(t)}
	if out, err := buildVMM(); err != nil {
		t.Fatalf("building the stand-in: %v: %s", err, out)
	}
	for _, name := range []string{"firecracker", "jailer", "cloud-hypervisor"} {
		writeFile(t, h.bin+"/"+name, string(contentOf(t, filepath.Dir(binary)+"/vmm")))
	}
	if !slices.ContainsFunc(settings, func(line string) bool { return strings.HasPrefix(line, "kernel:") }) {
		settings = append(settings, "kernel: "+kernel)
	}
	writeFile(t, h.dir+"/sandgauge.yaml", "targets:\n  vm:\n    timeout: 5m\n    "+strings.Join(settings, "\n    ")+"\n")
	if err := os.Mkdir(h.bin+"/cgroups", 0o755); err != nil {
		t.Fatal(err)
	}
	h.env = append(h.env, "PATH="+h.bin+":"+os.Getenv("PATH"), "DEV="+tempDir(t), "CGROUPS="+h.bin+"/cgroups", "KERNEL="+kernel)
	return h.after("SANDGAUGE_NO_KVM=")
}

// after runs the program after a script, which sees plainKVM's /dev.
func (h *vmmHost) after(script string) *vmmHost {
	h.prefix = []string{"unshare", "--mount", "--net"}
	if os.Geteuid() != 0 {
		h.prefix = append(h.prefix, "--user", "--map-root-user")
	}
	h.prefix = append(h.prefix, "sh", "-ec", plainKVM+script+"\nexec \"$@\"", "sh")
	return h
}

func contentOf(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (h *vmmHost) has(file string) bool {
	_, err := os.Stat(h.bin + "/" + file)
	return err == nil
}

// vmms returns the live processes of the last launch. A jailed one has lost its
// environment, but each has the launch's id among its arguments.
func (h *vmmHost) vmms() host.Tasks {
	h.t.Helper()
	id := regexp.MustCompile(`sandgauge-[a-z2-7]{16}`).Find(contentOf(h.t, h.bin+"/launch"))
	return slices.DeleteFunc(host.AllTasks(), func(t host.Task) bool {
		args := t.Args()
		return t.Dead || !strings.Contains(strings.Join(args, " "), string(id)) || strings.HasPrefix(args[0], "qemu")
	})
}

func (h *vmmHost) expectGone() {
	h.t.Helper()
	for _, t := range h.vmms() {
		h.t.Errorf("left running: %q", t.Args())
		_ = syscall.Kill(t.PID, syscall.SIGKILL)
	}
	if left, _ := filepath.Glob(h.bin + "/cgroups/*/sandgauge-*"); len(left) > 0 {
		h.t.Errorf("cgroups left: %v", left)
	}
}

const jailerLine = "jailer: jailer --uid 61001 --gid 61001 --cgroup pids.max=64"

// eachVMM runs a test for each way to start one.
func eachVMM(t *testing.T, test func(t *testing.T, h *vmmHost, engine string)) {
	for name, settings := range map[string][]string{
		"fc": {"driver: firecracker"}, "jail": {"driver: firecracker", jailerLine}, "pidns": {"driver: firecracker", jailerLine + " --new-pid-ns"},
		"ch": {"driver: cloud-hypervisor", "flags: --memory size=320M --landlock"},
	} {
		t.Run(name, func(t *testing.T) {
			if strings.HasPrefix(settings[len(settings)-1], "jailer") {
				needRoot(t)
			}
			h := newVMMHost(t, settings...)
			test(t, h, strings.TrimPrefix(settings[0], "driver: "))
			h.expectGone()
		})
	}
}

func TestMicroVM(t *testing.T) {
	eachVMM(t, func(t *testing.T, h *vmmHost, engine string) {
		vm := h.audit("vm")
		expect(t, vm, "engine/name="+engine, "engine/version=1.16.1|53.0|53.0.0", "engine/class=microvm", "engine/kernel=guest",
			"leak/boot-id=virtualized", "leak/meminfo-total=virtualized", "primitive/mount_tmpfs=reachable", "layer/seccomp=off")
		expectNothingOpen(t, vm)
		if vm.StandIn || !strings.Contains(strings.Join(vm.Notes, " "), "tested with the real") {
			t.Errorf("the report does not say what the driver has met: %q", vm.Notes)
		}
		if jailed := bytes.Contains(contentOf(t, h.bin+"/launch"), []byte("--exec-file")); jailed {
			// The layers are those of the process that dropped root.
			if c := vm.Checks.Get("layer/cap-drop"); strings.Contains(c.Reason, "holds CAP_SYS_ADMIN.") || vm.Settings != report.SettingsOperator {
				t.Errorf("settings %q, and %s", vm.Settings, c.Reason)
			}
		}
	})
}

// The trial runs the VMM as another user, who must still reach its files.
func TestMicroVMHardened(t *testing.T) {
	needRoot(t)
	vm := newVMMHost(t, "driver: firecracker").report(0, "audit", "vm").Targets[0]
	expect(t, vm, "layer/user-ns=stackable", "layer/seccomp=stackable", "layer/cap-drop=stackable")
}

// The probe goes on by itself after a while, so a whole result does not show
// that its release arrived.
func TestMicroVMSerialInput(t *testing.T) {
	eachVMM(t, func(t *testing.T, h *vmmHost, _ string) {
		writeFile(t, h.bin+"/fault", "echo")
		if r := h.run("audit", "--quick", "vm"); r.code != 3 || !r.says("the guest was released") {
			t.Error(r)
		}
	})
}

func TestMicroVMSettingsFitTheSpecifications(t *testing.T) {
	eachVMM(t, func(t *testing.T, h *vmmHost, engine string) {
		schema := vmmSchema(t, engine)
		writeFile(t, h.bin+"/fault", "echo")
		h.run("audit", "--quick", "vm")
		var settings map[string]any
		if err := json.Unmarshal(contentOf(t, h.bin+"/settings"), &settings); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(settings); err != nil {
			t.Error(err)
		}
		if settings["misspelt"] = true; schema.Validate(settings) == nil {
			t.Error("the schema accepts any key")
		}
	})
}

func TestMicroVMPanic(t *testing.T) {
	for _, engine := range []string{"firecracker", "cloud-hypervisor"} {
		h := newVMMHost(t, "driver: "+engine)
		writeFile(t, h.bin+"/fault", "panic")
		if r := h.run("audit", "--quick", "vm"); r.code != 3 || !r.says("Kernel panic") || r.says("no result within") {
			t.Errorf("%s: %v", engine, r)
		}
		h.expectGone()
	}
}

func TestMicroVMStopped(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"int": syscall.SIGINT, "kill": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			eachVMM(t, func(t *testing.T, h *vmmHost, _ string) {
				writeFile(t, h.bin+"/fault", "hang")
				cmd := h.command("audit", "--quick", "vm")
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				for deadline := time.Now().Add(time.Minute); !h.has("booted") && time.Now().Before(deadline); {
					time.Sleep(10 * time.Millisecond)
				}
				_ = cmd.Process.Signal(signal)
				if err := cmd.Wait(); err == nil || !h.has("booted") {
					t.Fatalf("the guest was not stopped: %v", err)
				}
				if signal == syscall.SIGKILL {
					h.run("audit", "--quick", "--", "true") // the next run sweeps up
				}
			})
		})
	}
}

func TestMicroVMTimeout(t *testing.T) {
	h := newVMMHost(t, "driver: cloud-hypervisor")
	writeFile(t, h.bin+"/fault", "hang")
	if r := h.run("audit", "--quick", "--timeout", "2s", "vm"); r.code != 3 || !r.says("no result within 2s") {
		t.Error(r)
	}
	if h.has("launch") {
		h.expectGone()
	}
}

func TestMicroVMNotStarted(t *testing.T) {
	const fc, ch, allowed = "driver: firecracker", "driver: cloud-hypervisor", "SANDGAUGE_NO_KVM=\n"
	for _, c := range []struct {
		settings      []string
		script, cause string
	}{
		{[]string{fc}, "", "SANDGAUGE_NO_KVM forbids"},
		{[]string{fc, jailerLine}, "", "SANDGAUGE_NO_KVM forbids"},
		{[]string{ch}, "", "SANDGAUGE_NO_KVM forbids"},
		{[]string{ch}, allowed + "rm /dev/kvm", "this machine lacks"},
		{[]string{fc, "kernel: cut"}, allowed + `head -c 99999 "$KERNEL" >cut`, "version 1.16 boots no bzImage, and the guest's kernel cannot be unpacked: it is cut short"},
		{[]string{ch, "kernel: sandgauge.yaml"}, allowed, "is compressed, or no kernel"},
		{[]string{ch, "flags: --serial=null"}, allowed, "leave --serial out"},
		{[]string{ch, "flags: --unheard-of"}, allowed, "unexpected argument"},
		{[]string{fc, "flags: --config-file vm.json"}, allowed, "leave --config-file out"},
		{[]string{fc, jailerLine + " --daemonize"}, allowed, "leave --daemonize out"},
		{[]string{fc, "jailer: jailer --uid nobody"}, allowed, "needs --uid and --gid"},
		{[]string{fc, "jailer: no-jailer --uid 1 --gid 1"}, allowed, "no-jailer was not found"},
		{[]string{fc, jailerLine}, allowed + `mount -t tmpfs -o nodev tmp "$TMPDIR"`, "mounted nodev"},
	} {
		h := newVMMHost(t, c.settings...).after(c.script)
		if r := h.run("audit", "--quick", "vm"); r.code != 3 || !r.says(c.cause) || h.has("launch") {
			t.Errorf("%q: want %q and no launch, got %v", c.settings, c.cause, r)
		}
	}
}

func TestMicroVMDryRun(t *testing.T) {
	h := newVMMHost(t, "driver: firecracker", jailerLine)
	if r := h.run("audit", "--dry-run", "vm"); r.code != 0 || !r.says("--exec-file") || h.has("launch") {
		t.Error(r)
	}
}
