package host

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/text/cgroupfile"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// capacity returns what this machine has.
func capacity() evidence.Capacity {
	var c evidence.Capacity
	if f := strings.Fields(setting("/proc/meminfo")); len(f) > 1 && f[0] == "MemTotal:" {
		kib, _ := strconv.Atoi(f[1])
		c.Memory = kib >> 10
	}
	c.CPU, _ = cgroupfile.CPUSet.Limit([]string{setting("/sys/devices/system/cpu/online")})
	threads, _ := strconv.Atoi(setting("/proc/sys/kernel/threads-max"))
	ids, _ := strconv.Atoi(setting("/proc/sys/kernel/pid_max"))
	c.Tasks = min(threads, ids)
	return c
}

// readLimits reads what bounds a process.
func readLimits(p *evidence.Process) {
	table, _ := readFile("/proc/self/mountinfo")
	mounts, membership := mountinfo.Parse(table), setting(procPath(p.PID, "cgroup"))
	limit := func(c cgroupfile.Controller) evidence.CgroupLimit {
		mount, mounted := hierarchyIn(mounts, c.Name)
		if dir, found := cgroupIn(mount, c.Name, membership); mounted && found {
			return tightestLimit(mount, dir, c)
		}
		return evidence.CgroupLimit{}
	}
	p.Pids, p.Limits.Memory, p.Limits.CPU = limit(cgroupfile.Pids), limit(cgroupfile.Memory), limit(cgroupfile.CPU)
	if set, quota := limit(cgroupfile.CPUSet), p.Limits.CPU; set.Cgroup != "" && (quota.Cgroup == "" || set.Max < quota.Max) {
		p.Limits.CPU.Cgroup, p.Limits.CPU.Max = set.Cgroup, set.Max
	}
	_, row, _ := strings.Cut(setting(procPath(p.PID, "limits")), "Max processes")
	if softAndHard := strings.Fields(row); len(softAndHard) > 1 {
		if n, err := strconv.Atoi(softAndHard[1]); err == nil {
			p.Limits.UserTasks = &n
		}
	}
}

// tightestLimit walks from a cgroup to the top: a limit anywhere above binds it
// too.
func tightestLimit(mount mountinfo.Mount, dir string, c cgroupfile.Controller) evidence.CgroupLimit {
	limit, files := evidence.CgroupLimit{Known: true}, c.Legacy
	if mount.Type == "cgroup2" {
		files = c.Unified
	}
	for ; ; dir = path.Dir(dir) {
		var words []string
		for _, name := range files {
			text, err := readFile(path.Join(mount.Point, dir, name))
			if words = append(words, strings.Fields(string(text))...); err != nil && !errors.Is(err, fs.ErrNotExist) {
				limit.Known = false
			}
		}
		if n, ok := c.Limit(words); ok && (limit.Cgroup == "" || n < limit.Max) {
			limit.Cgroup, limit.Max = path.Join(mount.Root, dir), n
		}
		if dir == "/" {
			return limit
		}
	}
}
