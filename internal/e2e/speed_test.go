package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cavaliergopher/cpio"

	"github.com/sandgauge/sandgauge/internal/driver/oci"
	"github.com/sandgauge/sandgauge/internal/driver/qemu"
	"github.com/sandgauge/sandgauge/internal/host"
)

// ratio runs the two in turn, and reports the median of each and their ratio.
func ratio(b *testing.B, bare, measured func() *exec.Cmd) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, command := range []func() *exec.Cmd{bare, measured} {
			cmd := command()
			start := time.Now()
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%s: %v: %s", cmd, err, out)
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(d []time.Duration) float64 { slices.Sort(d); return d[len(d)/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), "bare-ms")
	b.ReportMetric(median(times[1]), "audit-ms")
	b.ReportMetric(median(times[1])/median(times[0]), "ratio")
}

// BenchmarkQuickAudit sets a whole `audit --quick` against the same launch of a
// static busybox that only exits.
func BenchmarkQuickAudit(b *testing.B) {
	need(b, "busybox")
	busybox, err := os.ReadFile(host.FindProgram("busybox"))
	if err != nil {
		b.Fatal(err)
	}
	for _, name := range []string{"runc", "runsc"} {
		b.Run(name, func(b *testing.B) {
			s := newShell(b).needNamespaces(name)
			d := oci.Driver{Path: host.FindProgram(name), GVisor: name == "runsc"}
			spec, _ := d.Spec()
			spec.Process.Args = []string{"/busybox", "true"}
			config, _ := json.Marshal(spec)
			writeFile(b, s.dir+"/config.json", string(config))
			writeFile(b, s.dir+"/rootfs/busybox", string(busybox))
			argv := append(d.Runtime(s.dir, spec), "run", "--bundle", s.dir, "bare-"+filepath.Base(filepath.Dir(s.dir)))
			ratio(b, func() *exec.Cmd { return exec.Command(argv[0], argv[1:]...) }, func() *exec.Cmd { return s.command("audit", "--quick", name) })
		})
	}
	b.Run("qemu", func(b *testing.B) {
		kernel, s := needQEMU(b), newShell(b)
		var archive bytes.Buffer
		w := cpio.NewWriter(&archive)
		for name, content := range map[string][]byte{"busybox": busybox, "init": []byte("#!/busybox sh\n/busybox poweroff -f\n")} {
			_ = w.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: int64(len(content))})
			_, _ = w.Write(content)
		}
		if err := w.Close(); err != nil {
			b.Fatal(err)
		}
		argv := qemu.Driver{Path: host.FindProgram(qemu.Program()), Kernel: kernel}.Line(writeFile(b, s.dir+"/initramfs", archive.String()))
		ratio(b, func() *exec.Cmd { return exec.Command(argv[0], argv[1:]...) },
			func() *exec.Cmd { return s.command("audit", "--quick", "qemu", "--kernel", kernel) })
	})
}
