// Package cputime times benchmarks by a clock that other work on the machine
// does not distort.
package cputime

import (
	"syscall"
	"time"
)

// Used returns the processor time that this process has had.
func Used() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for ourselves
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
