package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/lab/planted"
)

const (
	emulator = "qemu-system-x86_64"
	// bootLimit is added to the tests' own time limit.
	bootLimit = 5 * time.Minute
)

// machine returns the lab host's command line. It is emulated in software, so
// it never opens the real /dev/kvm, and yet has a working one of its own.
// Nothing is written to the cached disk, so several can run at once.
func machine(base string) []string {
	return []string{
		// With several processors, QEMU 7.2 can run code that another has just
		// patched, and the kernel dies on a breakpoint that is no longer there.
		emulator, "-accel", "tcg", "-M", "q35", "-smp", "1", "-m", "4096",
		// With these features, programs copy memory in a way that is emulated a
		// byte at a time.
		"-cpu", "max,la57=off,erms=off,fsrm=off",
		"-nodefaults", "-no-user-config", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(base, "kernel"), "-initrd", filepath.Join(base, "initrd"),
		"-append", "root=/dev/vda rw init=/sbin/lab-init console=ttyS0 quiet panic=-1 no_timer_check " +
			// These only save emulation time, on a machine that has nothing to guard.
			"mitigations=off cryptomgr.notests init_on_alloc=0 norandmaps transparent_hugepage=never",
		"-drive", "if=none,id=root,format=raw,snapshot=on,file=" + strings.ReplaceAll(filepath.Join(base, "root.img"), ",", ",,"),
		"-device", "virtio-blk-pci,drive=root,serial=" + planted.VirtioSerial,
		"-drive", "if=none,id=files,format=raw,readonly=on,file=files.tar", "-device", "virtio-blk-pci,drive=files",
		// The paper reads a serial where only an NVMe disk has one.
		"-blockdev", "null-co,node-name=empty,size=73400320,read-zeroes=on", "-device", "nvme,drive=empty,serial=" + planted.DiskSerial,
		"-smbios", "type=1,product=" + planted.Product + ",uuid=" + planted.ProductUUID,
		"-smbios", "type=2,serial=" + planted.BoardSerial,
		"-serial", "file:console.log", "-chardev", "stdio,id=job,signal=off", "-serial", "chardev:job",
	}
}

func boot(ctx context.Context, base, work string, opt options, allowedSkips string) error {
	ctx, cancel := context.WithTimeout(ctx, opt.timeout+bootLimit)
	defer cancel()
	argv := machine(base)
	if opt.cluster {
		argv = append(argv, "-drive", "if=none,id=cluster,format=raw,readonly=on,file=cluster.img", "-device", "virtio-blk-pci,drive=cluster")
	}
	if opt.programs != "" {
		argv = append(argv, "-drive", "if=none,id=programs,format=raw,readonly=on,file=programs.img", "-device", "virtio-blk-pci,drive=programs")
	}
	cmd := command(ctx, work, argv...)
	cmd.Stderr = os.Stderr
	if opt.shell {
		cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
		return cmd.Run()
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}
	result := follow(out, os.Stdout)
	err = cmd.Wait()
	if result.status == "" {
		console, _ := os.ReadFile(filepath.Join(work, "console.log")) // the emulator may not have started
		return errors.Join(fmt.Errorf("the machine stopped before the tests ended; its console:\n%s", lastLines(string(console))), ctx.Err(), err)
	}
	log.Printf("%d passed, %d failed, %d skipped, in %v", result.passed, result.failed, len(result.skipped), time.Since(started).Round(time.Second))
	return result.err(allowedSkips)
}

// tally is what the tests' output amounts to.
type tally struct {
	passed, failed int
	skipped        []string
	// status is the test program's exit status, or empty if it never ended.
	status string
}

// follow copies the output of go test -v, and counts its results.
func follow(r io.Reader, w io.Writer) (t tally) {
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return t
		}
		line = strings.TrimRight(line, "\r\n")
		if status, ok := strings.CutPrefix(line, "lab: the job ended with status "); ok {
			t.status = status
			continue
		}
		fmt.Fprintln(w, line)
		// A killed audit leaves its line of progress unfinished, before the result.
		switch result, rest, _ := strings.Cut(line[max(strings.LastIndex(line, "--- "), 0):], ":"); result {
		case "--- PASS":
			t.passed++
		case "--- FAIL":
			t.failed++
		case "--- SKIP":
			name, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			t.skipped = append(t.skipped, name)
		}
	}
}

// err takes the text of .ci/allowed-skips, where a line starts with a test's name.
func (t tally) err(allowedSkips string) error {
	unlisted := slices.DeleteFunc(slices.Clone(t.skipped), func(name string) bool { return strings.Contains("\n"+allowedSkips, "\n"+name+" ") })
	switch {
	case t.status != "0" || t.failed > 0:
		return errors.New("the tests failed")
	case len(unlisted) > 0:
		return fmt.Errorf("a skip is a failure unless .ci/allowed-skips gives its reason: %s", strings.Join(unlisted, ", "))
	case t.passed == 0:
		return errors.New("no test ran: none matches the pattern, or they need -programs")
	}
	return nil
}
