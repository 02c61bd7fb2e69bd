package guest

import "syscall"

// vfork is clone(2) with no new stack. Given CLONE_VM and CLONE_VFORK, it returns first
// in the child, and in the parent once that has ended.
func vfork(flags uintptr) (pid int)

// vforkAndExecute is forkAndExecute for a child that borrows our memory, which saves
// copying an address space: under gVisor, most of what a child costs. The child writes
// over this frame, so the parent must use nothing but vfork's result.
//
//go:noinline
//go:nosplit
//go:norace
func vforkAndExecute(flags uintptr, calls []*call) (pid int) {
	if pid = vfork(flags | syscall.CLONE_VM | syscall.CLONE_VFORK); pid == 0 {
		execute(calls, getpid())
		exit()
	}
	return pid
}
