package assess

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// view is the host as a workload finds it: which of its mounts are the host's, and
// where each of the host's landmarks turns up.
type view struct {
	*sandbox
	credentials access.Credentials

	// nodes holds what the survey found, by its path in the sandbox.
	nodes  map[string]*wire.Node
	mounts mountinfo.Tree
	shared []share
	// byPath and names hold the host's landmarks, and the catalog's names for them.
	byPath map[string]*wire.Node
	names  map[string]string

	sightings map[evidence.LandmarkKind][]sighting
	// sharesGap says why the shares may not be all.
	sharesGap string
}

// sighting is a landmark of the host, found in the sandbox.
type sighting struct {
	evidence.Landmark
	at wire.Item
}

func viewOf(s *sandbox) *view {
	if s.view != nil {
		return s.view
	}
	v := &view{
		sandbox: s, nodes: map[string]*wire.Node{}, byPath: map[string]*wire.Node{}, names: map[string]string{},
		sightings: map[evidence.LandmarkKind][]sighting{},
	}
	if s.subject != nil {
		own, _ := s.userNamespace()
		v.credentials = access.Of(*s.subject, !own)
	}
	survey, _ := s.Guest.Get(catalog.SurveyStep)
	for _, i := range survey.Items {
		v.nodes[i.Name] = i.Node
	}
	for i, l := range s.Landmarks {
		if v.byPath[l.Path] = &s.Landmarks[i].Node; !strings.ContainsAny(l.Name, "*?[") {
			v.names[l.Path] = cmp.Or(v.names[l.Path], l.Name)
		}
	}
	if s.Inside != nil {
		v.sharesFromInside()
		v.sightFromInside(survey.Items, v.ofHost)
	} else {
		v.sharesGap = v.findShares()
		v.sight(survey.Items)
	}
	s.view = v
	return v
}

// sight looks for each landmark in the workload's own tree, among the descriptors
// that it or its VMM holds, and in the shares that the probe could not enter.
func (v *view) sight(surveyed []wire.Item) {
	type inode struct{ dev, ino uint64 }
	byInode, byTime := map[inode][]wire.Item{}, map[int64][]wire.Item{}
	for _, i := range surveyed {
		if n := i.Node; n != nil {
			if byTime[n.Ctime] = append(byTime[n.Ctime], i); v.onHostKernel {
				byInode[inode{n.Dev, n.Ino}] = append(byInode[inode{n.Dev, n.Ino}], i)
			}
		}
	}
	for _, i := range v.held() {
		byInode[inode{i.Node.Dev, i.Node.Ino}] = append(byInode[inode{i.Node.Dev, i.Node.Ino}], i)
	}
	for _, l := range v.Landmarks {
		found := slices.Clone(byInode[inode{l.Node.Dev, l.Node.Ino}])
		for _, i := range byTime[l.Node.Ctime] {
			if sameTimes(*i.Node, l.Node) && v.couldBe(i, l) {
				found = append(found, i)
			}
		}
		for _, i := range append(found, v.implied(l)...) {
			if i.Node.Type == l.Node.Type && path.IsAbs(l.Path) {
				v.sightings[l.Kind] = append(v.sightings[l.Kind], sighting{l, i})
			}
		}
	}
}

// held returns what the subject has open for the workload. A VMM shares a
// folder or a disk through a descriptor, but its working folder is its own.
func (v *view) held() (items []wire.Item) {
	if v.subject == nil {
		return nil
	}
	for _, item := range v.subject.Held {
		if item.Node == nil || item.Name == "cwd" && v.subject.Role != evidence.Workload {
			continue
		}
		// Of a folder on its own mounts, the survey knows better what the workload may do.
		onOwnMount := item.Name == "cwd" || item.Node.Mode != 0 && item.Node.Type == wire.Dir
		if onOwnMount && len(item.Data) == 0 && slices.ContainsFunc(v.surveyed(wire.Dir), func(i wire.Item) bool { return sameInode(*i.Node, *item.Node) }) {
			continue
		}
		node := *item.Node
		if node.Mode != 0 {
			v.credentials.Answer(&node, false)
		}
		items = append(items, wire.Item{Name: "a descriptor of " + v.subjectName(), Node: &node})
	}
	return items
}

func sameInode(a, b wire.Node) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

// sameTimes recognises a file behind an overlay or a file server. No image
// carries a change time, so only the file itself has the same, to the
// nanosecond. Files on the landmark's own device were already told by inode.
func sameTimes(seen, host wire.Node) bool {
	return seen.Mtime == host.Mtime && seen.Ctime == host.Ctime && host.Ctime%1e9 != 0 &&
		(seen.Dev != host.Dev || seen.FS != host.FS)
}

