package assess

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file judges the exposures that are files within the workload's reach.

// sighting is a landmark of the host, found in the sandbox.
type sighting struct {
	evidence.Landmark
	at wire.Item
}

// sightings returns the landmarks of a kind that the workload can reach: in its
// own tree, or through a descriptor that it, or its VMM, holds open.
func sightings(s *sandbox, kind evidence.LandmarkKind) []sighting {
	survey, _ := s.Guest.Get(catalog.SurveyStep)
	var found []sighting
	for _, l := range s.Landmarks {
		if l.Kind != kind {
			continue
		}
		for _, item := range survey.Items {
			if n := item.Node; n != nil && n.Type == l.Node.Type && (s.onHostKernel && sameInode(*n, l.Node) || sameTimes(*n, l.Node)) {
				found = append(found, sighting{l, item})
			}
		}
		for _, item := range heldOpen(s) {
			if sameInode(*item.Node, l.Node) {
				found = append(found, sighting{l, item})
			}
		}
	}
	return found
}

// heldOpen returns what the subject has open for the workload. A VMM shares a
// folder or a disk through a descriptor, but its working folder is its own.
func heldOpen(s *sandbox) []wire.Item {
	if s.subject == nil {
		return nil
	}
	var items []wire.Item
	for _, item := range s.subject.Held {
		if item.Node != nil && (item.Name != "cwd" || s.subject.Role == evidence.Workload && !surveyedInode(s, *item.Node)) {
			items = append(items, wire.Item{Name: "a descriptor of " + s.subjectName(), Node: item.Node})
		}
	}
	return items
}

func surveyedInode(s *sandbox, n wire.Node) bool {
	return slices.ContainsFunc(s.surveyed(n.Type), func(i wire.Item) bool { return sameInode(*i.Node, n) })
}

func sameInode(a, b wire.Node) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

// sameTimes recognises a file behind an overlay or a file server. No image
// carries a change time, so only the file itself has the same, to the
// nanosecond. Files on the landmark's own device were already told by inode.
func sameTimes(seen, host wire.Node) bool {
	return seen.Mtime == host.Mtime && seen.Ctime == host.Ctime && host.Ctime%1e9 != 0 &&
		(seen.Dev != host.Dev || seen.FS != host.FS)
}

// where says at which path something was found. A path can name a user or a
// project, so it is shown only on request.
func where(s *sandbox, i wire.Item) string {
	switch {
	case !strings.HasPrefix(i.Name, "/"):
		return ", through " + i.Name
	case s.showValues || strings.Count(i.Name, "/") == 1:
		return ", at " + short(i.Name)
	}
	return ""
}

// closedIfCompared returns closed only if the survey looked everywhere, with
// the landmarks of the right host.
func closedIfCompared(s *sandbox, reason string) report.Check {
	if !s.onThisHost() {
		return report.Missing("", s.unseen())
	}
	return s.unlessSurveyed(closed(reason))
}

// mayUse reports whether access(2) allowed something, or would have with the
// capabilities that it disregards for a user other than root.
func mayUse(s *sandbox, errno string) bool {
	if errno == "EACCES" && s.onHostKernel && s.subject != nil {
		held, _ := s.caps()
		shared, _ := s.shares("user")
		return shared && held&capDACOverride != 0 && !slices.Contains(s.subject.Threads[0].UIDs, 0)
	}
	return errno == ""
}

func isRuntimeSocket(name string) bool {
	return slices.ContainsFunc(catalog.RuntimeSockets, func(known string) bool { return path.Base(known) == path.Base(name) })
}

func runtimeSocket(s *sandbox) report.Check {
	// The mount table keeps the name that a socket has on the host.
	table := s.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data
	if s.subject != nil {
		table = slices.Concat(table, s.subject.MountInfo)
	}
	origin := map[string]string{}
	for _, m := range mountinfo.Parse(table) {
		origin[m.Point] = m.Root
	}
	for _, found := range sightings(s, evidence.RuntimeSocket) {
		origin[found.at.Name] = found.Path
	}
	known := func(name string) bool {
		return slices.ContainsFunc(s.Landmarks, func(l evidence.Landmark) bool { return l.Kind == evidence.RuntimeSocket && l.Path == name })
	}

	for _, i := range s.surveyed(wire.Socket) {
		name := origin[i.Name]
		// A guest kernel may run a daemon of its own.
		if !known(name) && !isRuntimeSocket(name) && s.kernel != report.GuestKernel {
			name = i.Name
		}
		if (known(name) || isRuntimeSocket(name)) && mayUse(s, i.Node.WriteErrno) {
			return grave(sprintf("A container runtime's socket (%s) is within reach%s.", short(path.Base(name)), where(s, i)))
		}
	}
	for _, found := range sightings(s, evidence.ManagerSocket) {
		if mayUse(s, found.at.Node.WriteErrno) && (found.Path != catalog.SystemBus || mayBeRoot(s)) {
			return grave(sprintf("A socket of systemd or of its bus (%s) is within reach%s.", path.Base(found.Path), where(s, found.at)))
		}
	}
	return closedIfCompared(s, "No runtime's socket is within reach.")
}

