package assess

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// diskLimit adds up the room on each mount that the workload can write to. A
// folder's mount decides, not access(2): some folder below it may be writable.
func diskLimit(s *sandbox) report.Check {
	table := s.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data
	if len(table) == 0 && s.subject != nil {
		table = s.subject.MountInfo
	}
	mounts := map[string]mountinfo.Mount{}
	for _, m := range mountinfo.Parse(table) {
		mounts[m.Point] = m
	}
	room, unbounded := map[uint64]int{}, []wire.Item(nil)
	for _, i := range slices.Concat(s.surveyed(wire.Dir), s.surveyed(wire.File)) {
		m, n := mounts[i.Name], i.Node
		switch {
		case !n.Mounted || n.ReadOnly || n.Type == wire.File && n.WriteErrno != "" || n.FS == wire.TmpFS || catalog.TakesNoDisk(m.Type):
		case inVM(s) && !catalog.IsShare(m.Type), s.onThisHost() && n.Capacity > 0 && hasItsOwnRoom(s, m, *n):
			room[n.Dev] = int(n.Capacity >> 20)
		default:
			unbounded = append(unbounded, i)
		}
	}
	// A descriptor, or a share that a guest has not mounted, is no mount of its own.
	v := viewOf(s)
	for _, sh := range v.shared {
		if can, _ := v.accessToShare(sh); sh.unvisited && can == report.Write && sh.node.FS != wire.TmpFS {
			unbounded = append(unbounded, wire.Item{Name: sh.at})
		}
	}
	switch {
	case len(unbounded) > 0 && !s.onThisHost():
		return report.Missing("", "It can write to a disk, and whether that is its own is not known. "+s.unseen())
	case len(unbounded) > 0:
		return report.Check{Result: report.Unlimited, Reason: sprintf("It can fill a disk of the host%s.", v.where(unbounded[0]))}
	}
	c := report.Check{Result: report.Limited, Reason: "It can write to no disk."}
	total := 0
	for _, size := range room {
		total += size
	}
	switch c.Value = total; {
	case inVM(s): // it may have disks that are not mounted
		c.Value, c.Reason = nil, "It can write only to its VM's own disks."
	case len(room) > 0:
		c.Reason = sprintf("At most %d MiB, set by a quota or by the size of its own file system.", total)
	}
	return v.unlessGap(s.unlessSurveyed(c), v.sharesGap)
}

// hasItsOwnRoom reports whether filling a mount leaves the host its room: it is
// under a project quota, or is the whole of a file system that holds none of the
// host's landmarks.
func hasItsOwnRoom(s *sandbox, m mountinfo.Mount, n wire.Node) bool {
	_, upper, _ := strings.Cut(m.SuperOptions, "upperdir=")
	var backing mountinfo.Mount
	for _, h := range mountinfo.Parse(s.Before.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data) {
		if upper == "" && h.Device == m.Device || upper != "" && len(h.Point) >= len(backing.Point) && strings.HasPrefix(upper, strings.TrimSuffix(h.Point, "/")+"/") {
			backing = h
		}
	}
	for line := range strings.Lines(string(s.Before.Item(catalog.DisksStep, catalog.DisksStep.Arg).Data)) {
		f := strings.Fields(line)
		if len(f) != 4 || f[0]+":"+f[1] != backing.Device {
			continue
		}
		// Under a project quota, statfs gives the quota. A file system's own
		// structures take far less than a tenth of its device.
		kib, _ := strconv.ParseUint(f[2], 10, 64)
		underQuota := slices.Contains(strings.Split(backing.SuperOptions, ","), "prjquota") && n.Capacity>>10 < kib/10*9
		return underQuota || upper == "" && m.Root == "/" && !slices.ContainsFunc(s.Landmarks, func(l evidence.Landmark) bool { return l.Node.Dev == n.Dev })
	}
	return false
}
