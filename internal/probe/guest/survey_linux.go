package guest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const (
	maxFindings = 20000
	maxEntries  = 20000
)

// trail is a tree of the names to follow from a directory.
type trail map[string]trail

// trails holds every tail of every landmark. Any of a landmark's parents may be
// mounted under any name, so each tail is looked for at each mount point.
func trails(landmarks []string) trail {
	top := trail{}
	for _, landmark := range landmarks {
		names := strings.Split(strings.Trim(landmark, "/"), "/")
		for i := range names {
			t := top
			for _, name := range names[i:] {
				if t[name] == nil {
					t[name] = trail{}
				}
				t = t[name]
			}
		}
	}
	delete(top, "")
	return top
}

type surveyor struct {
	mounted      map[string]bool
	seen         map[string]*wire.Node
	found, chars []wire.Item
	partial      string
}

// survey returns the mount points, and below each the landmarks, sockets and
// block devices. Character devices come apart. It opens only directories.
func survey(landmarks []string, hostMountInfo []byte) (found, chars []wire.Item, partial string) {
	s := &surveyor{mounted: map[string]bool{"/": true}, seen: map[string]*wire.Node{}}
	table, _ := readFile("/proc/self/mountinfo", maxFile)
	if len(table) == 0 {
		table = hostMountInfo
	}
	if len(table) == 0 {
		s.partial = "the sandbox has no mount table; mount /proc in it"
	} else if len(table) >= maxFile {
		s.partial = "the mount table is too long"
	}
	for _, m := range mountinfo.Parse(table) {
		if m.Type != "autofs" { // a look inside would mount it
			s.mounted[m.Point] = true
		}
	}
	top := trails(landmarks)
	for _, point := range slices.Sorted(maps.Keys(s.mounted)) {
		s.visit(point, top)
	}
	return s.found, s.chars, s.partial
}

func (s *surveyor) visit(name string, next trail) {
	node, known := s.seen[name]
	if !known {
		if len(s.seen) >= maxFindings {
			s.partial = "there are too many mounts and devices"
			return
		}
		var err error
		node, err = StatNode(name)
		s.note(err)
		s.seen[name] = node
		switch {
		case node == nil:
		case node.Type == wire.Char:
			s.chars = append(s.chars, wire.Item{Name: name, Node: node})
		default:
			node.Mounted = s.mounted[name]
			s.found = append(s.found, wire.Item{Name: name, Node: node})
		}
	}
	if node == nil || node.Type != wire.Dir || len(next) == 0 {
		return
	}
	entries, err := list(name)
	s.note(err)
	for _, e := range entries {
		child := path.Join(name, e.Name())
		switch below, wanted := next[e.Name()]; {
		case e.Type()&fs.ModeSymlink != 0:
			// A linked directory is visited under its own name.
			if wanted && !isDir(child) {
				s.visit(child, nil)
			}
		case wanted, e.Type()&(fs.ModeSocket|fs.ModeDevice) != 0:
			s.visit(child, below)
		}
	}
	if err != nil || len(entries) == maxEntries {
		// A directory that cannot be listed may still be searched.
		for _, child := range slices.Sorted(maps.Keys(next)) {
			s.visit(path.Join(name, child), next[child])
		}
	}
}

// note lets most errors pass: what the probe cannot reach, the workload cannot.
// But a workload could free a descriptor, or some memory.
func (s *surveyor) note(err error) {
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		s.partial = "the probe ran short of descriptors or memory (" + errnoName(err) + ")"
	}
}

// list returns up to maxEntries of a directory's entries.
func list(dir string) ([]fs.DirEntry, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), dir) // os.Open would make five more calls
	defer f.Close()
	entries, err := f.ReadDir(maxEntries)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return entries, err
}

func isDir(name string) bool {
	st, err := os.Stat(name)
	return err == nil && st.IsDir()
}
