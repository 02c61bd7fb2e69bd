package mountinfo

import "strings"

// Within reports whether a clean path is dir, or lies below it.
func Within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// Tree finds which mount a path is on. The table's order does not tell that: a
// mount may be covered by one above it, or on top of it.
type Tree map[[2]string]Mount

// NewTree indexes the mounts by their parents and points.
func NewTree(mounts []Mount) Tree {
	listed := map[string]bool{}
	for _, m := range mounts {
		listed[m.ID] = true
	}
	t := Tree{}
	for _, m := range mounts {
		parent := m.Parent
		if !listed[parent] || parent == m.ID {
			parent = ""
		}
		t[[2]string{parent, m.Point}] = m
	}
	return t
}

// Holding returns the mount that a clean path is on.
func (t Tree) Holding(name string) (on Mount, found bool) {
	for end := 1; end <= len(name); end++ {
		if end > 1 && end < len(name) && name[end] != '/' {
			continue
		}
		for range len(t) { // a forged table could have a loop
			m, ok := t[[2]string{on.ID, name[:end]}]
			if !ok {
				break
			}
			on, found = m, true
		}
	}
	return on, found
}
