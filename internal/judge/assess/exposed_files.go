package assess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file judges the exposures that are files within the workload's reach.

func isRuntimeSocket(name string) bool {
	return slices.ContainsFunc(catalog.RuntimeSockets, func(known string) bool { return path.Base(known) == path.Base(name) })
}

func runtimeSocket(s *sandbox) report.Check {
	v := viewOf(s)
	// The mount table keeps the name that a socket has on the host.
	table := s.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data
	if s.subject != nil {
		table = slices.Concat(table, s.subject.MountInfo)
	}
	origin := map[string]string{}
	for _, m := range mountinfo.Parse(table) {
		origin[m.Point] = m.Root
	}
	for _, found := range v.sightings[evidence.RuntimeSocket] {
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
		// One that is dead now will answer when its daemon starts.
		if permitted, _ := v.connects(i); permitted && (known(name) || isRuntimeSocket(name)) {
			return v.about(grave(sprintf("A container runtime's socket (%s) is within reach%s.", short(path.Base(name)), v.where(i))), sighting{evidence.Landmark{Path: name}, i})
		}
	}
	for _, found := range v.sightings[evidence.ManagerSocket] {
		if permitted, _ := v.connects(found.at); permitted && (found.Path != catalog.SystemBus || mayBeRoot(s)) {
			return v.about(grave(sprintf("A socket of systemd or of its bus (%s) is within reach%s.", path.Base(found.Path), v.where(found.at))), found)
		}
	}
	// The survey has not seen one that a descriptor leads to, or that only its program gives away.
	for _, found := range slices.Concat(v.sightings[evidence.RuntimeSocket], v.sightings[evidence.LiveSocket]) {
		kind, _ := catalog.SocketOf(found.Program)
		if permitted, _ := v.connects(found.at); permitted && s.kernel != report.GuestKernel && (found.Kind == evidence.RuntimeSocket || cmp.Or(found.What, kind.What) == catalog.ContainerRuntime) {
			return v.about(grave(sprintf("A container runtime's socket is within reach%s.", v.where(found.at))), found)
		}
	}
	return v.closedIfCompared("No runtime's socket is within reach.")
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
	v := viewOf(s)
	roots, system := v.sightings[evidence.RootDir], v.sightings[evidence.SystemDir]
	// A mount's flag decides, not access(2): a workload that may not write the
	// root itself may still write much below it.
	for _, found := range roots {
		if n := found.at.Node; !n.ReadOnly && !n.WriteRefused && !overlaid(found) && (!landlocked(s) || v.may(n, access.Write)) {
			return v.about(grave(sprintf("The host's root is mounted writable%s.", v.where(found.at))), found)
		}
	}
	for _, found := range system {
		if v.writesThrough(found) {
			return v.about(grave(sprintf("The host's %s can be written%s.", cmp.Or(found.Name, found.Path), v.where(found.at))), found)
		}
	}
	inSystem := v.changeable(evidence.StartupFile, evidence.StartupFolder).Where(func(g report.Grant) bool {
		return slices.ContainsFunc(catalog.SystemDirs, func(dir string) bool { return mountinfo.Within(g.Name, dir) && !g.Private })
	})
	if c := found("The host's %s can be written.", inSystem, report.Check{}); c.Items != nil {
		c.Grave = true
		return c
	}
	roots = slices.DeleteFunc(slices.Clone(roots), func(found sighting) bool { return found.at.Node.ReadRefused })
	// An overlay has a root of its own, over the host's folders.
	for _, etc := range system {
		if etc.Path == "/etc" && slices.ContainsFunc(system, func(other sighting) bool {
			return other.Path == "/var" && !other.at.Node.ReadRefused && !etc.at.Node.ReadRefused && path.Dir(other.at.Name) == path.Dir(etc.at.Name)
		}) {
			roots = append(roots, sighting{evidence.Landmark{Path: "/"}, wire.Item{Name: path.Dir(etc.at.Name), Node: &wire.Node{Type: wire.Dir, ReadOnly: true}}})
		}
	}
	if len(roots) == 0 {
		return v.closedIfCompared("The host's root is out of reach.")
	}
	if c := s.unlessSurveyed(report.Check{}); c.Result == report.Unmeasured {
		c.Reason = "The host's root can be read, and part of it may be writable. " + c.Reason
		return c
	}
	c := open(sprintf("The host's root can be read%s.", v.where(roots[0].at)))
	c.Value = "read-only"
	return v.about(c, roots[0])
}

