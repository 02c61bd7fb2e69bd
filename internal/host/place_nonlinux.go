//go:build !linux

package host

import (
	"syscall"
	"time"
)

func changeTime(*syscall.Stat_t) time.Time { return time.Time{} }

func mountOf(string) string { return "" }
