package harden

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/host/trace"
)

// refusing are the errors by which a sandbox says no, to any call.
var refusing = []syscall.Errno{
	unix.EPERM, unix.EACCES, unix.EROFS, unix.ENOSYS, unix.ENOMEM, unix.ENOSPC, unix.EDQUOT, unix.EAFNOSUPPORT,
	unix.ENETUNREACH, unix.EHOSTUNREACH, unix.ENETDOWN, unix.ECONNREFUSED, unix.EADDRNOTAVAIL,
}

func isRefusal(f trace.Failure) bool {
	switch f.Errno {
	case unix.EAGAIN: // the limit on tasks
		return strings.HasPrefix(f.Name, "clone") || strings.HasSuffix(f.Name, "fork")
	case unix.ENOENT, unix.ENOTSOCK: // a socket that is gone
		return f.Name == "connect"
	case unix.EINVAL: // an id that a user namespace does not map
		return strings.Contains(f.Name, "chown")
	case unix.EBUSY, unix.EXDEV: // a path that has become a mount
		return strings.HasPrefix(f.Name, "rename") || strings.HasPrefix(f.Name, "unlink") || strings.HasPrefix(f.Name, "link")
	}
	return slices.Contains(refusing, f.Errno)
}

// refusals counts, by the name of the call, how often a run was refused. The error
// is left out: a call that was refused before may now be refused in other words.
type refusals map[string]uint64

func refusalsOf(a trace.Activity) refusals {
	counts := refusals{}
	for f, n := range a.Failures {
		if isRefusal(f) {
			counts[f.Name] += n
		}
	}
	return counts
}

// newRefusals returns the calls that were refused more often than in any of the
// usual runs, by more than those differ among themselves.
func newRefusals(now refusals, usual []refusals) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(now)) {
		least, most := usual[0][name], usual[0][name]
		for _, run := range usual {
			least, most = min(least, run[name]), max(most, run[name])
		}
		if now[name] > 2*most-least {
			names = append(names, name)
		}
	}
	return names
}

// describeRefusals gives each of the calls with its errors: "chown (EPERM)".
func describeRefusals(names []string, a trace.Activity) string {
	var list []string
	for _, name := range names {
		var errnos []string
		for f := range a.Failures {
			if f.Name == name && isRefusal(f) {
				errnos = append(errnos, unix.ErrnoName(f.Errno))
			}
		}
		slices.Sort(errnos)
		list = append(list, fmt.Sprintf("%s (%s)", name, strings.Join(errnos, ", ")))
	}
	return strings.Join(list, ", ")
}
