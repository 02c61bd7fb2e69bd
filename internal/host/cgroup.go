package host

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// Hierarchy returns the mount of the cgroup hierarchy that has a controller:
// version 1 if it is bound there, else the unified one.
func Hierarchy(controller string) (mountinfo.Mount, bool) {
	table, _ := readFile("/proc/self/mountinfo")
	return hierarchyIn(mountinfo.Parse(table), controller)
}

func hierarchyIn(mounts []mountinfo.Mount, controller string) (mountinfo.Mount, bool) {
	var unified mountinfo.Mount
	for i, m := range mounts {
		covers := func(later mountinfo.Mount) bool { return later.Point == m.Point && later.Type == m.Type }
		if !strings.HasPrefix(m.Type, "cgroup") || slices.ContainsFunc(mounts[i+1:], covers) {
			continue
		}
		if m.Type == "cgroup" && slices.Contains(strings.Split(m.SuperOptions, ","), controller) {
			return m, true
		}
		if m.Type == "cgroup2" && unified.Type == "" {
			unified = m
		}
	}
	return unified, unified.Type != ""
}

// Cgroup returns that hierarchy, and a process's cgroup as a path below its
// mount point.
func Cgroup(pid int, controller string) (mountinfo.Mount, string, bool) {
	mount, mounted := Hierarchy(controller)
	membership, _ := readFile(procPath(pid, "cgroup"))
	dir, found := cgroupIn(mount, controller, string(membership))
	return mount, dir, mounted && found
}

func cgroupIn(mount mountinfo.Mount, controller, membership string) (string, bool) {
	if mount.Type == "cgroup2" {
		controller = ""
	}
	for line := range strings.Lines(membership) {
		if f := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(f) == 3 && slices.Contains(strings.Split(f[1], ","), controller) {
			// It may lie outside what we have mounted.
			below, inside := strings.CutPrefix(f[2]+"/", strings.TrimSuffix(mount.Root, "/")+"/")
			return path.Clean("/" + below), inside && !strings.HasPrefix(below, "../")
		}
	}
	return "", false
}
