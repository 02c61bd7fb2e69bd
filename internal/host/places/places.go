// Package places finds the host's landmarks: where its secrets, start-up files and
// sockets are. The probe is then asked about those, and need not walk a whole home.
package places

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const (
	// maxHomes and maxPlan keep a host with thousands of users within the probe's plan.
	maxHomes = 64
	maxPlan  = wire.PlanSize * 3 / 4
	// patience is how long the search may take. A dead file server never answers.
	patience = 10 * time.Second
)

// Find returns the landmarks of this host, with the user's own places among them.
func Find(own catalog.Places) []evidence.Landmark {
	done := make(chan []evidence.Landmark, 1)
	go func() { done <- append(renamed(own), find(catalog.With(own))...) }()
	select {
	case found := <-done:
		return found
	case <-time.After(patience):
		f := newFinder()
		f.add(evidence.Landmark{Kind: evidence.RootDir}, f.root)
		f.unsearched(f.root, evidence.HostHung)
		return f.found
	}
}

func find(places catalog.Places) []evidence.Landmark {
	f := newFinder()
	f.locate()
	f.exposures()
	for _, p := range places.Credentials {
		f.secrets(evidence.Credential, p)
	}
	for _, p := range places.ProjectSecrets {
		f.secrets(evidence.ProjectSecret, p)
	}
	for _, p := range places.StartupFiles {
		f.runnable(evidence.StartupFile, evidence.StartupFolder, p)
	}
	for _, p := range places.ProjectHooks {
		f.runnable(evidence.ProjectHook, evidence.HookFolder, p)
	}
	f.sockets(places.Sockets)
	// These name the folders that are commonly shared, and show which of them a
	// Landlock rule opens, since its rules cannot be read.
	for _, pattern := range slices.Concat(catalog.TempFolders, []string{"/srv", "/mnt", "/media", "/lib64", "/dev", "/sys", "/*"}) {
		f.each(pattern, func(s spot) { f.useful[s.path] = true })
	}
	f.each(catalog.DelegatedCgroups, func(s spot) { f.add(evidence.Landmark{Kind: evidence.Folder}, s) })
	return f.finish()
}

// locate names the homes and the project, so that all below them is named so too.
func (f *finder) locate() {
	paths := []string{os.Getenv("HOME")}
	for _, lookup := range []func() (*user.User, error){user.Current, func() (*user.User, error) { return user.Lookup(os.Getenv("SUDO_USER")) }} {
		if u, err := lookup(); err == nil {
			paths = append(paths, u.HomeDir)
		}
	}
	for _, pattern := range slices.Concat(paths, catalog.HomeDirs) {
		if !path.IsAbs(pattern) {
			continue
		}
		f.follow(f.root, pattern, !slices.Contains(catalog.HomeDirs, pattern), func(home spot) {
			switch {
			// A service's home may be "/", which is no home to guard.
			case home.node.Type != wire.Dir || home.path == "/" || slices.Contains(f.homes, home.path):
			case len(f.homes) == maxHomes:
				f.unsearched(f.at(path.Dir(home.path)), fmt.Sprintf("only the first %d homes are searched", maxHomes))
			default:
				f.homes, f.names[home.path] = append(f.homes, home.path), "~"
			}
		})
	}
	dir, _ := os.Getwd()
	f.follow(f.root, dir, true, func(s spot) {
		if dir != "" && s.path != "/" && !slices.ContainsFunc(f.homes, func(home string) bool { return mountinfo.Within(home, s.path) }) {
			f.project, f.names[s.path] = s.path, "."
		}
	})
}

// exposures adds the landmarks of the exposure/* checks.
func (f *finder) exposures() {
	add := func(kind evidence.LandmarkKind, nodeType wire.NodeType, patterns ...string) {
		for _, pattern := range patterns {
			f.each(pattern, func(s spot) {
				if s.node.Type == nodeType {
					f.add(evidence.Landmark{Kind: kind}, s)
				}
			})
		}
	}
	add(evidence.RootDir, wire.Dir, "/")
	add(evidence.SystemDir, wire.Dir, catalog.SystemDirs...)
	add(evidence.SystemDir, wire.File, catalog.SystemFiles...)
	add(evidence.ProcDir, wire.Dir, "/proc")
	add(evidence.HomeDir, wire.Dir, "~")
	for _, name := range catalog.HomeSecrets {
		add(evidence.HomeDir, wire.Dir, "~/"+name)
	}
	add(evidence.RuntimeSocket, wire.Socket, slices.Concat(catalog.RuntimeVariables, catalog.RuntimeSockets)...)
	add(evidence.ManagerSocket, wire.Socket, catalog.ManagerSockets...)
}