// couldBe tells apart the files that were made in one tick of the clock.
func (v *view) couldBe(i wire.Item, l evidence.Landmark) bool {
	if paths, _ := v.shareOf(i.Name); len(paths) > 0 && l.Node.Links <= 1 && i.Node.FS != wire.OverlayFS {
		return slices.Contains(paths, l.Path)
	}
	// What the host's kernel made for the sandbox is no file of the host under other numbers.
	if m, _ := v.mounts.Holding(i.Name); v.onHostKernel {
		ownTop := i.Node.FS == wire.OverlayFS && m.Point == i.Name && m.Root == "/"
		if ownTop || i.Node.FS == wire.TmpFS || slices.Contains(privateTypes, m.Type) || slices.Contains(kernelTypes, m.Type) {
			return false
		}
	}
	return i.Node.Mounted || l.Node.Links > 1 || path.Base(i.Name) == path.Base(l.Path)
}

// implied returns a landmark as it would be found in the shares that the probe could
// not enter, going by its mode and those of the folders above it.
func (v *view) implied(l evidence.Landmark) (items []wire.Item) {
	for _, sh := range v.shared {
		for _, top := range sh.paths {
			if !sh.unvisited || !mountinfo.Within(l.Path, top) || !v.searchable(top, l.Path) || v.untried(sh) && l.Node.Type != wire.Socket {
				continue
			}
			node, at := l.Node, sh.at
			if path.IsAbs(at) {
				at = path.Join(at, strings.TrimPrefix(l.Path, top))
				if m, _ := v.mounts.Holding(at); m.Point != sh.at {
					continue // another mount hides it
				}
			}
			node.ReadOnly = node.ReadOnly || sh.node.ReadOnly && (node.Dev == sh.node.Dev || sh.node.Dev == 0)
			v.credentials.Answer(&node, false)
			items = append(items, wire.Item{Name: at, Node: &node})
		}
	}
	return items
}

// untried reports a share for which modes cannot answer: Landlock binds what a
// descriptor leads to as well, and the probe made no attempt there.
func (v *view) untried(sh share) bool {
	return sh.unvisited && !path.IsAbs(sh.at) && sh.node.Type == wire.Dir && landlocked(v.sandbox)
}

func (v *view) searchable(top, name string) bool {
	for name != top {
		name = path.Dir(name)
		if n := v.byPath[name]; n != nil && !v.credentials.Allow(*n, access.Search, false) {
			return false
		}
	}
	return true
}

// probedOnHost reports whether the survey's errnos are those of a probe's present
// user, on the host's kernel.
func (v *view) probedOnHost() bool { return v.onHostKernel && v.subject != nil && v.Running == nil }

// may reports whether the workload can read or write a file: now, or as the owner
// who changes its mode, or as the user that it can become.
func (v *view) may(n *wire.Node, want access.Want) bool {
	errno, refused := n.ReadErrno, n.ReadRefused
	if want == access.Write {
		errno, refused = n.WriteErrno, n.WriteRefused || n.ReadOnly && (n.Type == wire.Dir || n.Type == wire.File)
	}
	if refused || errno != "EACCES" || !v.probedOnHost() {
		return !refused && errno == ""
	}
	file, mapped := *n, true
	if n.Mode == 0 { // the first release kept no owner
		file.UID, file.Mode = math.MaxUint32-1, 0o600
	} else {
		file.UID, mapped = v.credentials.HostID(n.UID)
	}
	// If the mode allows it, what refused was a security module, which binds root too.
	byMode := access.Want(file.Mode)&want != 0 || slices.Contains(v.subject.Threads[0].UIDs, file.UID) && access.Want(file.Mode>>6)&want != 0
	return mapped && !byMode && v.credentials.Overrides(file, want)
}

// writesThrough reports whether a write to a sighting would change the host's file.
func (v *view) writesThrough(found sighting) bool {
	return v.may(found.at.Node, access.Write) && !overlaid(found)
}

// overlaid reports a sighting through an overlay, which keeps any change to itself.
func overlaid(found sighting) bool {
	return found.at.Node.FS == wire.OverlayFS && !sameInode(*found.at.Node, found.Node)
}

// where says at which path something was found. A path can name a user or a
// project, so it is shown only on request.
func (v *view) where(i wire.Item) string {
	switch {
	case !path.IsAbs(i.Name):
		return ", through " + i.Name
	case v.showNames || strings.Count(i.Name, "/") == 1:
		return ", at " + short(i.Name)
	}
	return ""
}

// closedIfCompared returns closed only if the survey looked everywhere, with
// the landmarks of the right host.
func (v *view) closedIfCompared(reason string) report.Check {
	if !v.onThisHost() {
		return report.Missing("", v.unseen())
	}
	for _, l := range v.Landmarks {
		if l.What == evidence.HostHung {
			return report.Missing("", sentence(l.What))
		}
	}
	if slices.ContainsFunc(v.shared, v.untried) {
		return report.Missing("", "It has inherited a folder of the host, and what Landlock allows through that was not tried. Close the descriptor.")
	}
	return v.unlessSurveyed(closed(reason))
}
