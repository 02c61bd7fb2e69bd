package places

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// spot is a file that exists.
type spot struct {
	// path has no link in it. base is the last name by which it was reached.
	path, base string
	// name is in the catalog's words, or empty.
	name  string
	node  *wire.Node
	empty bool
}

// file is what one path is. With neither a node nor a link, nothing is there.
type file struct {
	node   *wire.Node
	link   string
	empty  bool
	denied bool
}

// lookup is one name that was looked for in a folder.
type lookup struct{ dir, child string }

type key struct {
	kind evidence.LandmarkKind
	path string
}

// finder follows the catalog's patterns one name at a time. It asks the kernel
// about each path once, so the many patterns that lead nowhere cost little.
type finder struct {
	root    spot
	homes   []string
	project string

	files map[string]file
	lists map[string][]string
	// names has each folder's name in the catalog's words, and useful marks those
	// that are worth asking the probe about.
	names  map[string]string
	useful map[string]bool
	// way collects the lookups while recording is set.
	way       []lookup
	recording bool

	found []evidence.Landmark
	index map[key]int
}

func newFinder() *finder {
	f := &finder{files: map[string]file{}, lists: map[string][]string{}, names: map[string]string{"/": "/"}, useful: map[string]bool{"/": true}, index: map[key]int{}}
	if f.root = f.at("/"); f.root.node == nil {
		f.root.node = &wire.Node{Type: wire.Dir}
	}
	return f
}

// add returns the landmark of a kind at a spot, which it adds if it is new.
func (f *finder) add(l evidence.Landmark, s spot) *evidence.Landmark {
	i, seen := f.index[key{l.Kind, s.path}]
	if !seen {
		l.Path, l.Name, l.Node = s.path, s.name, *s.node
		i, f.found = len(f.found), append(f.found, l)
		f.index[key{l.Kind, s.path}] = i
		for dir := path.Dir(s.path); path.IsAbs(dir) && !f.useful[dir]; dir = path.Dir(dir) {
			f.useful[dir] = true
		}
	} else if l.Holds == "" && f.found[i].Holds != "" {
		f.found[i].Holds, f.found[i].What = "", l.What // it is a secret whatever its lines say
	}
	return &f.found[i]
}

func (f *finder) unsearched(dir spot, why string) {
	f.add(evidence.Landmark{Kind: evidence.Unsearched, What: why}, dir)
}

func (f *finder) look(name string) file {
	known, seen := f.files[name]
	if seen {
		return known
	}
	switch info, err := os.Lstat(name); {
	case err != nil:
		known.denied = errors.Is(err, fs.ErrPermission)
	case info.Mode()&fs.ModeSymlink != 0:
		known.link, _ = os.Readlink(name)
	default:
		known.node, _ = rawfile.Stat(name)
		known.empty = info.Size() == 0
	}
	f.files[name] = known
	return known
}

// at returns the spot at a path that has no link in it.
func (f *finder) at(name string) spot {
	file := f.look(name)
	return spot{path: name, base: path.Base(name), name: f.names[name], node: file.node, empty: file.empty}
}

const notAsRoot = "this user cannot look into a folder that the sandbox may reach; run as root"

// step goes from a folder to one of its entries, and through links.
func (f *finder) step(dir spot, child string, links int) (spot, bool) {
	const maxLinks = 8
	switch {
	case child == "" || child == ".":
		return dir, true
	case dir.node.Type != wire.Dir || links > maxLinks:
		return spot{}, false
	case child == "..":
		up := f.at(path.Dir(dir.path))
		return up, up.node != nil
	case f.recording:
		f.way = append(f.way, lookup{dir.path, child})
	}
	name := strings.TrimSuffix(dir.path, "/") + "/" + child
	file := f.look(name)
	if file.denied {
		f.unsearched(dir, notAsRoot)
	}
	if file.link == "" {
		return f.at(name), file.node != nil
	}
	s := dir
	if path.IsAbs(file.link) {
		s = f.root
	}
	for next := range strings.SplitSeq(file.link, "/") {
		var ok bool
		if s, ok = f.step(s, next, links+1); !ok {
			return spot{}, false
		}
	}
	s.base = child
	return s, true
}

func (f *finder) list(dir spot) (names []string) {
	if dir.node.Type != wire.Dir {
		return nil
	}
	if names, seen := f.lists[dir.path]; seen {
		return names
	}
	entries, err := rawfile.List(dir.path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		f.unsearched(dir, notAsRoot)
	case err != nil:
		f.unsearched(dir, "a folder of the host could not be listed whole")
	}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	f.lists[dir.path] = names
	return names
}

// follow visits what a path leads to from a folder. Unless it is literal, it is a
// pattern of the catalog, and names what it passes.
func (f *finder) follow(from spot, pattern string, literal bool, visit func(spot)) {
	if pattern = strings.TrimLeft(pattern, "/"); pattern == "" {
		visit(from)
		return
	}
	element, rest, _ := strings.Cut(pattern, "/")
	children, wild := []string{element}, !literal && strings.ContainsAny(element, "*?[")
	if wild {
		children = slices.DeleteFunc(slices.Clone(f.list(from)), func(name string) bool { return !catalog.MatchAny([]string{element}, name) })
	}
	for _, child := range children {
		s, ok := f.step(from, child, 0)
		if !ok {
			continue
		}
		if !literal && from.name != "" && s.name == "" {
			if s.name = strings.TrimSuffix(from.name, "/") + "/" + element; !strings.ContainsAny(s.name, "*?[") {
				f.names[s.path], f.useful[s.path] = s.name, true
			}
		}
		f.follow(s, rest, literal, visit)
	}
}

// xdgDefaults are what the variables stand for in every home, by the XDG Base
// Directory Specification.
var xdgDefaults = map[string]string{
	"$XDG_CONFIG_HOME": "~/.config", "$XDG_DATA_HOME": "~/.local/share", "$XDG_STATE_HOME": "~/.local/state", "$XDG_CACHE_HOME": "~/.cache",
	"$XDG_RUNTIME_DIR": "/run/user/*",
}

// each visits what a path of a catalog.Place stands for.
func (f *finder) each(pattern string, visit func(spot)) {
	start, rest, _ := strings.Cut(pattern, "/")
	var roots []string
	switch {
	case start == "":
		roots = []string{"/"}
	case start == "~":
		roots = f.homes
	case start == ".":
		roots = []string{f.project}
	case start[0] == '$':
		if usual, ok := xdgDefaults[start]; ok {
			f.each(usual+"/"+rest, visit)
		}
		roots = filepath.SplitList(strings.TrimPrefix(os.Getenv(start[1:]), "unix://"))
	}
	for _, root := range roots {
		if path.IsAbs(root) {
			f.follow(f.root, root, true, func(s spot) {
				s.name = cmp.Or(s.name, start)
				f.follow(s, rest, false, visit)
			})
		}
	}
}