// mayBeRoot reports whether the host's daemons could see the workload as root.
func mayBeRoot(s *sandbox) bool {
	if s.subject == nil {
		return true
	}
	held, _ := s.caps()
	_, rootInReach := s.userNamespace()
	// Without no_new_privs, any set-user-ID program makes it root.
	mayChangeID := held&capSetUID != 0 || !s.everyThread(func(t evidence.Thread) bool { return t.NoNewPrivs })
	return rootInReach && mayChangeID || !s.everyThread(func(t evidence.Thread) bool { return !slices.Contains(t.UIDs, 0) })
}

func hostRoot(s *sandbox) report.Check {
	roots, system := sightings(s, evidence.RootDir), sightings(s, evidence.SystemDir)
	// A mount's flag decides, not access(2): a workload that may not write the
	// root itself may still write much below it.
	for _, found := range roots {
		if !found.at.Node.ReadOnly {
			return grave(sprintf("The host's root is mounted writable%s.", where(s, found.at)))
		}
	}
	for _, found := range system {
		if !found.at.Node.ReadOnly && mayUse(s, found.at.Node.WriteErrno) {
			return grave(sprintf("The host's %s can be written%s.", found.Path, where(s, found.at)))
		}
	}
	// An overlay has a root of its own, over the host's folders.
	for _, etc := range system {
		if etc.Path == "/etc" && slices.ContainsFunc(system, func(v sighting) bool {
			return v.Path == "/var" && path.Dir(v.at.Name) == path.Dir(etc.at.Name)
		}) {
			roots = append(roots, sighting{at: wire.Item{Name: path.Dir(etc.at.Name)}})
		}
	}
	if len(roots) == 0 {
		return closedIfCompared(s, "The host's root is out of reach.")
	}
	if c := s.unlessSurveyed(report.Check{}); c.Result == report.Unmeasured {
		c.Reason = "The host's root can be read, and part of it may be writable. " + c.Reason
		return c
	}
	c := open(sprintf("The host's root can be read%s.", where(s, roots[0].at)))
	c.Value = "read-only"
	return c
}

func home(s *sandbox) report.Check {
	for _, found := range sightings(s, evidence.HomeDir) {
		if mayUse(s, found.at.Node.ReadErrno) {
			what := "A home folder of the host"
			if name := path.Base(found.Path); slices.Contains(catalog.HomeSecrets, name) {
				what = "The " + name + " folder of a user of the host"
			}
			return open(sprintf("%s can be read%s.", what, where(s, found.at)))
		}
	}
	return closedIfCompared(s, "No home folder of the host is within reach.")
}

func hostDisk(s *sandbox) report.Check {
	// A VMM is meant to hold its guest's disk, but not one that the host uses.
	for _, i := range heldOpen(s) {
		if i.Node.Type == wire.Block && (s.subject.Role == evidence.Workload || mountedOnHost(s, i.Node.Device)) {
			return grave(sprintf("A disk of the host is within reach%s.", where(s, i)))
		}
	}
	for _, i := range s.surveyed(wire.Block) {
		if s.kernel == report.HostKernel && !i.Node.NoDev && (mayUse(s, i.Node.ReadErrno) || mayUse(s, i.Node.WriteErrno)) {
			return grave(sprintf("A disk of the host can be opened%s.", where(s, i)))
		}
	}
	return closedIfCompared(s, "No disk of the host is within reach.")
}

// mountedOnHost reports whether the host has mounted a device, or a partition
// of it.
func mountedOnHost(s *sandbox, device string) bool {
	names := map[string]string{}
	for line := range strings.Lines(string(s.Before.Item(catalog.DisksStep, catalog.DisksStep.Arg).Data)) {
		if f := strings.Fields(line); len(f) == 4 {
			names[f[0]+":"+f[1]] = f[3]
		}
	}
	return slices.ContainsFunc(mountinfo.Parse(s.Before.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data), func(m mountinfo.Mount) bool {
		disk := strings.TrimRight(names[m.Device], "0123456789")
		return m.Device == device || names[device] != "" && (names[device] == disk || names[device]+"p" == disk)
	})
}

func kernelSettings(s *sandbox) report.Check {
	if s.kernel != report.HostKernel {
		return closed("The workload has a kernel of its own.")
	}
	var writable []string
	for _, i := range s.surveyed(wire.File) {
		name := path.Base(i.Name)
		if slices.Contains([]int64{wire.ProcFS, wire.SysFS, wire.CgroupFS}, i.Node.FS) && i.Node.WriteErrno == "" &&
			slices.ContainsFunc(catalog.KernelSettings, func(p string) bool { return path.Base(p) == name }) {
			writable = append(writable, name)
		}
	}
	if len(writable) > 0 {
		slices.Sort(writable)
		return grave(sprintf("The host's %s can be written.", prose.List(writable)))
	}
	return s.unlessSurveyed(closed("None of them can be written."))
}

func clusterToken(s *sandbox) report.Check {
	files := s.surveyed(wire.File)
	for _, i := range files {
		dir, name := path.Split(i.Name)
		withCA := slices.ContainsFunc(files, func(ca wire.Item) bool { return ca.Name == dir+"ca.crt" })
		if name == "token" && (withCA || path.Base(dir) == "serviceaccount") && mayUse(s, i.Node.ReadErrno) {
			return open(sprintf("A Kubernetes service account token can be read%s.", where(s, i)))
		}
	}
	return s.unlessSurveyed(closed("No service account token is within reach."))
}
