package guest

import "golang.org/x/sys/unix"

// A 64-bit program can also make i386's system calls, which have other numbers.
// A filter that does not test the architecture lets them by.

// compatMemory keeps a batch's addresses within 32 bits.
const compatMemory = unix.MAP_32BIT

// compatNumbers is from the kernel's syscall_32.tbl.
var compatNumbers = map[uintptr]uintptr{
	unix.SYS_GETPID: 20, unix.SYS_MOUNT: 21, unix.SYS_PTRACE: 26, unix.SYS_CLONE: 120, unix.SYS_ADD_KEY: 286, unix.SYS_UNSHARE: 310,
	unix.SYS_PERF_EVENT_OPEN: 336, unix.SYS_BPF: 357, unix.SYS_SOCKET: 359,
	unix.SYS_USERFAULTFD: 374, unix.SYS_IO_URING_SETUP: 425, unix.SYS_FSOPEN: 430, unix.SYS_CLONE3: 435,
}

// compatCall returns a negated errno for a failure.
//
//go:noescape
func compatCall(number uintptr, args *[6]uintptr) int32
