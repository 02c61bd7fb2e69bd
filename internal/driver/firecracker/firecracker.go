// Package firecracker boots a guest under Firecracker, directly or through its
// jailer, with the probe as its init and its serial line as the probe's streams.
package firecracker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
	"github.com/sandgauge/sandgauge/internal/driver/microvm"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// Driver launches through the program at Path.
type Driver struct {
	Path   string
	Kernel initramfs.Kernel
	Flags  microvm.Flags
	// Jailer, if set, is the jailer's program and the operator's flags for it.
	Jailer []string
}

// Check returns an error if the operator's settings cannot be used.
func (d Driver) Check() error {
	if err := d.Flags.Refuse("--config-file", "--api-sock", "--id"); err != nil || d.Jailer == nil {
		return err
	}
	return checkJailer(d.Jailer[1:])
}

// Run implements driver.Driver. The VMM is killed after the probe's last
// record: on x86, a guest that powers off leaves it running.
func (d Driver) Run(ctx context.Context, job *driver.Job) (err error) {
	if d.Kernel.Path, err = microvm.Bootable(ctx, job, d.Path, d.Kernel, [2]int{1, 17}); err != nil {
		return err
	}
	initrd, err := initramfs.Write(job)
	if err != nil {
		return err
	}
	if d.Jailer != nil {
		return d.runJailed(ctx, job, initrd)
	}
	log, errLog := job.Dir.Write(logName, strings.NewReader(""), 0o600)
	config, errConfig := job.Dir.Write(configName, settings(d.Kernel.Path, initrd, log), 0o644)
	socket, errSocket := microvm.APISocket(job)
	if err := errors.Join(errLog, errConfig, errSocket); err != nil {
		return err
	}
	microvm.LetWrite(log, 0o660)
	argv := slices.Concat([]string{d.Path}, d.arguments(config, socket))
	return process.Run(ctx, job, process.Command{Argv: argv, Disposable: true})
}

const configName, logName = "vm.json", "vmm.log"

func (d Driver) arguments(config, socket string) []string {
	return slices.Concat([]string{"--config-file", config, "--api-sock", socket}, d.Flags)
}

// settings returns the content of the configuration file.
func settings(kernel, initrd, log string) *bytes.Reader {
	type object = map[string]any
	text, _ := json.Marshal(object{ // it holds only strings and numbers
		"boot-source": object{
			"kernel_image_path": kernel, "initrd_path": initrd,
			// Only a panic may print between the probe's lines. It then resets the
			// guest through the keyboard controller, which ends the VMM.
			"boot_args": "console=ttyS0 loglevel=1 reboot=k panic=-1 i8042.noaux i8042.nomux i8042.dumbkbd",
		},
		"machine-config": object{"vcpu_count": 1, "mem_size_mib": microvm.MemoryMiB},
		"drives":         []object{}, // required even if empty
		// By default the log shares standard output with the serial line, and
		// could land in the middle of a record.
		"logger": object{"log_path": log},
	})
	return bytes.NewReader(text)
}
