package places

import (
	"path"
	"regexp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/survey"
)

// Settle does the two costly parts, and only for the landmarks that matter says so
// of. It drops a settings file that holds no secret, and names the program behind
// a socket.
func Settle(found []evidence.Landmark, matters func(evidence.Landmark) bool) []evidence.Landmark {
	settled := slices.Grow([]evidence.Landmark(nil), len(found))
	var sockets []uint64
	patterns := map[string]*regexp.Regexp{}
	for _, l := range found {
		if l.SocketID != 0 && matters(l) {
			sockets = append(sockets, l.SocketID)
		}
		if l.Holds != "" && matters(l) {
			if patterns[l.Holds] == nil {
				patterns[l.Holds] = regexp.MustCompile(l.Holds)
			}
			if !survey.MayHold(l.Path, patterns[l.Holds]) {
				continue
			}
			l.Holds = ""
		}
		settled = append(settled, l)
	}
	if len(sockets) > 0 {
		programs := holders(sockets...)
		for i, l := range settled {
			settled[i].Program = programs[l.SocketID].Name
		}
	}
	return settled
}

// All is for a caller that cannot know which landmarks matter.
func All(evidence.Landmark) bool { return true }

// Near returns a test for the landmarks that a sandbox may reach: it has been
// seen to reach them, or a folder above them.
func Near(ev *evidence.Target) func(evidence.Landmark) bool {
	surveyed, _ := ev.Guest.Get(catalog.SurveyStep)
	items, sharesNetwork := slices.Clone(surveyed.Items), false
	for _, p := range ev.Processes {
		for _, held := range p.Held {
			items = append(append(items, held), held.Items...)
		}
		sharesNetwork = sharesNetwork || p.Role == evidence.Workload && p.Namespaces["net"] == ev.Self.Namespaces["net"]
	}
	inodes, times, reached := map[[2]uint64]bool{}, map[int64]bool{}, map[string]bool{}
	for _, i := range items {
		if i.Node != nil {
			inodes[[2]uint64{i.Node.Dev, i.Node.Ino}], times[i.Node.Ctime] = true, true
		}
	}
	for _, l := range ev.Landmarks {
		reached[l.Path] = reached[l.Path] || inodes[[2]uint64{l.Node.Dev, l.Node.Ino}] || times[l.Node.Ctime]
	}
	return func(l evidence.Landmark) bool {
		if !path.IsAbs(l.Path) {
			return sharesNetwork
		}
		name := l.Path
		for !reached[name] && name != "/" {
			name = path.Dir(name)
		}
		return reached[name]
	}
}
