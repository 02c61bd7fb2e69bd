package survey

import (
	"slices"
	"strings"
)

// Trail holds the paths to follow from a folder, sorted.
type Trail []string

// anyDevice has a folder listed, for the devices in it.
var anyDevice = Trail{""}

// Trails holds every tail of every landmark. Any of a landmark's parents may be
// mounted under any name, so each tail is looked for at each mount point.
func Trails(landmarks []string) (top Trail) {
	for _, landmark := range landmarks {
		for tail := strings.Trim(landmark, "/"); tail != ""; {
			name, rest, _ := strings.Cut(tail, "/")
			if name != anyFolder {
				top = append(top, tail)
			}
			tail = rest
		}
	}
	slices.Sort(top)
	return slices.Compact(top)
}

// below returns where to go on from an entry, and whether the trail leads to it.
func (t Trail) below(name string) (next Trail, wanted bool) {
	_, wanted = slices.BinarySearch(t, name)
	prefix := name + "/"
	for i, _ := slices.BinarySearch(t, prefix); i < len(t) && strings.HasPrefix(t[i], prefix); i++ {
		next = append(next, t[i][len(prefix):])
	}
	return next, wanted || next != nil
}

// names returns the entries that the trail leads to.
func (t Trail) names() (names []string) {
	for _, path := range t {
		name, _, _ := strings.Cut(path, "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
