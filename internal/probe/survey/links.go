package survey

import (
	"maps"
	"path"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// maxSearched bounds the entries of a search for hard links.
const maxSearched = 30000

// findLinks searches the shared folders for other names of some of the host's
// files. A hard link cannot leave its file system, and has its file's change time.
func (w *walker) findLinks(files []wire.Node) {
	left := maxSearched
	var search func(dir string)
	search = func(dir string) {
		entries, err := w.tree.List(dir)
		if left -= len(entries); err != nil && len(entries) > 0 {
			left = -1
		}
		for _, e := range entries {
			child := path.Join(dir, e.Name())
			switch {
			case left < 0:
				return
			case w.mounted[child]:
			case e.IsDir():
				search(child)
			case e.Type().IsRegular():
				if n, _ := w.tree.Stat(child); n != nil && slices.ContainsFunc(files, func(f wire.Node) bool { return f.Ctime == n.Ctime }) {
					w.look(child)
				}
			}
		}
	}
	for _, point := range slices.Sorted(maps.Keys(w.mounted)) {
		n := w.seen[point]
		if n == nil || n.Type != wire.Dir {
			continue
		}
		served := point != "/" && (n.FS == wire.V9FS || n.FS == wire.FuseFS)
		if served || slices.ContainsFunc(files, func(f wire.Node) bool { return f.Dev == n.Dev }) {
			search(point)
		}
	}
	if left < 0 {
		w.record.Items = append(w.record.Items, wire.Item{Name: wire.LinkSearch, Errno: "E2BIG"})
	}
}
