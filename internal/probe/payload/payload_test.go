package payload

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavaliergopher/cpio"

	"github.com/sandgauge/sandgauge/internal/driver/qemu"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func probeFile(t *testing.T, arch string, plan wire.Plan) []byte {
	t.Helper()
	r, size, err := Probe(arch, plan)
	if err != nil {
		t.Fatal(err)
	}
	file, _ := io.ReadAll(r)
	if int64(len(file)) != size {
		t.Fatalf("%d bytes, announced as %d", len(file), size)
	}
	return file
}

func TestProbesAreStatic(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		file := probeFile(t, arch, wire.Plan{Nonce: "THE-NONCE"})
		program, err := elf.NewFile(bytes.NewReader(file))
		if err != nil || program.Machine != machine {
			t.Fatalf("%s: %v, %v", arch, program, err)
		}
		for _, p := range program.Progs {
			if p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC {
				t.Errorf("%s needs a dynamic linker", arch)
			}
		}
		if !bytes.Contains(file, []byte("THE-NONCE")) || bytes.Contains(file, []byte(planMarker)) {
			t.Errorf("%s does not hold its plan in the one place for it", arch)
		}
	}
}

func TestWhatDoesNotFit(t *testing.T) {
	if _, _, err := Probe("riscv64", wire.Plan{}); err == nil || !strings.Contains(err.Error(), "riscv64") {
		t.Error(err)
	}
	if _, _, err := Probe("amd64", wire.Plan{Command: []string{strings.Repeat("x", wire.PlanSize)}}); err == nil {
		t.Error("an oversized plan was accepted")
	}
}

// Every other test runs the probe of the machine's own architecture.
func TestArm64ProbeOnAnArm64Kernel(t *testing.T) {
	if testing.Short() {
		t.Skip("boots a VM")
	}
	kernel := os.Getenv("SANDGAUGE_TEST_ARM64_KERNEL")
	if _, err := exec.LookPath("qemu-system-aarch64"); err != nil || kernel == "" {
		t.Skip("needs qemu-system-aarch64, and a kernel in SANDGAUGE_TEST_ARM64_KERNEL")
	}
	plan := wire.Plan{Nonce: "ARM", Boot: wire.BootVM, Deadline: 300, Steps: catalog.GuestSteps(), Landmarks: catalog.KernelSettings}
	file := probeFile(t, "arm64", plan)
	var archive bytes.Buffer
	w := cpio.NewWriter(&archive)
	_ = w.WriteHeader(&cpio.Header{Name: "init", Mode: cpio.TypeReg | 0o755, Size: int64(len(file))})
	_, _ = w.Write(file)
	initrd := filepath.Join(t.TempDir(), "initramfs")
	if err := cmp.Or(w.Close(), os.WriteFile(initrd, archive.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}

	var got evidence.Readings
	decoder := wire.NewDecoder(plan.Nonce, func(r wire.Record) { got = append(got, r) })
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	argv := qemu.Driver{Path: "qemu-system-aarch64", Kernel: kernel, Arch: "arm64"}.Line(initrd)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = decoder, os.Stderr
	if err := cmp.Or(cmd.Run(), decoder.Err()); err != nil {
		t.Fatalf("%v: %s", err, decoder.Noise())
	}
	for _, p := range catalog.Primitives {
		if item := got.Item(catalog.PrimitivesStep, p.Name); p.Rejections != nil && !item.OK() {
			t.Errorf("as root of its own kernel: %+v", item)
		}
	}
	if brand := got.Item(catalog.FactsStep, "cpuid/brand"); !strings.HasPrefix(string(brand.Data), "MIDR 0x411fd07") { // Cortex-A57
		t.Errorf("brand: %s%s", brand.Data, brand.Errno)
	}
	if links := got.Item(catalog.FactsStep, "netlink/links"); !strings.HasPrefix(string(links.Data), "lo ") {
		t.Errorf("links: %+v", links)
	}
}
