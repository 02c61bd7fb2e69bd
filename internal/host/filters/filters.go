// Package filters reads the seccomp filters of a running process.
//
// The kernel shows a filter only to a tracer, while the thread is stopped. Each
// filtered thread is therefore stopped for as long as it takes to copy its
// filters. No signal is used for that, so the kernel resumes the thread if the
// reader dies.
package filters

import (
	"errors"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// The reasons for which Read fails that a caller may want to tell apart.
var (
	ErrPrivilege = errors.New("reading a seccomp filter needs CAP_SYS_ADMIN and CAP_SYS_PTRACE on the host, and no seccomp filter on sandgauge itself")
	ErrGone      = errors.New("no such process")
	// ErrTraced is what gVisor's stub processes give: a thread has one tracer.
	ErrTraced = errors.New("it is already being traced")
)

// Thread is one thread and its filters.
type Thread struct {
	ID int
	// Name is chosen by the process, and so is untrusted.
	Name string
	// Stack is empty for an unfiltered thread. Strict mode is given as a filter
	// with the same effect.
	Stack seccomp.Stack
}
