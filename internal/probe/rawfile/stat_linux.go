package rawfile

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Unchanged reports whether a path still leads to the file that a node describes, as
// it was then.
func Unchanged(path string, n wire.Node) bool {
	var st unix.Stat_t
	return unix.Stat(path, &st) == nil && st.Ino == n.Ino && st.Ctim.Nano() == n.Ctime
}

// Stat describes the file at path, without opening it.
func Stat(path string) (*wire.Node, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return nil, err
	}
	n := &wire.Node{Type: wire.Other, Dev: st.Dev, Ino: st.Ino, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), UID: st.Uid, GID: st.Gid, Mode: st.Mode}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		n.Type = wire.Dir
	case unix.S_IFREG:
		if n.Type = wire.File; st.Nlink > 1 {
			n.Links = uint32(st.Nlink)
		}
	case unix.S_IFSOCK:
		n.Type = wire.Socket
	case unix.S_IFBLK:
		n.Type = wire.Block
	case unix.S_IFCHR:
		n.Type = wire.Char
	}
	if n.Type == wire.Block || n.Type == wire.Char {
		n.Device = fmt.Sprintf("%d:%d", unix.Major(st.Rdev), unix.Minor(st.Rdev))
	}
	if n.Harmless() {
		return n, nil // every sandbox has them, and an open tells the rest
	}
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) == nil {
		n.FS, n.ReadOnly, n.NoDev = fs.Type, fs.Flags&unix.ST_RDONLY != 0, fs.Flags&unix.ST_NODEV != 0
		n.Capacity = fs.Blocks * uint64(fs.Bsize)
	}
	n.ReadErrno = ErrnoName(unix.Access(path, unix.R_OK))
	n.WriteErrno = ErrnoName(unix.Access(path, unix.W_OK))
	return n, nil
}
