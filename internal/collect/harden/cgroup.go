package harden

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/host"
)

// limits gives the cgroup controller behind each limit, and its setting in a unit.
var limits = map[string]struct{ controller, setting string }{
	tighten.Pids: {"pids", "TasksMax="}, tighten.Memory: {"memory", "MemoryMax="}, tighten.CPU: {"cpu", "CPUQuota="},
}

// cgroupParent returns the nearest cgroup, from ours upwards, whose children have
// the controllers and in which we may make one, and whether it is of version 1.
// They must share a hierarchy.
func cgroupParent(controllers ...string) (parent string, v1 bool, err error) {
	mount, own, ok := host.Cgroup(os.Getpid(), controllers[0])
	for dir := own; ok; dir = path.Dir(dir) {
		parent, v1 = path.Join(mount.Point, dir), mount.Type == "cgroup"
		enabled, _ := os.ReadFile(parent + "/cgroup.subtree_control")
		lacks := slices.ContainsFunc(controllers, func(c string) bool { return !slices.Contains(strings.Fields(string(enabled)), c) })
		if (v1 || !lacks) && unix.Access(parent+"/cgroup.procs", unix.W_OK) == nil {
			return parent, v1, nil
		}
		ok = dir != "/"
	}
	return "", false, errors.New("this user may not make a cgroup")
}

// makeCgroups returns the folders of new cgroups that have the limits: one for
// each hierarchy.
func (t *trial) makeCgroups(changes tighten.Changes) (folders []string, err error) {
	hierarchies := map[string]tighten.Changes{}
	for _, c := range changes {
		mount, _, _ := host.Cgroup(os.Getpid(), limits[c.Kind].controller)
		hierarchies[mount.Point] = append(hierarchies[mount.Point], c)
	}
	for _, changes := range hierarchies {
		folder, err := t.makeCgroup(changes)
		if err != nil {
			return nil, err
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

func (t *trial) makeCgroup(changes tighten.Changes) (string, error) {
	var controllers []string
	for _, c := range changes {
		controllers = append(controllers, limits[c.Kind].controller)
	}
	parent, v1, err := cgroupParent(controllers...)
	if err != nil {
		return "", err
	}
	d, err := t.dir()
	if err != nil {
		return "", err
	}
	cgroup := path.Join(parent, d.ID())
	if err := d.Undo(host.FindProgram("rmdir"), cgroup); err != nil {
		return "", err
	}
	err = os.Mkdir(cgroup, 0o755)
	set := func(file string, value int64) {
		// A kernel that does not account for swap lacks its file.
		if _, statErr := os.Stat(cgroup + "/" + file); err == nil && (!strings.Contains(file, "sw") || !errors.Is(statErr, fs.ErrNotExist)) {
			err = os.WriteFile(cgroup+"/"+file, fmt.Append(nil, value), 0o644)
		}
	}
	for _, c := range changes {
		switch {
		case c.Kind == tighten.Pids:
			set("pids.max", c.Amount)
		case c.Kind == tighten.Memory && v1:
			set("memory.limit_in_bytes", c.Amount<<20)
			set("memory.memsw.limit_in_bytes", c.Amount<<20)
		case c.Kind == tighten.Memory:
			set("memory.max", c.Amount<<20)
			set("memory.swap.max", 0)
		case v1:
			set("cpu.cfs_quota_us", c.Amount*tighten.CPUPeriod)
		default:
			set("cpu.max", c.Amount*tighten.CPUPeriod)
		}
	}
	return cgroup, err
}
