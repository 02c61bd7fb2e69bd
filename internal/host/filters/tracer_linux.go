package filters

import (
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// tracerName is the argv[0] under which any program that links this package acts
// as the tracer.
const tracerName = "sandgauge-read-filters"

const (
	stopTimeout = 2 * time.Second
	// atOnce keeps threads that are slow to stop from holding up the rest.
	atOnce = 8
)

type request struct {
	PID     int
	Threads []int
}

// result holds a thread's filters, or else why it has none.
type result struct {
	Stack seccomp.Stack
	Errno unix.Errno
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == tracerName {
		if serve() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func serve() error {
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		return err
	}
	var (
		wg      sync.WaitGroup
		mu      sync.Mutex
		results = map[int]result{}
		slots   = make(chan struct{}, atOnce)
	)
	for _, tid := range req.Threads {
		slots <- struct{}{}
		wg.Go(func() {
			// Never unlocked: the end of this thread releases a tracee that has
			// not stopped, which PTRACE_DETACH cannot.
			runtime.LockOSThread()
			stack, err := copyFilters(req.PID, tid)
			errno, _ := errors.AsType[unix.Errno](err)
			mu.Lock()
			defer mu.Unlock()
			results[tid] = result{stack, errno}
			<-slots
		})
	}
	wg.Wait()
	return json.NewEncoder(os.Stdout).Encode(results)
}

func copyFilters(pid, tid int) (seccomp.Stack, error) {
	buffer := make([]byte, seccomp.MaxInstructions*unix.SizeofSockFilter)
	if err := unix.PtraceSeize(tid); err != nil {
		return nil, err
	}
	// The id may have gone to another process since it was listed. Signal 0 only asks.
	if err := unix.Tgkill(pid, tid, 0); errors.Is(err, unix.ESRCH) {
		return nil, err
	}
	signal, err := stop(tid)
	if err != nil {
		return nil, err
	}
	defer unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(tid), 0, signal, 0, 0) //nolint:errcheck // it fails only if the thread was killed
	var stack seccomp.Stack
	for {
		// Index 0 is the oldest filter, whatever ptrace(2) says.
		n, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SECCOMP_GET_FILTER, uintptr(tid), uintptr(len(stack)), uintptr(unsafe.Pointer(&buffer[0])), 0, 0)
		if errno == unix.ENOENT && len(stack) > 0 {
			return stack, nil
		} else if errno != 0 {
			return nil, errno
		}
		stack = append(stack, append([]byte(nil), buffer[:n*unix.SizeofSockFilter]...))
	}
}

// stop returns once a seized thread has stopped. If a signal stopped it first,
// it returns that signal, which must be handed back.
func stop(tid int) (signal uintptr, err error) {
	if err := unix.PtraceInterrupt(tid); err != nil {
		return 0, err
	}
	// PTRACE_GETSIGINFO succeeds only on a stopped thread. Unlike waitpid, it
	// leaves a pending signal in place, so that it is delivered even if we die.
	deadline := time.Now().Add(stopTimeout)
	for pause := 10 * time.Microsecond; time.Now().Before(deadline); pause = min(2*pause, time.Millisecond) {
		var info unix.Siginfo
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
		if errno == 0 {
			if info.Code>>8 == unix.PTRACE_EVENT_STOP {
				return 0, nil
			}
			return uintptr(info.Signo), nil
		}
		if err := unix.Waitid(unix.P_PID, tid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil); errors.Is(err, unix.ECHILD) || info.Signo != 0 && info.Code != cldTrapped {
			return 0, unix.ESRCH
		}
		sleep := unix.NsecToTimespec(int64(pause))
		_ = unix.Nanosleep(&sleep, nil) // Go's timers round up to a millisecond
	}
	return 0, unix.ETIMEDOUT
}

// cldTrapped is the si_code of a ptrace stop.
const cldTrapped = 4
