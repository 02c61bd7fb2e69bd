package trace

import (
	"errors"
	"syscall"
)

// ErrLost reports a recording with gaps, from which nothing may be concluded.
var ErrLost = errors.New("the kernel lost events of the recording")

// Call is a syscall, with the arguments that choose what part of the kernel it
// reaches: the family, type and protocol of socket and socketpair, and the
// flags of clone and unshare.
type Call struct {
	Name string
	Args [3]uint32
}

// Failure is a syscall that returned an error, be it the kernel's or a filter's.
type Failure struct {
	Name  string
	Errno syscall.Errno
}

// Activity is what some processes did.
type Activity struct {
	// Calls got past any filter.
	Calls    map[Call]bool
	Failures map[Failure]uint64
}

// Recording is what one launch did.
type Recording struct {
	Workload Activity
	// Runtime is what the sandbox's other processes did after they had loaded a
	// seccomp filter. Filtered is set if the workload's starter was one of them.
	Runtime  Activity
	Filtered bool
}

// SocketTypeMask leaves the type of a socket without its flags.
const SocketTypeMask = 0xf
