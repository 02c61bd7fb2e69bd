package host

import (
	"bytes"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// held returns what a process has open that may lead to the host: its working
// folder, and each folder and block device. Of a workload, it also returns each file
// that is on none of its own mounts.
func held(p evidence.Process) (items []wire.Item) {
	links := []string{"cwd"}
	for _, fd := range numberedEntries(procPath(p.PID, "fd")) {
		links = append(links, "fd/"+strconv.Itoa(fd))
	}
	root := mountOf(procPath(p.PID, "root/"))
	for _, link := range links {
		name := procPath(p.PID, link)
		st, err := os.Stat(name)
		if err != nil || !st.IsDir() && !st.Mode().IsRegular() && st.Mode().Type() != fs.ModeDevice {
			continue
		}
		mount := mountOf(name)
		outside := p.Role == evidence.Workload && len(p.MountInfo) > 0 && mount != root && !bytes.Contains(append([]byte("\n"), p.MountInfo...), []byte("\n"+mount+" "))
		// The standard streams are the caller's to direct, and a memfd has no name.
		if st.Mode().IsRegular() && (!outside || Unlinked(st) || slices.Contains([]string{"fd/0", "fd/1", "fd/2"}, link)) {
			continue
		}
		node, err := rawfile.Stat(name)
		if err != nil || node.Type == wire.Other { // an epoll's inode has no type, which Go takes for regular
			continue
		}
		item := wire.Item{Name: link, Node: node}
		if outside || p.Role == evidence.Mediator {
			hostPath, _ := os.Readlink(name)
			item.Data = []byte(hostPath)
		}
		if outside && st.IsDir() {
			item.Items = above(name, *node)
		}
		items = append(items, item)
	}
	return items
}

// above returns the folders that ".." leads to from one that is on none of the
// sandbox's mounts. Only the top of its own mount namespace stops that.
func above(dir string, n wire.Node) (items []wire.Item) {
	for {
		dir += "/.."
		up, err := rawfile.Stat(dir)
		if err != nil || up.Dev == n.Dev && up.Ino == n.Ino {
			return items
		}
		items, n = append(items, wire.Item{Name: "..", Node: up}), *up
	}
}

// MountTable returns a process's mountinfo.
func (t Task) MountTable() []byte {
	table, _ := readFile(procPath(t.PID, "mountinfo"))
	return table
}

// HasTerminal reports whether a process has a controlling terminal: proc_pid_stat(5).
func (t Task) HasTerminal() bool {
	stat := setting(procPath(t.PID, "stat"))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return len(fields) > 4 && fields[4] != "0"
}

// mayMakeDevices reports whether a process holds CAP_MKNOD where it counts, or can
// regain it.
func mayMakeDevices(p evidence.Process) bool {
	const capMknod = 1 << 27
	return len(p.UIDMap) == 1 && p.UIDMap[0].Count == math.MaxUint32 && slices.ContainsFunc(p.Threads, func(t evidence.Thread) bool {
		return t.CapPermitted&capMknod != 0 || !t.NoNewPrivs && (t.CapBounding|t.CapInherited)&capMknod != 0
	})
}
