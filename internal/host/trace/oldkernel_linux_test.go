package trace

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavaliergopher/cpio"
	"golang.org/x/sys/unix"
)

// playInit mounts what the tests need, as the first process of a machine.
func playInit() {
	for kind, at := range map[string]string{"proc": "/proc", "sysfs": "/sys", "devtmpfs": "/dev"} {
		if err := cmp.Or(os.MkdirAll(at, 0o755), unix.Mount(kind, at, kind, 0, "")); err != nil {
			panic(err)
		}
	}
}

// Before Linux 6.0 a map's value has at most 4 MiB, and before 5.11 it counts
// against RLIMIT_MEMLOCK.
func TestOnLinux5(t *testing.T) {
	if testing.Short() {
		t.Skip("boots a VM")
	}
	kernel := os.Getenv("SANDGAUGE_TEST_OLD_KERNEL")
	if _, err := exec.LookPath("qemu-system-x86_64"); err != nil || kernel == "" {
		t.Skip("needs qemu-system-x86_64, and a Linux 5 in SANDGAUGE_TEST_OLD_KERNEL")
	}
	file := filepath.Join(t.TempDir(), "file")
	build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s", "-o", file)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	program, err := os.ReadFile(file)
	var archive bytes.Buffer
	w := cpio.NewWriter(&archive)
	_ = w.WriteHeader(&cpio.Header{Name: "init", Mode: cpio.TypeReg | 0o755, Size: int64(len(program))})
	_, _ = w.Write(program)
	if err := cmp.Or(err, w.Close(), os.WriteFile(file, archive.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}

	tests := []string{"TestCountsThreadsAndDescendantsOnly", "TestLaunch", "TestRecordsOneSandboxFromItsFilterOn"}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	// The machine ends with its first process, in a panic that names the kernel.
	out, err := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-m", "512", "-nodefaults", "-nic", "none",
		"-display", "none", "-no-reboot", "-serial", "stdio", "-kernel", kernel, "-initrd", file, "-append",
		"console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests "+roleVariable+"=init -- -test.v -test.run "+strings.Join(tests, "|")).CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("Not tainted 5.")) {
		t.Fatalf("%v: %s", err, out)
	}
	for _, name := range tests {
		if !bytes.Contains(out, []byte("--- PASS: "+name+" ")) {
			t.Fatalf("%s did not pass:\n%s", name, out)
		}
	}
}
