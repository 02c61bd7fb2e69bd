package linux

import (
	"fmt"
	"slices"

	"github.com/sandgauge/sandgauge/internal/engine/version"
)

// BranchOf returns the whole of v's branch, release candidates included.
func BranchOf(v version.Version) version.Range {
	var major, minor int
	_, _ = fmt.Sscanf(v.String(), "%d.%d", &major, &minor) // a lone number is its .0
	start := func(minor int) version.Version {
		v, _ := version.Parse(fmt.Sprintf("%d.%d-rc0", major, minor))
		return v
	}
	return version.Range{Low: start(minor), High: start(minor + 1), BelowHigh: true}
}

// SameBranch reports whether two releases have the same first two numbers.
func SameBranch(a, b version.Version) bool { return Branch(a.String()) == Branch(b.String()) }

// LastFixes returns, in order, the latest of the fixes on each branch. An earlier
// one was then incomplete.
func LastFixes(fixes []version.Version) []version.Version {
	fixes = slices.SortedFunc(slices.Values(fixes), func(a, b version.Version) int { return b.Compare(a) })
	fixes = slices.CompactFunc(fixes, SameBranch)
	slices.Reverse(fixes)
	return fixes
}

// Since returns the releases that have the change which came in each of the given
// ones. With none given, that is every release.
func Since(introduced []version.Version) version.Ranges {
	if len(introduced) == 0 {
		return version.Ranges{{}}
	}
	var all version.Ranges
	for _, v := range introduced {
		r := version.Range{}
		if !Mainline(v) {
			r = BranchOf(v)
		}
		r.Low = v
		all = append(all, r)
	}
	return all
}

// Unfixed returns what the fixes leave of the flawed releases. If none of them is
// in the mainline, nothing is known of the branches after the last: those are
// unsure.
func Unfixed(flawed version.Ranges, fixes []version.Version) (affected, unsure version.Ranges) {
	fixes, flawed = LastFixes(fixes), slices.Clone(flawed)
	endless := slices.ContainsFunc(flawed, func(r version.Range) bool { return r.High.IsZero() })
	for _, fix := range fixes {
		// A branch that needed a fix had the flaw, from some release or other.
		if branch := BranchOf(fix); !Mainline(fix) && !flawed.Overlaps(branch) {
			flawed = append(flawed, branch)
		}
	}
	if endless && len(fixes) > 0 && !slices.ContainsFunc(fixes, Mainline) {
		unsure = version.Ranges{{Low: BranchOf(fixes[len(fixes)-1]).High}}
	}
	return flawed.Without(fixes), unsure
}

// RingCalls lists the system calls whose work io_uring can do, where no filter
// sees it. They follow enum io_uring_op of the kernel's linux/io_uring.h.
var RingCalls = []string{
	"accept", "accept4", "bind", "close", "connect", "epoll_ctl", "epoll_wait", "fadvise64", "fallocate", "fgetxattr", "fsetxattr", "fsync",
	"ftruncate", "futex", "futex_wait", "futex_waitv", "futex_wake", "getsockopt", "getxattr", "linkat", "listen", "madvise", "mkdirat",
	"openat", "openat2", "pipe2", "poll", "pread64", "preadv", "preadv2", "pwrite64", "pwritev", "pwritev2", "read", "readv", "recvfrom",
	"recvmsg", "renameat2", "sendmsg", "sendto", "setsockopt", "setxattr", "shutdown", "socket", "splice", "statx", "symlinkat",
	"sync_file_range", "tee", "unlinkat", "waitid", "write", "writev",
}
