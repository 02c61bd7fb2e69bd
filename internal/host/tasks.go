package host

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Task identifies a process. A pid can be used again; with Start it cannot.
type Task struct {
	PID, Parent, Session int
	Name                 string
	// Start is in clock ticks since boot.
	Start uint64
	// Dead is set for a process that has only its exit status left.
	Dead bool
}

// ErrGone reports a process that has exited.
var ErrGone = errors.New("the process has exited")

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// ReadTask returns the process that has the given id now.
func ReadTask(pid int) (Task, error) {
	stat, err := readFile(procPath(pid, "stat"))
	if err != nil {
		return Task{}, ErrGone
	}
	return parseStat(pid, stat)
}

// parseStat follows proc_pid_stat(5). The name may hold any byte, so the
// fields start after the last parenthesis.
func parseStat(pid int, stat []byte) (Task, error) {
	const state, parent, session, threads, start = 0, 1, 3, 17, 19
	open, end := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	f := make([]string, 0, start+1)
	for field := range strings.FieldsSeq(string(stat[end+1:])) {
		if f = append(f, field); len(f) > start {
			break
		}
	}
	if open < 0 || end < open || len(f) <= start {
		return Task{}, fmt.Errorf("cannot read %s", procPath(pid, "stat"))
	}
	t := Task{PID: pid, Name: string(stat[open+1 : end])}
	// A leader that has exited is a zombie while its other threads live on.
	t.Dead = f[state] == "X" || f[state] == "Z" && f[threads] == "1"
	var errs [3]error
	t.Parent, errs[0] = strconv.Atoi(f[parent])
	t.Session, errs[1] = strconv.Atoi(f[session])
	t.Start, errs[2] = strconv.ParseUint(f[start], 10, 64)
	return t, errors.Join(errs[:]...)
}

// Alive reports whether this very process still runs.
func (t Task) Alive() bool {
	now, err := ReadTask(t.PID)
	return err == nil && now.Start == t.Start && !now.Dead
}

// Args returns the process's command line.
func (t Task) Args() []string { return t.words("cmdline") }

// Environ returns the environment that the process started with, if we may
// read it.
func (t Task) Environ() []string { return t.words("environ") }

func (t Task) words(file string) []string {
	data, _ := readFile(procPath(t.PID, file))
	if len(data) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// Exe returns the path of the process's program, or "" if we may not know.
func (t Task) Exe() string {
	path, _ := os.Readlink(procPath(t.PID, "exe"))
	return path
}

// Runs reports whether the process executes the given file.
func (t Task) Runs(file os.FileInfo) bool {
	exe, err := os.Stat(procPath(t.PID, "exe"))
	return err == nil && os.SameFile(exe, file)
}

// Tasks is a snapshot of processes.
type Tasks []Task

// AllTasks returns every process that we can see, but for the kernel's threads.
func AllTasks() Tasks {
	pids, skipped := numberedEntries("/proc"), kernelThreads()
	all := make(Tasks, 0, len(pids))
	for _, pid := range pids {
		if skipped[pid] {
			continue
		}
		if t, err := ReadTask(pid); err == nil {
			all = append(all, t)
		}
	}
	return all
}

// kernelThreads returns the children of kthreadd, which on a quiet machine are most
// of /proc. It may miss some: proc_tid_children(5).
func kernelThreads() map[int]bool {
	const kthreadd = 2
	if t, err := ReadTask(kthreadd); err != nil || t.Name != "kthreadd" || t.Parent != 0 || t.Session != 0 {
		return nil
	}
	threads := map[int]bool{}
	for word := range strings.FieldsSeq(setting(procPath(kthreadd, "task/2/children"))) {
		pid, _ := strconv.Atoi(word)
		threads[pid] = true
	}
	return threads
}

func numberedEntries(dir string) []int {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	var ids []int
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Family returns the processes that isRoot accepts and all their descendants,
// each parent before its children.
func (ts Tasks) Family(isRoot func(Task) bool) Tasks {
	children := map[int]Tasks{}
	for _, t := range ts {
		children[t.Parent] = append(children[t.Parent], t)
	}
	roots := slices.DeleteFunc(slices.Clone(ts), func(t Task) bool { return !isRoot(t) })
	slices.SortStableFunc(roots, func(a, b Task) int { return cmp.Compare(a.Start, b.Start) })
	var family Tasks
	seen := map[int]bool{}
	var add func(Tasks)
	add = func(list Tasks) {
		for _, t := range list {
			if !seen[t.PID] {
				seen[t.PID] = true
				family = append(family, t)
				add(children[t.PID])
			}
		}
	}
	add(roots)
	return family
}

// Ancestors returns t's parents among ts, nearest first.
func (ts Tasks) Ancestors(t Task) Tasks {
	var line Tasks
	for len(line) < len(ts) {
		i := slices.IndexFunc(ts, func(p Task) bool { return p.PID == t.Parent })
		if i < 0 {
			break
		}
		t = ts[i]
		line = append(line, t)
	}
	return line
}
