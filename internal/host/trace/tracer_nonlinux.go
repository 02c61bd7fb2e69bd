//go:build !linux

package trace

import (
	"fmt"
	"os/exec"
)

var errNotLinux = fmt.Errorf("%w: it needs Linux", ErrUnsupported)

// Tracer cannot be started on this system.
type Tracer struct{}

func open() (*Tracer, error) { return nil, errNotLinux }

// Launch fails.
func (*Tracer) Launch(*exec.Cmd) error { return errNotLinux }

// Add fails.
func (*Tracer) Add(...int) error { return errNotLinux }

// Take fails.
func (*Tracer) Take() (Counts, error) { return Counts{}, errNotLinux }

// Close does nothing.
func (*Tracer) Close() error { return nil }
