package seccomp

import "fmt"

// Action is a filter's return value: a SECCOMP_RET constant in the upper half,
// and its data in the lower.
type Action uint32

// The actions, in the kernel's order of precedence.
const (
	KillProcess Action = 0x80000000
	KillThread  Action = 0x00000000
	Trap        Action = 0x00030000
	Errno       Action = 0x00050000
	UserNotif   Action = 0x7fc00000
	Trace       Action = 0x7ff00000
	Log         Action = 0x7ffc0000
	Allow       Action = 0x7fff0000
)

const kindMask = 0xffff0000

// passing lists the actions after which the syscall may run. A tracer or a
// supervisor can let it continue, so theirs count.
var passing = [...]Action{UserNotif, Trace, Log, Allow}

// Kind returns a without its data. The kernel kills the process for a value
// that it does not know.
func (a Action) Kind() Action {
	switch kind := a & kindMask; kind {
	case KillThread, Trap, Errno, UserNotif, Trace, Log, Allow:
		return kind
	}
	return KillProcess
}

// Errno returns the error number of an Errno action, capped as by the kernel.
func (a Action) Errno() int { return min(int(a&^kindMask), 4095) }

// Passes reports whether the syscall can still run.
func (a Action) Passes() bool { return int32(a.Kind()) >= int32(UserNotif) }

// precedes reports whether a wins over b in a stack. The comparison is signed.
func (a Action) precedes(b Action) bool { return int32(a&kindMask) < int32(b&kindMask) }

func (a Action) String() string {
	switch a.Kind() {
	case KillThread:
		return "KILL_THREAD"
	case Trap:
		return "TRAP"
	case Errno:
		return fmt.Sprintf("ERRNO(%d)", a.Errno())
	case UserNotif:
		return "USER_NOTIF"
	case Trace:
		return "TRACE"
	case Log:
		return "LOG"
	case Allow:
		return "ALLOW"
	}
	return "KILL_PROCESS"
}
