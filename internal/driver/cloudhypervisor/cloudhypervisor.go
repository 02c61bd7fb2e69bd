// Package cloudhypervisor boots a guest under Cloud Hypervisor, with the probe
// as its init and its serial line as the probe's streams.
package cloudhypervisor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/driver/microvm"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// Driver launches through the program at Path.
type Driver struct {
	Path   string
	Kernel initramfs.Kernel
	// Flags are added to ours. Their --cpus and --memory replace ours.
	Flags microvm.Flags
}

// Check returns an error if the operator's settings cannot be used.
func (d Driver) Check() error {
	return d.Flags.Refuse("--kernel", "--firmware", "--igvm", "--restore", "--initramfs", "--cmdline", "--serial", "--console", "--api-socket")
}

func (d Driver) line(initrd, socket string) []string {
	console := "ttyS0"
	if runtime.GOARCH == "arm64" {
		console = "ttyAMA0"
	}
	return slices.Concat([]string{
		d.Path, "--kernel", d.Kernel.Path, "--initramfs", initrd,
		// Only a panic may print between the probe's lines. The guest must then
		// stay down: one that resets is booted again.
		"--cmdline", "console=" + console + " loglevel=1 panic=0",
		"--serial", "tty", "--console", "off", "--api-socket", "path=" + socket,
	}, d.Flags.Default("--cpus", "boot=1"), d.Flags.Default("--memory", fmt.Sprintf("size=%dM", microvm.MemoryMiB)), d.Flags)
}

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) (err error) {
	if d.Kernel.Path, err = microvm.Bootable(ctx, job, d.Path, d.Kernel, [2]int{39, 0}); err != nil {
		return err
	}
	initrd, errInitrd := initramfs.Write(job)
	socket, errSocket := microvm.APISocket(job)
	if err := errors.Join(errInitrd, errSocket); err != nil {
		return err
	}
	// The serial line reads standard input only if that is a terminal.
	keyboard, terminal, err := openTerminal()
	if err != nil {
		return fmt.Errorf("there is no pseudo-terminal for the guest's serial line: %w", err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for {
			select {
			case line := <-job.Input:
				_, _ = keyboard.Write(line) // a probe that gets no release goes on by itself
			case <-ctx.Done():
				return
			}
		}
	}()
	watched := *job
	watched.Input, watched.Output = nil, &panicWatch{Writer: job.Output}
	return process.Run(ctx, &watched, process.Command{Argv: d.line(initrd, socket), Stdin: terminal, Disposable: true})
}

// panicWatch fails after the line in which the guest's kernel panics. No state
// of the VMM shows that, and the launch would last until its deadline.
type panicWatch struct {
	io.Writer
	// start is the beginning of the current line.
	start []byte
}

func (w *panicWatch) Write(p []byte) (int, error) {
	const kept = 64
	n, err := w.Writer.Write(p)
	for part := range bytes.Lines(p) {
		w.start = append(w.start, part[:min(len(part), kept-len(w.start))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		if bytes.Contains(w.start, []byte("Kernel panic - not syncing")) {
			return n, errors.New("the guest's kernel panicked")
		}
		w.start = w.start[:0]
	}
	return n, err
}