// secrets adds the files of a place that are not empty.
func (f *finder) secrets(kind evidence.LandmarkKind, p catalog.Place) {
	const mostFiles, deepest = 100, 5
	var left int
	var take func(s spot, depth int)
	take = func(s spot, depth int) {
		switch {
		case catalog.MatchAny(p.Except, s.base):
		case s.node.Type == wire.File && !s.empty:
			left--
			f.add(evidence.Landmark{Kind: kind, What: p.What, Holds: p.Holds}, s)
		// In a project, ".env" may be a virtual environment.
		case s.node.Type == wire.Dir && (kind == evidence.Credential || p.What == catalog.OwnPlace):
			for _, name := range f.list(s) {
				if left == 0 || depth == deepest {
					f.unsearched(s, "a folder of secrets is too large or too deep to list")
					return
				}
				// A link to a folder above is a loop, and makes no secret of all that is there.
				if child, ok := f.step(s, name, 0); ok && !mountinfo.Within(s.path, child.path) {
					child.name = strings.TrimSuffix(s.name, "/*") + "/*"
					take(child, depth+1)
				}
			}
		}
	}
	for _, pattern := range p.Paths {
		f.each(pattern, func(s spot) { left = mostFiles; take(s, 0) })
	}
}

// runnable adds what the host runs, and each folder through which it could be
// replaced. A start-up file could also be made; a project's hook counts only if
// it is there.
func (f *finder) runnable(kind, folderKind evidence.LandmarkKind, p catalog.Place) {
	for _, pattern := range p.Paths {
		f.way, f.recording = f.way[:0], true
		found := false
		f.each(pattern, func(s spot) {
			if !catalog.MatchAny(p.Except, s.base) && (s.node.Type == wire.File || s.node.Type == wire.Dir) {
				found = true
				f.add(evidence.Landmark{Kind: kind, What: p.What}, s)
			}
		})
		f.recording = false
		for _, step := range f.way {
			if found || kind == evidence.StartupFile {
				l := f.add(evidence.Landmark{Kind: folderKind, What: p.What}, f.at(step.dir))
				if !hasName(l.Children, step.child) {
					l.Children = strings.TrimPrefix(l.Children+"/"+step.child, "/")
				}
			}
		}
	}
}

func hasName(joined, name string) bool {
	for each := range strings.SplitSeq(joined, "/") {
		if each == name {
			return true
		}
	}
	return false
}

// finish adds the folders that were passed through, and gives each landmark its
// alias.
func (f *finder) finish() []evidence.Landmark {
	for _, dir := range slices.Sorted(maps.Keys(f.files)) {
		if file := f.files[dir]; file.node != nil && file.node.Type == wire.Dir && f.useful[dir] {
			f.add(evidence.Landmark{Kind: evidence.Folder}, f.at(dir))
		}
	}
	table, _ := rawfile.Read("/proc/self/mountinfo", math.MaxInt)
	mounts := mountinfo.NewTree(mountinfo.Parse(table))
	size, counted := 0, map[string]bool{}
	for i, l := range f.found {
		if m, ok := mounts.Holding(l.Path); ok && m.Root != "/" && l.Kind != evidence.Folder {
			f.found[i].Alias = path.Join(m.Root, strings.TrimPrefix(l.Path, m.Point))
		}
		if !counted[l.Path] {
			counted[l.Path], size = true, size+len(strconv.Quote(l.Path))+len(strconv.Quote(f.found[i].Alias))+2
		}
		if size > maxPlan {
			return append(f.found[:i], evidence.Landmark{Kind: evidence.Unsearched, Path: "/", Node: *f.root.node, What: evidence.HostTooLarge})
		}
	}
	return f.found
}

// Paths returns what the probe looks for. That includes the sockets that the host
// lacks, or that this user cannot see there.
func Paths(found []evidence.Landmark) []string {
	paths := slices.Concat(catalog.KernelSettings, catalog.OtherLandmarks, catalog.RuntimeSockets, catalog.MaskedFiles, catalog.SysFiles, catalog.ProgramFolders)
	for _, p := range catalog.ImageSecrets {
		for _, home := range catalog.HomeDirs {
			for _, name := range p.Paths {
				paths = append(paths, home+name)
			}
		}
	}
	paths = slices.AppendSeq(paths, maps.Keys(catalog.PlainPaths(slices.Concat(catalog.ProjectSecrets, catalog.ProjectHooks))))
	for _, l := range found {
		paths = append(paths, l.Path, l.Alias)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(p string) bool { return !path.IsAbs(p) })
}

// Linked returns the secrets and start-up files that have other names too, which
// only a search of the shared folders can find.
func Linked(found []evidence.Landmark) (nodes []wire.Node) {
	for _, l := range found {
		if l.HasOtherNames() && len(nodes) < 64 {
			nodes = append(nodes, wire.Node{Dev: l.Node.Dev, Ino: l.Node.Ino, Ctime: l.Node.Ctime})
		}
	}
	return nodes
}

// Devices returns the file systems that hold the landmarks.
func Devices(found []evidence.Landmark) (devices []uint64) {
	for _, l := range found {
		devices = append(devices, l.Node.Dev)
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

// Moved adds again each landmark whose times have moved, since times are how a
// file is recognised behind a file server.
func Moved(found []evidence.Landmark) []evidence.Landmark {
	for _, l := range found {
		if !path.IsAbs(l.Path) || rawfile.Unchanged(l.Path, l.Node) {
			continue
		}
		if n, _ := rawfile.Stat(l.Path); n != nil {
			l.Node = *n
			found = append(found, l)
		}
	}
	return found
}
