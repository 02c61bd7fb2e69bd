package host

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// Hierarchy returns the mount of the cgroup hierarchy that has a controller:
// version 1 if it is bound there, else the unified one.
func Hierarchy(controller string) (mountinfo.Mount, bool) {
	table, _ := readFile("/proc/self/mountinfo")
	var unified mountinfo.Mount
	for _, m := range mountinfo.Parse(table) {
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

func pidsLimit(pid int) evidence.PidsLimit {
	if mount, dir, ok := Cgroup(pid, "pids"); ok {
		return tightestLimit(mount, dir)
	}
	return evidence.PidsLimit{}
}

// tightestLimit walks from a cgroup to the top: a limit anywhere above binds it
// too.
func tightestLimit(mount mountinfo.Mount, dir string) evidence.PidsLimit {
	limit := evidence.PidsLimit{Known: true}
	for ; ; dir = path.Dir(dir) {
		text, err := readFile(path.Join(mount.Point, dir, "pids.max"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			limit.Known = false
		}
		if n, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && (limit.Cgroup == "" || n < limit.Max) {
			limit.Cgroup, limit.Max = path.Join(mount.Root, dir), n
		}
		if dir == "/" {
			return limit
		}
	}
}
