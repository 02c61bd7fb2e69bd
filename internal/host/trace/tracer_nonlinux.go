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

// Recorder cannot be started on this system.
type Recorder struct{}

// NewRecorder fails.
func NewRecorder() (*Recorder, error) { return nil, errNotLinux }

// Reset fails.
func (*Recorder) Reset() error { return errNotLinux }

// Follow does nothing.
func (*Recorder) Follow(int, []int) {}

// InWorkload is false.
func (*Recorder) InWorkload(int) bool { return false }

// Take fails.
func (*Recorder) Take() (Recording, error) { return Recording{}, errNotLinux }

// Close does nothing.
func (*Recorder) Close() error { return nil }
