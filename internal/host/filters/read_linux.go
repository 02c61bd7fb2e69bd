package filters

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Read returns every thread of a process, by id, with its filters. A thread that
// exits meanwhile is left out; one that cannot be read is an error. A process
// with no filter takes no privilege, and is not stopped.
func Read(ctx context.Context, pid int) ([]Thread, error) {
	threads, err := read(ctx, pid)
	if err == nil && len(threads) == 0 {
		err = ErrGone
	}
	if err != nil {
		return nil, fmt.Errorf("process %d: %w", pid, err)
	}
	return threads, nil
}

func read(ctx context.Context, pid int) ([]Thread, error) {
	threads, filtered, err := list(pid)
	if err != nil || len(filtered) == 0 {
		return threads, err
	}
	if err := checkPrivilege(); err != nil {
		return nil, err
	}
	results, err := runTracer(ctx, pid, filtered)
	if err != nil {
		return nil, err
	}
	var alive []Thread
	for _, t := range threads {
		if r, ok := results[t.ID]; ok {
			if t.Stack = r.Stack; len(t.Stack) == 0 {
				now, err := readStatus(pid, t.ID)
				if errors.Is(err, ErrGone) || r.Errno == unix.ESRCH {
					continue
				}
				return nil, fmt.Errorf("thread %d: %w", t.ID, explain(r.Errno, now))
			}
		}
		alive = append(alive, t)
	}
	return alive, nil
}

// list returns the threads of a process, and the ids of those with filters.
func list(pid int) (threads []Thread, filtered []int, err error) {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return nil, nil, gone(err)
	}
	for _, entry := range entries {
		tid, _ := strconv.Atoi(entry.Name())
		s, err := readStatus(pid, tid)
		if errors.Is(err, ErrGone) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		t := Thread{ID: tid, Name: s["Name"]}
		switch s["Seccomp"] {
		case "1":
			native, err := seccomp.ParseArch(runtime.GOARCH)
			if err != nil {
				return nil, nil, err
			}
			t.Stack = seccomp.Strict(native)
		case "2":
			filtered = append(filtered, tid)
		case "3": // SECCOMP_MODE_DEAD: killed by its filter, and on its way out
			continue
		}
		threads = append(threads, t)
	}
	slices.SortFunc(threads, func(a, b Thread) int { return a.ID - b.ID })
	return threads, filtered, nil
}

// status holds the fields of /proc/PID/task/TID/status.
type status map[string]string

func readStatus(pid, tid int) (status, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", pid, tid))
	if err != nil {
		return nil, gone(err)
	}
	s := status{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(line, ":")
		s[key] = strings.TrimSpace(value)
	}
	// A thread that has been released has dropped its filters, and shows no siblings.
	if strings.HasPrefix(s["State"], "Z") || strings.HasPrefix(s["State"], "X") || s["Threads"] == "0" {
		return nil, ErrGone
	}
	return s, nil
}

func gone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return ErrGone
	}
	return err
}

// checkPrivilege spares a process from being stopped for nothing: its owner may
// attach to it, and only then be refused the filter.
func checkPrivilege() error {
	self, err := readStatus(os.Getpid(), os.Getpid())
	if err != nil {
		return fmt.Errorf("/proc does not show sandgauge's own pid namespace: %s", err.Error())
	}
	if caps, _ := strconv.ParseUint(self["CapEff"], 16, 64); caps>>unix.CAP_SYS_ADMIN&1 == 0 {
		return fmt.Errorf("%w; run it as root", ErrPrivilege)
	}
	if self["Seccomp"] != "0" {
		return fmt.Errorf("%w; run it outside any container", ErrPrivilege)
	}
	return nil
}

func explain(errno unix.Errno, now status) error {
	switch tracer := now["TracerPid"]; {
	case errno == unix.EPERM && tracer != "0" && tracer != "":
		return fmt.Errorf("%w, by thread %s", ErrTraced, tracer)
	case errno == unix.EPERM || errno == unix.EACCES:
		return fmt.Errorf("%w (ptrace: %w)", ErrPrivilege, errno)
	case errno == unix.ETIMEDOUT:
		return fmt.Errorf("it did not stop within %v; it may be frozen or waiting for a disk", stopTimeout)
	case errno == unix.EIO || errno == unix.EINVAL:
		return errors.New("this kernel does not show filters; it needs CONFIG_CHECKPOINT_RESTORE")
	}
	return fmt.Errorf("ptrace: %w", errno)
}

// runTracer does the tracing in a process of its own. A stop is reported to any
// thread of the tracer that waits, so an exec.Cmd that waits here for the same
// process would take the stop for its end.
func runTracer(ctx context.Context, pid int, tids []int) (map[int]result, error) {
	input, err := json.Marshal(request{pid, tids})
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{tracerName}
	cmd.Stdin = bytes.NewReader(input)
	// In a group of its own, Ctrl-Z cannot suspend it while it holds a thread.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	runtime.LockOSThread() // Pdeathsig follows the thread that forked
	defer runtime.UnlockOSThread()
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var results map[int]result
	if err == nil {
		err = json.Unmarshal(output, &results)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tracerName, err)
	}
	return results, nil
}
