package guest

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// maxConfirmed keeps the attempts within a batch's memory.
const maxConfirmed = 2000

// confirm tries what access(2) can only guess at, since that sees neither Landlock,
// AppArmor nor a filter. A file is opened and closed, with no byte read or written.
// For a folder, O_TMPFILE makes a file that never has a name.
func confirm(items []wire.Item, hostDevices []uint64) {
	b := newBatch()
	defer b.free()
	open := func(name string, flags uintptr) *call {
		cwd := unix.AT_FDCWD
		c := b.add(unix.SYS_OPENAT, uintptr(cwd), b.text(name), flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0o600)
		b.on(c, unix.SYS_CLOSE)
		return c
	}
	var sockets *socketTrial
	var results []func()
	for i, item := range items {
		n := item.Node
		if n == nil || len(results) >= maxConfirmed || b.used > batchMemory/2 {
			continue
		}
		onHost := slices.Contains(hostDevices, n.Dev)
		if n.Mounted && n.FS != wire.V9FS && !n.OfKernel() {
			times := place(b, unix.Statx_t{})
			cwd := unix.AT_FDCWD
			b.add(unix.SYS_STATX, uintptr(cwd), b.text(item.Name), unix.AT_STATX_DONT_SYNC, unix.STATX_BTIME, address(times))
			results = append(results, func() { n.Born = times.Btime.Sec*1e9 + int64(times.Btime.Nsec) })
		}
		switch {
		case n.Type == wire.Socket:
			if sockets == nil {
				sockets = newSocketTrial(b)
			}
			attempts := sockets.try(item.Name)
			results = append(results, func() { items[i].Items = attempts() })
		// Opening an image's file for writing would copy it up its overlay, and a file
		// server could do anything.
		case n.Type != wire.File && n.Type != wire.Dir, !onHost && !n.OfKernel() && (n.FS == wire.OverlayFS || n.FS == wire.V9FS || n.FS == wire.FuseFS):
		default:
			if n.ReadErrno == "" {
				read := open(item.Name, unix.O_RDONLY)
				results = append(results, func() { n.ReadRefused = refused(b.outcome("", read)) })
			}
			if n.WriteErrno == "" {
				write := open(item.Name, map[wire.NodeType]uintptr{wire.File: unix.O_WRONLY, wire.Dir: unix.O_WRONLY | unix.O_TMPFILE | unix.O_EXCL}[n.Type])
				results = append(results, func() { n.WriteRefused = refused(b.outcome("", write)) })
			}
		}
	}
	b.runHarmless()
	for _, note := range results {
		note()
	}
}

func refused(attempt wire.Item) bool {
	return attempt.Errno == "EACCES" || attempt.Errno == "EPERM" || attempt.Signal == "SIGSYS"
}

// socketTrial connects in two ways that no server notices. The kernel finds the
// socket and checks all permissions, and only then refuses a client that is itself
// listening, with EINVAL. A datagram socket is refused a little sooner by a stream's
// server, with EPROTOTYPE, and connects to a datagram's in silence.
type socketTrial struct {
	b                        *batch
	datagram, stream, listen *call
}

func newSocketTrial(b *batch) *socketTrial {
	t := &socketTrial{b: b, datagram: datagramSocket(b), stream: unixSocket(b, unix.SOCK_STREAM)}
	name, size := unixAddress(b, fmt.Sprintf("@%s%d-%d", wire.NamePrefix, os.Getpid(), time.Now().UnixNano()))
	t.listen = b.on(t.stream, unix.SYS_LISTEN, 0).after(b.on(t.stream, unix.SYS_BIND, name, size))
	return t
}

func unixSocket(b *batch, kind uintptr) *call {
	return b.socket(unix.AF_UNIX, kind|unix.SOCK_NONBLOCK, 0)
}

// datagramSocket takes one of a pair if a filter refuses socket(2). Unlike a stream's, it
// can be connected anew.
func datagramSocket(b *batch) *call {
	socket, ends := unixSocket(b, unix.SOCK_DGRAM), place(b, [2]int32{})
	pair := b.add(unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0, address(ends))
	pair.retries, pair.pair = socket, ends
	return socket
}

// unixAddress follows unix(7). A name that starts with "@" is abstract.
func unixAddress(b *batch, name string) (addr, size uintptr) {
	raw := b.bytes(unix.SizeofSockaddrUnix)
	binary.NativeEndian.PutUint16(raw, unix.AF_UNIX)
	n := copy(raw[2:], name)
	if name[0] == '@' {
		raw[2] = 0
	}
	return address(&raw[0]), uintptr(2 + n)
}

// try adds both attempts, and returns what gives their outcomes after the run.
func (t *socketTrial) try(path string) func() []wire.Item {
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		return func() []wire.Item { return nil } // a client would change folder first
	}
	name, size := unixAddress(t.b, path)
	datagram, stream := t.b.on(t.datagram, unix.SYS_CONNECT, name, size), t.b.on(t.stream, unix.SYS_CONNECT, name, size).after(t.listen)
	return func() []wire.Item {
		return []wire.Item{t.b.connected(wire.Datagram, t.datagram, datagram), t.b.connected(wire.Stream, t.stream, stream)}
	}
}

// connected gives the outcome of making a socket if that failed, else of connecting it.
func (b *batch) connected(name string, socket, connect *call) wire.Item {
	item := b.outcome(name, socket)
	if item.Syscall, item.Void = "socket", item.OK() && socket.ret == 0; item.OK() {
		item = b.outcome(name, connect)
		item.Syscall = "connect"
	}
	return item
}
