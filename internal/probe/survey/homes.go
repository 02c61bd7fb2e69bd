package survey

import (
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const maxHomes = 256

// visitHomes looks for the files of the scans in the given folders, in each account's
// home, and in each folder of /home. A mount point has been searched already.
func (w *walker) visitHomes(homes []string, scans []wire.Scan, mounts []mountinfo.Mount) {
	var names []string
	for _, s := range scans {
		for _, name := range s.Paths {
			names = append(names, name[1:])
		}
	}
	slices.Sort(names)

	// A look inside autofs would mount it.
	tree := mountinfo.NewTree(mounts)
	barred := func(dir string) bool {
		m, _ := tree.Holding(dir)
		return m.Type == "autofs" || !path.IsAbs(dir)
	}
	for account := range strings.Lines(string(w.tree.Read("/etc/passwd"))) {
		if fields := strings.Split(account, ":"); len(fields) == 7 {
			homes = append(homes, fields[5])
		}
	}
	if w.seen["/home"] != nil {
		entries, _ := w.list("/home")
		for _, e := range entries {
			homes = append(homes, "/home/"+e.Name())
		}
	}

	visited := map[string]bool{}
	for _, home := range homes {
		if home = path.Clean(home); visited[home] || w.mounted[home] || barred(home) {
			continue
		}
		node, err := w.tree.Stat(home)
		if w.note(err); node == nil || node.Type != wire.Dir {
			continue
		}
		if len(visited) == maxHomes {
			w.record.Items = append(w.record.Items, wire.Item{Name: wire.HomeSearch, Errno: "E2BIG"})
			return
		}
		visited[home] = true
		w.visitByName(home, names)
	}
}
