package harden

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// This file sees, from the host, what no error of a system call shows. Each
// function starts while the probe holds, and returns what ends it.

// watchUse tells whether the workload opens what a change would take away, or
// writes where it would forbid that. To the workload the first would be a missing
// or an empty file, which is no refusal.
//
// The marks are on the sandbox's own mounts, so other programs do not set them
// off. No event is read: that there is one says enough.
func watchUse(pid int, c tighten.Change, shares []tighten.Share) (used func() bool, err error) {
	group, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_CLOEXEC, unix.O_RDONLY)
	if err != nil {
		return nil, os.NewSyscallError("fanotify_init", err)
	}
	if err := markAll(group, pid, c, shares); err != nil {
		unix.Close(group)
		return nil, err
	}
	return func() bool {
		defer unix.Close(group)
		waiting, err := unix.IoctlGetInt(group, unix.TIOCINQ) // FIONREAD
		return waiting > 0 || err != nil
	}, nil
}

func markAll(group, pid int, c tighten.Change, shares []tighten.Share) error {
	root, err := os.Open(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return err
	}
	defer root.Close()
	mark := func(name string, flags uint, mask uint64) error {
		fd, err := unix.Openat2(int(root.Fd()), name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
		if err != nil {
			return os.NewSyscallError("openat2", err)
		}
		defer unix.Close(fd)
		return os.NewSyscallError("fanotify_mark", unix.FanotifyMark(group, unix.FAN_MARK_ADD|flags, mask, unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd)))
	}
	events := uint64(unix.FAN_OPEN | unix.FAN_ONDIR)
	switch {
	case c.Kind == tighten.ReadOnly:
		events = unix.FAN_CLOSE_WRITE
	case c.Kind == tighten.Hide && c.Folder:
		return fs.WalkDir(os.DirFS(c.Source), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			return mark(path.Join(c.Name, name), 0, events|unix.FAN_EVENT_ON_CHILD)
		})
	case c.Kind == tighten.Hide:
		return mark(c.Name, 0, events)
	}
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", pid))
	if err != nil {
		return err
	}
	for _, m := range mountinfo.Parse(table) {
		// The kernel's own file systems take no such mark.
		if tighten.Innermost(shares, m.Point).Path == c.Name && m.Point != c.Name {
			_ = mark(m.Point, unix.FAN_MARK_MOUNT, events)
		}
	}
	return mark(c.Name, unix.FAN_MARK_MOUNT, events)
}

// watchConnections tells whether a connection or a datagram has failed in a
// sandbox's own network. A program that does not block learns that from no call's
// error.
func watchConnections(pid int) (failed func() bool, err error) {
	counters, err := os.Open(fmt.Sprintf("/proc/%d/net/snmp", pid)) // it keeps the namespace alive
	if err != nil {
		return nil, err
	}
	return func() bool {
		defer counters.Close()
		text, _ := io.ReadAll(counters)
		// Each line of names is followed by one of values.
		for pair := range slices.Chunk(strings.Split(string(text), "\n"), 2) {
			names, values := strings.Fields(pair[0]), strings.Fields(pair[len(pair)-1])
			for i, name := range names[:min(len(names), len(values))] {
				if (name == "AttemptFails" || name == "NoPorts") && values[i] != "0" {
					return true
				}
			}
		}
		return false
	}, nil
}

// watchUsage samples the processes that are the workload's.
func watchUsage(ours func(pid int) bool) (peak func() usage) {
	var most usage
	var sampler sync.WaitGroup
	stop := make(chan struct{})
	sampler.Go(func() {
		for {
			began := time.Now()
			most = most.max(usageOf(ours))
			select {
			case <-stop:
				return
			case <-time.After(max(2*time.Millisecond, 3*time.Since(began))):
			}
		}
	})
	return func() usage {
		close(stop)
		sampler.Wait()
		return most
	}
}

// usageOf adds up each process's own peak of memory, so that one between two
// samples counts.
func usageOf(ours func(pid int) bool) (u usage) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err != nil || !ours(pid) {
			continue
		}
		status, _ := os.ReadFile("/proc/" + e.Name() + "/status")
		for label, sum := range map[string]*int64{"\nVmHWM:": &u.kibibytes, "\nThreads:": &u.tasks} {
			_, rest, _ := strings.Cut(string(status), label)
			var n int64
			_, _ = fmt.Sscan(rest, &n) // it may have ended
			*sum += n
		}
	}
	return u
}
