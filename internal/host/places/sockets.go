package places

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// sockets adds the live ones: at the places of the catalog, and wherever
// /proc/net/unix says that one was bound.
func (f *finder) sockets(kinds []catalog.SocketKind) {
	ids := boundSockets()
	add := func(kind catalog.SocketKind, s spot) *evidence.Landmark {
		l := evidence.Landmark{Kind: evidence.LiveSocket, What: kind.What, Risk: kind.Risk()}
		_, held := f.index[key{evidence.LiveSocket, s.path}]
		if !held && s.node.Type == wire.Socket {
			held, l.Datagram = live(s.path)
		}
		if !held {
			return new(evidence.Landmark)
		}
		return f.add(l, s)
	}
	abstract := func(name, known string) spot {
		return spot{path: name, name: known, node: &wire.Node{Type: wire.Socket}}
	}
	bound := slices.Sorted(maps.Keys(ids))
	for _, kind := range kinds {
		for _, pattern := range kind.Paths {
			f.each(pattern, func(s spot) { add(kind, s) })
			for _, name := range bound {
				if name[0] == '@' && catalog.MatchAny([]string{pattern}, name) {
					add(kind, abstract(name, pattern))
				}
			}
		}
	}
	for _, name := range bound {
		id := ids[name]
		switch {
		case name[0] == '@':
			if !strings.HasPrefix(name, "@"+wire.NamePrefix) { // a probe's, or ours for one
				add(catalog.SocketKind{}, abstract(name, "")).SocketID = id
			}
			continue
		case name[0] != '/':
			name = fmt.Sprintf("%s/%s", workingFolder(id), name)
		}
		there := false
		f.follow(f.root, name, true, func(s spot) { there, add(catalog.SocketKind{}, s).SocketID = true, id })
		if there {
			continue
		}
		// A server may bind one name and then move the socket to another, as ssh does.
		f.follow(f.root, path.Dir(name), true, func(dir spot) {
			entries, _ := rawfile.List(dir.path)
			for _, e := range entries {
				if e.Type() != fs.ModeSocket {
					continue
				}
				if s := f.at(path.Join(dir.path, e.Name())); s.node != nil {
					if l := add(catalog.SocketKind{}, s); l.SocketID == 0 && strings.HasPrefix(path.Base(name), e.Name()) {
						l.SocketID = id
					}
				}
			}
		})
	}
}

// boundSockets maps the name of each socket that takes clients to its number:
// proc_net(5).
func boundSockets() map[string]uint64 {
	const listening, datagram = "00010000", "0002"
	table, _ := rawfile.Read("/proc/net/unix", math.MaxInt)
	ids := map[string]uint64{}
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 7 && (f[3] == listening || f[4] == datagram) {
			_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+f[6]+" "+f[7])
			// A client that binds no name of its own gets five hexadecimal digits.
			if _, err := strconv.ParseUint(f[7][1:], 16, 20); f[7][0] != '@' || len(f[7]) != 6 || err != nil {
				ids[f[7]+name], _ = strconv.ParseUint(f[6], 10, 64)
			}
		}
	}
	return ids
}

// live connects a datagram socket, which no server notices. Only a socket that
// nobody holds refuses that.
func live(name string) (held, takesDatagrams bool) {
	conn, err := net.DialUnix("unixgram", nil, &net.UnixAddr{Name: name})
	if err == nil {
		conn.Close()
	}
	return name[0] == '@' || !errors.Is(err, syscall.ECONNREFUSED), err == nil
}

// holders returns the process that holds each of some sockets. Of several it is
// the youngest, since systemd keeps the socket of each service that it starts.
func holders(ids ...uint64) map[uint64]host.Task {
	wanted, found := map[string]uint64{}, map[uint64]host.Task{}
	for _, id := range ids {
		wanted[fmt.Sprintf("socket:[%d]", id)] = id
	}
	for _, t := range host.AllTasks() {
		dir := fmt.Sprintf("/proc/%d/fd/", t.PID)
		entries, _ := rawfile.List(dir)
		for _, e := range entries {
			link, _ := os.Readlink(dir + e.Name())
			if id, ok := wanted[link]; ok && t.Start >= found[id].Start {
				found[id] = t
			}
		}
	}
	return found
}

func workingFolder(socket uint64) string {
	dir, _ := os.Readlink(holders(socket)[socket].Cwd())
	return dir
}
