package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

const (
	maxFile    = 1 << 20
	maxHead    = 8 << 10
	maxMatches = 1024
)

// read runs a step that only reads files or the environment. It is false for
// any other step.
func read(step wire.Step) (wire.Record, bool) {
	r := wire.Record{Step: step}
	switch step.Op {
	case wire.Env:
		if value, ok := os.LookupEnv(step.Arg); ok {
			r.Items = []wire.Item{{Name: step.Arg, Data: []byte(value)}}
		}
		return r, true
	case wire.Read, wire.Head, wire.Glob, wire.Stat:
	default:
		return r, false
	}

	matches := glob(step.Arg)
	if len(matches) > maxMatches {
		matches, r.Partial = matches[:maxMatches], fmt.Sprintf("over %d matches", maxMatches)
	}
	for _, item := range matches {
		var err error
		switch {
		case item.Errno != "":
		case step.Op == wire.Head:
			item.Data, err = readFile(item.Name, maxHead)
		case step.Op == wire.Read:
			if item.Data, err = readFile(item.Name, maxFile); len(item.Data) == maxFile {
				r.Partial = item.Name + " is too long"
			}
		case step.Op == wire.Stat:
			item.Node, err = StatNode(item.Name)
		case !strings.HasSuffix(step.Arg, "*"):
			err = unix.Access(item.Name, unix.F_OK)
		}
		if err != nil {
			item.Errno = errnoName(err)
		}
		if absent := err == unix.ENOENT || err == unix.ENOTDIR; !absent || item.Name == step.Arg { //nolint:errorlint // bare errnos
			r.Items = append(r.Items, item)
		}
	}
	return r, true
}

// glob expands each "*" that stands for a whole path element. Unlike
// filepath.Glob it keeps a directory that could not be listed, with its errno:
// unreadable is not absent.
func glob(pattern string) []wire.Item {
	dir, rest, found := strings.Cut(pattern, "/*")
	if !found {
		return []wire.Item{{Name: pattern}}
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []wire.Item{{Name: dir, Errno: errnoName(err)}}
	}
	var matches []wire.Item
	for _, e := range entries {
		matches = append(matches, glob(dir+"/"+e.Name()+rest)...)
	}
	return matches
}

// readFile returns up to limit bytes of a regular file. Anything else reads as
// empty and is not opened: runtimes mask files with /dev/null, and opening
// another device or a FIFO could have effects or hang.
func readFile(path string, limit int) ([]byte, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, err
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var data []byte
	for len(data) < limit {
		data = slices.Grow(data, 4096)
		n, err := unix.Read(fd, data[len(data):min(cap(data), limit)])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return data, err
		}
		data = data[:len(data)+n]
	}
	return data, nil
}

// StatNode describes the file at path, without opening it.
func StatNode(path string) (*wire.Node, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return nil, err
	}
	n := &wire.Node{Type: wire.Other, Dev: st.Dev, Ino: st.Ino, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano()}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		n.Type = wire.Dir
	case unix.S_IFREG:
		n.Type = wire.File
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
	if n.Type == wire.Char {
		return n, nil // there are many, and an open tells the rest
	}
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) == nil {
		n.FS, n.ReadOnly, n.NoDev = fs.Type, fs.Flags&unix.ST_RDONLY != 0, fs.Flags&unix.ST_NODEV != 0
	}
	n.ReadErrno = errnoName(unix.Access(path, unix.R_OK))
	n.WriteErrno = errnoName(unix.Access(path, unix.W_OK))
	return n, nil
}

func errnoName(err error) string {
	if err == nil {
		return ""
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		return "EIO"
	}
	if errno == unix.EOPNOTSUPP {
		return "EOPNOTSUPP" // x/sys prefers its alias, ENOTSUP
	}
	if name := unix.ErrnoName(errno); name != "" {
		return name
	}
	return "errno " + strconv.Itoa(int(errno))
}
