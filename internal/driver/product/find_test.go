package product_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver/product"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// shellCalled returns a copy of the shell under another name.
func shellCalled(t *testing.T, path string) string {
	t.Helper()
	if out, err := exec.Command("install", "-D", "/bin/sh", path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// waits is a script that says that it runs, and ends with its input.
const waits = "echo; read line"

func hold(t *testing.T, argv ...string) int {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}

func TestVMMIsFoundByItsSocket(t *testing.T) {
	for kind, vmm := range map[string]struct{ program, flag, socket string }{
		"e2b":     {"firecracker", "--api-sock", "/tmp/fc-ID-x1.sock"},
		"arrakis": {"cloud-hypervisor", "--api-socket", "vm-state/ID/ID.sock"},
	} {
		t.Run(kind, func(t *testing.T) {
			r, began := newRig(t, kind), time.Now()
			d, _ := products[kind].driver(r.server)
			box := d.New("sandgauge-bbbbbbbbbbbbbbbb")
			if err := box.Create(t.Context(), time.Minute); err != nil {
				t.Fatal(err)
			}
			program := shellCalled(t, filepath.Join(t.TempDir(), vmm.program))
			run := func(program, id string) int {
				return hold(t, program, "-c", waits, vmm.flag, strings.ReplaceAll(vmm.socket, "ID", id))
			}
			wantUnproven := func(why string, began time.Time) {
				if s := product.Find(box, "sg-nowhere", began); !s.HostUnproven || len(s.Members) > 0 {
					t.Errorf("%s: found %+v", why, s)
				}
			}
			run(program, box.ID()+"x")
			run("/bin/sh", box.ID())
			wantUnproven("with only a neighbour and a wrapper", began)

			pid := run(program, box.ID())
			s := product.Find(box, "sg-nowhere", began)
			if s.HostUnproven || len(s.Members) != 1 || s.Members[0].PID != pid || s.Members[0].Role != evidence.Mediator ||
				s.Engine.Name != vmm.program || s.Engine.Path != program {
				t.Errorf("found %+v, want process %d", s, pid)
			}
			wantUnproven("with a VMM older than the launch", time.Now().Add(time.Minute))
			run(program, box.ID())
			wantUnproven("with two VMMs", began)
		})
	}
}

func TestRuntimeOfANestedDaemonIsNotTheHosts(t *testing.T) {
	r, began, root := newRig(t, "daytona"), time.Now(), t.TempDir()
	d, _ := products["daytona"].driver(r.server)
	box := d.New("sandgauge-cccccccccccccccc")
	if err := box.Create(t.Context(), time.Minute); err != nil {
		t.Fatal(err)
	}
	probe := "sg-" + strconv.Itoa(os.Getpid())
	for _, name := range []string{"inner/containerd-shim-runc-v2", "inner/" + probe} {
		shellCalled(t, filepath.Join(root, name))
	}
	for name, text := range map[string]string{"runc": "the inner runc", "runtime": "", "config.json": `{"hostname": "` + box.ID() + `"}`} {
		if err := os.WriteFile(filepath.Join(root, "inner", name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	hold(t, "bwrap", "--unshare-all", "--bind", root, "/", "--ro-bind", "/usr", "/usr", "--ro-bind", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64",
		"--setenv", "PATH", "/inner:/usr/sbin", "--chdir", "/inner", "containerd-shim-runc-v2", "-c", probe+" -c '"+waits+"'; exit")

	s := product.Find(box, probe, began)
	if len(s.Members) != 2 || s.Members[0].Role != evidence.Workload || s.Engine.Name != "runc" {
		t.Fatalf("want the probe, its shim and runc, got %+v", s)
	}
	if text, err := os.ReadFile(s.Engine.Path); string(text) != "the inner runc" {
		t.Errorf("%s is not the inner runc: %v", s.Engine.Path, err)
	}
}
