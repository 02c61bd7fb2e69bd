package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cavaliergopher/cpio"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver/oci"
	"github.com/sandgauge/sandgauge/internal/driver/qemu"
	"github.com/sandgauge/sandgauge/internal/files/stored"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/trace"
	"github.com/sandgauge/sandgauge/internal/probe/payload"
)

// BenchmarkFloor gives the figures of docs/performance.md. Each sets sandgauge
// beside the least that the same work could cost, and the two take turns.
func BenchmarkFloor(b *testing.B) {
	need(b, "busybox")
	busybox, err := os.ReadFile(host.FindProgram("busybox"))
	if err != nil {
		b.Fatal(err)
	}
	engines := []string{"runc", "runsc", "qemu"}
	for _, engine := range engines {
		b.Run("quick/"+engine, func(b *testing.B) {
			s := newShell(b)
			ratio(b, s.bareLaunch(engine, busybox), s.audits("--quick", engine))
		})
	}
	for _, engine := range engines {
		b.Run("full/"+engine, func(b *testing.B) {
			s := newShell(b)
			first, trial := s.bareLaunch(engine, s.workloads(engine, wire.Light, wire.Heavy)), s.bareLaunch(engine, s.workloads(engine, wire.Heavy))
			trials := s.trialsOf(engine)
			ratio(b, func() {
				first()
				for range trials {
					trial()
				}
			}, s.audits(engine))
			b.ReportMetric(float64(1+trials), "launches")
		})
	}
	b.Run("tracing", benchmarkTracing)
	for _, audit := range [][2]string{{"quick", "--quick runc"}, {"full", "runc"}, {"five", "control bwrap runc runsc qemu --kernel " + needQEMU(b)}} {
		b.Run("memory/"+audit[0], func(b *testing.B) {
			s, peak := newShell(b).needLocalEngines(), 0
			for runs := 0; b.Loop(); runs++ {
				if runs < 3 { // it hardly varies
					peak = max(peak, s.peakMemory(strings.Fields(audit[1])...))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}

// ratio runs the two in turn, and reports the mean time of each and their ratio.
// On a shared machine one run may take twice as long as the next, and the mean is
// steadier there than the median or the quickest.
func ratio(b *testing.B, floor, measured func()) {
	var ms [2]float64
	for b.Loop() {
		for i, work := range []func(){floor, measured} {
			began := time.Now()
			work()
			ms[i] += time.Since(began).Seconds() * 1000
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms[0]/float64(b.N), "floor-ms")
	b.ReportMetric(ms[1]/float64(b.N), "sandgauge-ms")
	b.ReportMetric(ms[1]/ms[0], "ratio")
}

func mustRun(t testing.TB, cmd *exec.Cmd) {
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", cmd, err, out)
	}
}

func (s *shell) audits(args ...string) func() {
	if slices.Contains(args, "qemu") {
		args = append(args, "--kernel", needQEMU(s.t))
	}
	return func() { mustRun(s.t, s.command(append([]string{"audit"}, args...)...)) }
}

// trialsOf returns how often a full audit launches an engine again.
func (s *shell) trialsOf(engine string) (n int) {
	s.audits(engine, "--evidence", "raw.json")()
	data, _ := os.ReadFile(s.dir + "/raw.json")
	doc, err := stored.Parse("raw.json", data)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, trial := range doc.Evidence.Targets[0].Trials {
		if trial.Sandbox != nil {
			n++
		}
	}
	return n
}

// workloads returns a probe that runs these workloads, and measures nothing.
func (s *shell) workloads(engine string, names ...string) []byte {
	plan := wire.Plan{Deadline: 60}
	if engine == "qemu" {
		plan.Boot = wire.BootVM
	}
	for _, name := range names {
		plan.Steps = append(plan.Steps, wire.Step{Op: wire.Workload, Arg: name})
	}
	file, _, err := payload.Probe(runtime.GOARCH, plan)
	if err != nil {
		s.t.Fatal(err)
	}
	program, _ := io.ReadAll(file)
	return program
}

// bareLaunch returns the engine's own command with sandgauge's settings, and all
// its files made beforehand. The program is busybox, which only exits, or a probe.
func (s *shell) bareLaunch(engine string, program []byte) func() {
	dir := tempDir(s.t)
	var argv []string
	if engine == "qemu" {
		files := map[string][]byte{"init": program}
		if !bytes.Contains(program, []byte("@sandgauge ")) {
			files = map[string][]byte{"busybox": program, "init": []byte("#!/busybox sh\n/busybox poweroff -f\n")}
		}
		var archive bytes.Buffer
		w := cpio.NewWriter(&archive)
		for name, content := range files {
			_ = w.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: int64(len(content))})
			_, _ = w.Write(content)
		}
		if err := w.Close(); err != nil {
			s.t.Fatal(err)
		}
		argv = qemu.Driver{Path: host.FindProgram(qemu.Program()), Kernel: needQEMU(s.t)}.Line(writeFile(s.t, dir+"/initramfs", archive.String()))
	} else {
		s.needNamespaces(engine)
		d := oci.Driver{Path: host.FindProgram(engine), GVisor: engine == "runsc"}
		spec, _ := d.Spec()
		spec.Process.Args = []string{"/true"} // busybox goes by its name
		config, _ := json.Marshal(spec)
		writeFile(s.t, dir+"/config.json", string(config))
		writeFile(s.t, dir+"/rootfs/true", string(program))
		argv = append(d.Runtime(dir, spec), "run", "--bundle", dir, fmt.Sprint("bare-", os.Getpid()))
	}
	return func() { mustRun(s.t, exec.Command(argv[0], argv[1:]...)) }
}

// benchmarkTracing counts a dd that makes two system calls for each byte.
func benchmarkTracing(b *testing.B) {
	needRoot(b)
	const calls = 4_000_000
	dd := func(start func(*exec.Cmd) error) {
		cmd := exec.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=1", fmt.Sprint("count=", calls/2))
		if err := errors.Join(start(cmd), cmd.Wait()); err != nil {
			b.Fatal(err)
		}
	}
	// Attaching and detaching are part of the cost.
	ratio(b, func() { dd((*exec.Cmd).Start) }, func() {
		tracer, err := trace.Start()
		if err != nil {
			b.Fatal(err)
		}
		defer tracer.Close()
		dd(tracer.Launch)
		if counts, _ := tracer.Take(); counts.All()["write"] < calls/2 {
			b.Fatalf("counted %v", counts.All())
		}
	})
}

// peakMemory returns the most that an audit had resident, in bytes. The report
// is longer than the pipe holds, so the program is still there, with all its work
// done, when the first byte arrives. Its rusage would count the engines too.
func (s *shell) peakMemory(args ...string) int {
	cmd := s.command(append([]string{"audit", "--format", "json"}, args...)...)
	out, err := cmd.StdoutPipe()
	if err == nil {
		_, err = unix.FcntlInt(out.(*os.File).Fd(), unix.F_SETPIPE_SZ, 4096)
	}
	if err = errors.Join(err, cmd.Start()); err != nil {
		s.t.Fatal(err)
	}
	_, _ = out.Read(make([]byte, 1))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, _ = io.Copy(io.Discard, out)
	var kib int
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kib); errors.Join(err, cmd.Wait()) != nil {
		s.t.Fatalf("no peak (%v), %v", err, cmd.ProcessState)
	}
	return kib << 10
}
