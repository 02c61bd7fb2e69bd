// Package survey looks under each mount point of a sandbox for the host's
// landmarks, and for sockets and devices. It opens only folders, and a few
// settings files.
package survey

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const maxVisits = 20000

// anyFolder in a landmark stands for each folder of a short list, as an image's
// /home is. A long one is a host's, whose landmarks come by name.
const (
	anyFolder = "*"
	shortList = 16
)

// Tree is a sandbox's files, as its workload would find them. An error says, in
// words for a report, why the survey is not whole.
type Tree interface {
	// Stat describes a file, or what a link leads to. It is nil if nothing is
	// there, or if the workload cannot reach it.
	Stat(name string) (*wire.Node, error)
	// List returns a folder's entries by name, or those that it can with
	// ErrUnlisted.
	List(dir string) ([]fs.DirEntry, error)
	// Read returns the start of a regular file, or nothing.
	Read(name string) []byte
	// Blank is the function of that name, for a file of the tree.
	Blank(name, holds string) bool
}

// ErrUnlisted is for a folder that cannot be listed whole, and may still be
// searched. The landmarks are then looked for by name.
var ErrUnlisted = errors.New("a folder cannot be listed")

type walker struct {
	tree    Tree
	mounted map[string]bool
	seen    map[string]*wire.Node
	listed  map[string]listing
	record  wire.Record
	chars   []wire.Item
}

type listing struct {
	entries []fs.DirEntry
	err     error
}

// Sought is what a survey looks for.
type Sought struct {
	Trails Trail
	// Linked and Scans are those of wire.Plan.
	Linked []wire.Node
	Scans  []wire.Scan
	// Homes are the workload's home and its working folder.
	Homes []string
}

// Walk returns the mount points, and below each the landmarks, sockets and
// devices, and the hard links to some files. All character devices also come apart,
// and the harmless ones only so.
func Walk(tree Tree, mounts []mountinfo.Mount, sought Sought) (found wire.Record, chars []wire.Item) {
	w := &walker{tree: withPatience(tree, mounts), mounted: map[string]bool{"/": true}, seen: map[string]*wire.Node{}, listed: map[string]listing{}}
	w.record.Op = wire.Survey
	for _, m := range mounts {
		if m.Type != "autofs" { // a look inside would mount it
			w.mounted[m.Point] = true
		}
	}
	for _, point := range slices.Sorted(maps.Keys(w.mounted)) {
		w.visit(point, sought.Trails)
	}
	w.visitHomes(sought.Homes, sought.Scans, mounts)
	w.scan(sought.Scans)
	if len(sought.Linked) > 0 {
		w.findLinks(sought.Linked)
	}
	return w.record, w.chars
}

func (w *walker) visit(name string, next Trail) {
	node := w.look(name)
	if node == nil || node.Type != wire.Dir || len(next) == 0 {
		return
	}
	// The kernel's settings are slow to list, and hold no link, socket or device.
	if node.FS == wire.ProcFS && strings.HasPrefix(name, "/proc/sys/") && !node.Mounted {
		w.visitByName(name, next)
		return
	}
	entries, err := w.list(name)
	inAny, _ := next.below(anyFolder)
	for _, e := range entries {
		child := path.Join(name, e.Name())
		if inAny != nil && e.IsDir() && len(entries) <= shortList {
			w.visit(child, inAny)
		}
		switch below, wanted := next.below(e.Name()); {
		case wanted && e.Type()&fs.ModeSymlink != 0:
			// A linked folder is visited under its own name.
			if node, _ := w.tree.Stat(child); node == nil || node.Type != wire.Dir {
				w.look(child)
			}
		case e.IsDir() && name == "/dev" && !w.mounted[child]:
			w.visit(child, anyDevice)
		case wanted, e.Type()&(fs.ModeSocket|fs.ModeDevice) != 0:
			w.visit(child, below)
		}
	}
	if errors.Is(err, ErrUnlisted) {
		w.visitByName(name, next)
	} else {
		w.note(err)
	}
}

func (w *walker) visitByName(dir string, next Trail) {
	for _, child := range next.names() {
		below, _ := next.below(child)
		w.visit(path.Join(dir, child), below)
	}
}

// list remembers a small folder, since a mount point is also reached from those above it.
func (w *walker) list(dir string) ([]fs.DirEntry, error) {
	const small, most = 512, 256
	l, known := w.listed[dir]
	if !known {
		if l.entries, l.err = w.tree.List(dir); len(l.entries) <= small && len(w.listed) < most {
			w.listed[dir] = l
		}
	}
	return l.entries, l.err
}

// look records a file, once.
func (w *walker) look(name string) *wire.Node {
	if node, seen := w.seen[name]; seen {
		return node
	}
	if len(w.seen) >= maxVisits {
		w.note(errors.New("there are too many mounts and devices"))
		return nil
	}
	node, err := w.tree.Stat(name)
	w.note(err)
	switch w.seen[name] = node; {
	case node == nil:
	case node.Harmless():
		w.chars = append(w.chars, wire.Item{Name: name, Node: node})
	case node.Type == wire.Char:
		w.chars = append(w.chars, wire.Item{Name: name, Node: node})
		fallthrough
	default:
		node.Mounted = w.mounted[name]
		w.record.Items = append(w.record.Items, wire.Item{Name: name, Node: node})
	}
	return node
}

func (w *walker) note(err error) {
	if err != nil {
		w.record.Partial = cmp.Or(w.record.Partial, err.Error())
	}
}

// Inside is the Tree of the process that calls it.
type Inside struct{}

// Stat implements Tree.
func (Inside) Stat(name string) (*wire.Node, error) {
	node, err := rawfile.Stat(name)
	return node, shortage(err)
}

// List implements Tree.
func (Inside) List(dir string) ([]fs.DirEntry, error) {
	entries, err := rawfile.List(dir)
	if err != nil {
		err = cmp.Or(shortage(err), ErrUnlisted)
	}
	return entries, err
}

// Read implements Tree.
func (Inside) Read(name string) []byte { return Read(name) }

// Blank implements Tree.
func (Inside) Blank(name, holds string) bool { return Blank(name, holds) }

// shortage lets most errors pass: what the probe cannot reach, the workload cannot.
func shortage(err error) error {
	if errno := rawfile.ErrnoName(err); wire.OutOfResources(errno) {
		return errors.New("the probe ran short of descriptors or memory (" + errno + ")")
	}
	return nil
}
