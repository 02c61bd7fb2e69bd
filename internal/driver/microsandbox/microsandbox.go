// Package microsandbox launches the probe in a libkrun microVM, through the
// user's own msb command.
package microsandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/driver/process"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

// Driver launches through the msb at Path.
type Driver struct {
	Path string
	// Flags are the operator's, for msb create.
	Flags []string
	// Image is empty for a root folder that holds only the probe.
	Image string
	// Pull allows fetching an image that is missing.
	Pull bool
}

// probePath is not under /tmp, which a tmpfs covers.
const probePath = "/sandgauge-probe"

// command pins the back end: a profile could choose the vendor's cloud.
func (d Driver) command(args ...string) []string {
	return slices.Concat([]string{"env", "MSB_BACKEND=local", d.Path}, args)
}

// Method implements tighten.Driver. Its VMM detaches, but only after the layers
// are put around it.
func (Driver) Method(report.Engine) tighten.Method { return tighten.Method{} }

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	name := job.Dir.ID()
	create, err := d.createLine(ctx, job)
	if err != nil {
		return err
	}
	// Without --stream, msb would wait for the end of the input before it starts.
	run := d.command("exec", "--stream", "--no-tty", "--quiet", name, "--", probePath)
	if job.DryRun != nil {
		job.DryRun(create)
		job.DryRun(run)
		return nil
	}

	// Even a failed boot leaves a record, and the VM outlives every msb command.
	undo := func() error {
		return process.Undo(job.Dir, []string{"HOME", "MSB_HOME"}, d.command("remove", "--force", name))
	}
	if err := undo(); err != nil {
		return err
	}
	if err := process.Boot(ctx, job, create); err != nil {
		if !d.Pull && process.Said(err, "not cached") {
			return errors.New("the image is not on this host, and nothing is fetched unless you pass --pull")
		}
		return err
	}
	inner := *job
	inner.Found = func(driver.Sandbox) { job.Found(d.find(ctx, name)) }
	err = process.Run(ctx, &inner, process.Command{Argv: run})
	return errors.Join(err, undo()) // Run takes a clean exit to mean that nothing is left
}

func (d Driver) createLine(ctx context.Context, job *driver.Job) ([]string, error) {
	probe, err := job.Install("root"+probePath, "")
	if err != nil {
		return nil, err
	}
	line := d.command("create", "--quiet", "--name", job.Dir.ID())
	if deadline, ok := ctx.Deadline(); ok { // in case sandgauge is killed
		line = append(line, "--max-duration", fmt.Sprintf("%.0fs", (time.Until(deadline)+time.Minute).Seconds()))
	}
	if d.Image != "" {
		pull := "never"
		if d.Pull {
			pull = "if-missing"
		}
		return slices.Concat(line, []string{"--pull", pull, "--copy-file", probe + ":" + probePath}, d.Flags, []string{d.Image}), nil
	}
	// The guest's agent looks up the user that it runs a command as.
	if _, err := job.Dir.Write("root/etc/passwd", strings.NewReader("root:x:0:0::/:/\n"), 0o644); err != nil {
		return nil, err
	}
	return slices.Concat(line, d.Flags, []string{strings.TrimSuffix(probe, probePath)}), nil
}

// find returns the sandbox while its probe holds. msb tells no pid, but starts
// the VMM with the sandbox's name, which is a secret of this launch.
func (d Driver) find(ctx context.Context, name string) driver.Sandbox {
	s := identify.Mediated(host.AllTasks().Family(func(t host.Task) bool {
		args := t.Args()
		i := slices.Index(args, name)
		return i > 0 && args[i-1] == "--name" && slices.Contains(args, "--sandbox-id")
	}))
	if version := d.version(ctx, s.Engine.Path); version != "" {
		s.Notes = []string{"The VMM is " + version + ". It holds its makers' own fork of libkrun, which has no upstream version."}
	}
	return s
}

// version asks the VMM's program, which need not be the msb that was called.
func (d Driver) version(ctx context.Context, vmm string) string {
	seen, errSeen := os.Stat(vmm)
	chosen, errChosen := os.Stat(d.Path)
	if errSeen != nil || errChosen != nil || !os.SameFile(seen, chosen) && !host.OnlyRootCanChange(vmm) {
		return ""
	}
	banner, _ := process.Step(ctx, []string{vmm, "--version"}, nil) // the report does without
	return regexp.MustCompile(`^msb \d[\w.+-]{0,30}`).FindString(banner)
}
