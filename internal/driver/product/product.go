// Package product runs the probe through the API of a self-hosted sandbox
// product. It holds what e2b, arrakis and daytona share: the life of a launch,
// the HTTP client, and the search for the sandbox among this host's processes.
package product

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/host"
)

// Sandbox is one sandbox of a product, from before it is made until it is gone.
type Sandbox interface {
	// Create makes it, and has it expire after lifetime if the product can.
	Create(ctx context.Context, lifetime time.Duration) error
	// Upload writes text to a file in a folder that exists.
	Upload(ctx context.Context, path, text string) error
	// Exec runs a short shell command, which may be run twice, and returns its
	// output mixed with any other text.
	Exec(ctx context.Context, command string) (string, error)
	// Running reports whether the server still has it running.
	Running(ctx context.Context) (bool, error)
	// Remove deletes whatever Create made, even if Create failed, and returns
	// nil only when the server has confirmed that it is gone.
	Remove(ctx context.Context) error
	// ID is what the operator knows it by.
	ID() string
	// Owns reports whether a process of this host is its VMM or its shim.
	Owns(host.Task) bool
	// Quote is that of its Client.
	Quote(text string) string
	// Plan lists the requests of a launch, each as a method and an address.
	Plan() [][]string
}

// Driver launches through a product.
type Driver struct {
	// New returns a sandbox that will carry the given name, which is random.
	New func(name string) Sandbox
	// Undo, if set, is the command that removes a sandbox, less its name. It is
	// for a product whose sandboxes never expire, in case sandgauge is killed.
	Undo []string
	// Warn, if set, is told of a sandbox that is left behind. The error says so
	// too, but an interrupted audit shows no error.
	Warn func(string)
	// Layers gives the operator's own way to each layer, or why there is none.
	Layers map[string]tighten.Obstacle
}

const (
	// removeLimit is for the clean-up, which starts anew when a launch ends.
	removeLimit = 45 * time.Second
	// grace is how long a sandbox may outlive the launch's deadline.
	grace = time.Minute
)

// Run implements driver.Driver.
func (d Driver) Run(ctx context.Context, job *driver.Job) error {
	box := d.New(job.Dir.ID())
	if job.DryRun != nil {
		for _, request := range box.Plan() {
			job.DryRun(request)
		}
		return nil
	}
	if d.Undo != nil {
		if err := job.Dir.Undo(append(slices.Clone(d.Undo), job.Dir.ID())...); err != nil {
			return err
		}
		defer job.Dir.Undone()
	}

	lifetime := grace
	if deadline, ok := ctx.Deadline(); ok {
		lifetime += max(time.Until(deadline), 0)
	}
	s := &session{box: box, job: job, dir: "/tmp/" + job.Dir.ID(), began: time.Now()}
	err := box.Create(ctx, lifetime)
	if err == nil {
		err = explainLoss(ctx, box, s.run(ctx))
	}
	return d.remove(ctx, box, err)
}

// explainLoss tells a sandbox that has ended from a server that is failing. Each
// product gives the same answer for both.
func explainLoss(ctx context.Context, box Sandbox, err error) error {
	if _, refused := errors.AsType[*driver.Refusal](err); !refused || ctx.Err() != nil {
		return err
	}
	if running, askErr := box.Running(ctx); askErr == nil && !running {
		return &driver.Refusal{Cause: "the sandbox ended before the probe did: it expired, or was stopped or deleted"}
	}
	return err
}

// remove ends a launch whose own error is ran.
func (d Driver) remove(ctx context.Context, box Sandbox, ran error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeLimit)
	defer cancel()
	err := box.Remove(ctx)
	if err == nil {
		return ran
	}
	notice := fmt.Sprintf("The sandbox %s may still be running; delete it yourself.", box.ID())
	if d.Warn != nil {
		d.Warn(fmt.Sprintf("%s (%v)", notice, err))
	}
	return &driver.Leftover{Notice: notice, Err: ran}
}

// ErrUnsettled is the error of Remove when a create got no answer and nothing
// has come of it yet.
var ErrUnsettled = errors.New("the request to create it got no answer, and the server may yet act on it")