// about gives an exposure what it found as its item.
func (v *view) about(c report.Check, found sighting) report.Check {
	kind, can := fileKind(found.at.Node), report.Read
	if found.at.Node.Type == wire.Socket {
		kind, can = report.SocketGrant, report.Connect
	} else if c.Grave {
		can = report.Write
	}
	c.Items = report.Grants{v.grant(kind, can, evidence.Landmark{Path: found.Path, Name: found.Name}, found.at.Name)}
	return c
}

func home(s *sandbox) report.Check {
	v := viewOf(s)
	for _, found := range v.sightings[evidence.HomeDir] {
		if found.Name == "~" && v.writesThrough(found) {
			return v.about(grave(sprintf("A home folder of the host can be written%s.", v.where(found.at))), found)
		}
	}
	for _, found := range v.sightings[evidence.HomeDir] {
		if v.may(found.at.Node, access.Read) {
			what := "A home folder of the host"
			if name := path.Base(found.Path); slices.Contains(catalog.HomeSecrets, name) {
				what = "The " + name + " folder of a user of the host"
			}
			return v.about(open(sprintf("%s can be read%s.", what, v.where(found.at))), found)
		}
	}
	for _, found := range slices.Concat(v.sightings[evidence.Credential], v.sightings[evidence.Folder]) {
		isKeys := found.Kind == evidence.Credential || slices.Contains(catalog.KeyFolders, found.Name)
		if isKeys && strings.HasPrefix(found.Name, "~/") && v.may(found.at.Node, access.Read) {
			return v.about(open(sprintf("A user's %s can be read%s.", found.Name, v.where(found.at))), found)
		}
	}
	return v.closedIfCompared("No home folder of the host is within reach.")
}

func hostDisk(s *sandbox) report.Check {
	v := viewOf(s)
	// A VMM is meant to hold its guest's disk, but not one that the host uses.
	for _, i := range v.held() {
		if i.Node.Type == wire.Block && (s.subject.Role == evidence.Workload || mountedOnHost(s, i.Node.Device)) {
			return grave(sprintf("A disk of the host is within reach%s.", v.where(i)))
		}
	}
	for _, i := range s.surveyed(wire.Block) {
		if s.kernel == report.HostKernel && !i.Node.NoDev && v.accessTo(i.Node) != "" {
			return grave(sprintf("A disk of the host can be opened%s.", v.where(i)))
		}
	}
	if s.onHostKernel && (s.Guest.Item(catalog.ProcessStep, wire.MadeDisk).OK() ||
		s.subject != nil && slices.ContainsFunc(s.subject.Makeable, func(i wire.Item) bool { return i.Node != nil && i.Node.Type == wire.Block })) {
		return grave("A disk of the host can be made with mknod, and opened.")
	}
	return v.closedIfCompared("No disk of the host is within reach.")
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
	v := viewOf(s)
	if s.kernel != report.HostKernel {
		return closed("The workload has a kernel of its own.")
	}
	var writable []string
	for _, i := range s.surveyed(wire.File) {
		name := path.Base(i.Name)
		if slices.Contains([]int64{wire.ProcFS, wire.SysFS, wire.CgroupFS}, i.Node.FS) && v.may(i.Node, access.Write) &&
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
	v := viewOf(s)
	files := s.surveyed(wire.File)
	for _, i := range files {
		dir, name := path.Split(i.Name)
		withCA := slices.ContainsFunc(files, func(ca wire.Item) bool { return ca.Name == dir+"ca.crt" })
		if name == "token" && (withCA || path.Base(dir) == "serviceaccount") && v.may(i.Node, access.Read) {
			return open(sprintf("A Kubernetes service account token can be read%s.", v.where(i)))
		}
	}
	return s.unlessSurveyed(closed("No service account token is within reach."))
}
