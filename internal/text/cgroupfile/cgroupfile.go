// Package cgroupfile reads the limits in a cgroup's files, of version 1 or 2, as
// the kernel's admin guide describes them.
package cgroupfile

import (
	"fmt"
	"strconv"
	"strings"
)

// Controller is one that can limit a resource.
type Controller struct {
	Name string
	// Unified and Legacy are its files in version 2 and in version 1.
	Unified, Legacy []string
	// Limit takes the words of either version's files, in order. It is false if
	// they set none.
	Limit func(words []string) (int, bool)
}

// The controllers. Memory is in MiB, and processors are in thousandths.
var (
	Pids   = Controller{"pids", []string{"pids.max"}, []string{"pids.max"}, in(1)}
	Memory = Controller{"memory", []string{"memory.max"}, []string{"memory.limit_in_bytes"}, in(1 << 20)}
	CPU    = Controller{"cpu", []string{"cpu.max"}, []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}, share}
	CPUSet = Controller{"cpuset", []string{"cpuset.cpus.effective"}, []string{"cpuset.effective_cpus"}, listed}
)

func number(words []string, i int) (int, bool) {
	if i >= len(words) {
		return 0, false
	}
	n, err := strconv.Atoi(words[i])
	return n, err == nil && n >= 0
}

func in(unit int) func([]string) (int, bool) {
	return func(words []string) (int, bool) {
		n, ok := number(words, 0)
		return n / unit, ok
	}
}

func share(words []string) (int, bool) {
	quota, limited := number(words, 0)
	period, _ := number(words, 1)
	if !limited || period == 0 {
		return 0, false
	}
	return int(1000 * float64(quota) / float64(period)), true
}

// listed counts a list of processors such as "0-3,8": cpuset(7).
func listed(words []string) (n int, ok bool) {
	for span := range strings.SplitSeq(strings.Join(words, ""), ",") {
		var first, last uint16
		switch parsed, _ := fmt.Sscanf(span, "%d-%d", &first, &last); {
		case parsed == 0:
			return 0, false
		case last > first:
			n += int(last - first)
		}
		n++
	}
	return 1000 * n, true
}
