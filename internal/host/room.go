package host

import (
	"fmt"
	"math"
	"runtime"
	"syscall"
)

// descriptorsEach is the allowance for measuring one sandbox: its pipes, its
// folder, its trace and the files that are read meanwhile.
const descriptorsEach = 48

// freeDescriptors returns how many more files this process may open.
func freeDescriptors() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32)) - len(numberedEntries("/proc/self/fd"))
}

// CheckDescriptors fails if too few are free. Much of the host is read as far as
// this user may, so a file that could not be opened would pass for absent.
func CheckDescriptors() error {
	if free := freeDescriptors(); free < descriptorsEach {
		return fmt.Errorf("too few file descriptors: it may open %d more, and needs %d; raise ulimit -n", free, descriptorsEach)
	}
	return nil
}

// AtOnce returns how many sandboxes to measure at a time. More would eat into
// each other's deadlines and descriptors, and each trace takes 5 MB.
func AtOnce() int {
	return max(1, min(max(runtime.NumCPU(), 2), 4, freeDescriptors()/descriptorsEach))
}
