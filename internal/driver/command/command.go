// Package command runs the probe through a launch line that the user gives.
package command

import (
	"context"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

// Placeholder stands for the probe's path in a launch line.
const Placeholder = "{}"

// Driver launches through Argv. Without a Placeholder, the probe's path is
// added at the end.
type Driver struct {
	Argv []string
	// Descriptors are passed on under their own numbers.
	Descriptors Descriptors
}

// HasPlaceholder reports whether a launch line says where the probe goes.
func HasPlaceholder(argv []string) bool {
	return slices.ContainsFunc(argv, func(word string) bool { return strings.Contains(word, Placeholder) })
}

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	// It gets a folder of its own, which a line may mount whole.
	probe, err := job.Install("bin/probe", "")
	if err != nil {
		return err
	}
	argv := slices.Clone(d.Argv)
	if !HasPlaceholder(argv) {
		argv = append(argv, Placeholder)
	}
	for i := range argv {
		argv[i] = strings.ReplaceAll(argv[i], Placeholder, probe)
	}
	files, release, err := d.Descriptors.Open(job.Dir)
	if err != nil {
		return err
	}
	defer release()
	return process.Run(ctx, job, process.Command{Argv: argv, Probe: probe, Files: files})
}
