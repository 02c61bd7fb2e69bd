package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

var namespaceKinds = []string{"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"}

// Holdings begins the description of a process with what it has open, which changes
// as it works.
func Holdings(t Task, role evidence.Role) evidence.Process {
	p := evidence.Process{PID: t.PID, Name: t.Name, Role: role}
	switch role {
	case evidence.Mediator:
		p.Handles, p.Held = handles(t.PID), held(p)
	case evidence.Workload:
		p.MountInfo = t.MountTable()
		p.Held = held(p)
	}
	return p
}

// Inspect adds to a process's Holdings its security state, and that of every one of
// its threads.
func Inspect(t Task, p evidence.Process) (evidence.Process, error) {
	tids := numberedEntries(procPath(t.PID, "task"))
	if leader := slices.Index(tids, t.PID); leader > 0 { // ids wrap around
		tids[0], tids[leader] = tids[leader], tids[0]
	}
	return inspect(t, p, tids)
}

func inspect(t Task, p evidence.Process, tids []int) (evidence.Process, error) {
	p.Namespaces = map[string]string{}
	for _, tid := range tids {
		thread, err := readThread(t.PID, tid)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue
		}
		if err != nil {
			return p, err
		}
		p.Threads = append(p.Threads, thread)
	}
	for _, kind := range namespaceKinds {
		if id, err := os.Readlink(procPath(t.PID, "ns/"+kind)); err == nil {
			p.Namespaces[kind] = id
		}
	}
	uidMap, _ := readFile(procPath(t.PID, "uid_map"))
	for line := range strings.Lines(string(uidMap)) {
		var r evidence.IDRange
		if _, err := fmt.Sscan(line, &r.Inside, &r.Outside, &r.Count); err == nil {
			p.UIDMap = append(p.UIDMap, r)
		}
	}
	if p.Role != evidence.Helper {
		p.Root, _ = rawfile.Stat(procPath(t.PID, "root/"))
		readLimits(&p)
	}
	if p.Role == evidence.Workload && mayMakeDevices(p) {
		p.Makeable, p.MakeableUnread = makeable(t.PID)
	}
	if p.Role == evidence.Workload || p.Role == evidence.Mediator {
		p.Groups, p.Readings = t.Groups(), readNetwork(t.PID, p.Role)
	}
	// All of the above could have come from a later process with the same id.
	if len(p.Threads) == 0 || !t.Alive() {
		return p, ErrGone
	}
	return p, nil
}

// Self reads sandgauge's own process, with its first thread for all.
func Self() (evidence.Process, error) {
	t, err := ReadTask(os.Getpid())
	if err != nil {
		return evidence.Process{}, errors.New("/proc does not show sandgauge's own process")
	}
	return inspect(t, Holdings(t, ""), []int{t.PID})
}

func readThread(pid, tid int) (evidence.Thread, error) {
	dir := "task/" + strconv.Itoa(tid) + "/"
	status, err := readFile(procPath(pid, dir+"status"))
	if err != nil {
		return evidence.Thread{}, err
	}
	t, err := parseStatus(string(status))
	if err != nil {
		return t, fmt.Errorf("%s: %w", procPath(pid, dir+"status"), err)
	}
	t.TID = tid
	// With stacked security modules, the shared file belongs to only one.
	for _, file := range []string{"attr/apparmor/current", "attr/current"} {
		if label, err := readFile(procPath(pid, dir+file)); err == nil {
			t.Label = strings.TrimRight(string(label), "\x00\n")
			break
		}
	}
	return t, nil
}

// parseStatus follows proc_pid_status(5). A missing capability set is an error,
// since a zero would read as "dropped".
func parseStatus(status string) (evidence.Thread, error) {
	var t evidence.Thread
	caps := map[string]*evidence.Caps{"CapPrm": &t.CapPermitted, "CapBnd": &t.CapBounding, "CapInh": &t.CapInherited}
	for line := range strings.Lines(status) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch key {
		case "Name":
			t.Name = value
		case "Uid":
			for field := range strings.FieldsSeq(value) {
				if id, err := strconv.ParseUint(field, 10, 32); err == nil {
					t.UIDs = append(t.UIDs, uint32(id))
				}
			}
		case "Seccomp":
			t.Seccomp, _ = strconv.Atoi(value)
		case "Seccomp_filters":
			t.Filters, _ = strconv.Atoi(value)
		case "NoNewPrivs":
			t.NoNewPrivs = value == "1"
		case "CapPrm", "CapBnd", "CapInh":
			if mask, err := strconv.ParseUint(value, 16, 64); err == nil && caps[key] != nil {
				*caps[key] = evidence.Caps(mask)
				delete(caps, key)
			}
		}
	}
	if len(caps) > 0 || len(t.UIDs) == 0 {
		return t, errors.New("it lacks the user ids or the capabilities")
	}
	return t, nil
}
