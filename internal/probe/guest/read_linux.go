package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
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

	matches := glob(nil, step.Arg)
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
			item.Node, err = rawfile.Stat(item.Name)
		case !strings.HasSuffix(step.Arg, "*"):
			err = unix.Access(item.Name, unix.F_OK)
		}
		if err != nil {
			item.Errno = rawfile.ErrnoName(err)
		}
		if absent := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR); !absent || item.Name == step.Arg {
			r.Items = append(r.Items, item)
		}
	}
	return r, true
}

// glob appends the matches of each "*" that stands for a whole path element. Unlike
// filepath.Glob it keeps a directory that could not be listed, with its errno:
// unreadable is not absent.
func glob(matches []wire.Item, pattern string) []wire.Item {
	dir, rest, found := strings.Cut(pattern, "/*")
	if !found {
		return append(matches, wire.Item{Name: pattern})
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return append(matches, wire.Item{Name: dir, Errno: rawfile.ErrnoName(err)})
	}
	matches = slices.Grow(matches, len(entries))
	for _, e := range entries {
		matches = glob(matches, dir+"/"+e.Name()+rest)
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
	return rawfile.Read(path, limit)
}
