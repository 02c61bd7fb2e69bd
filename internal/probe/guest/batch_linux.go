package guest

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// A batch is a list of raw system calls, made by a forked child.
//
// A filter's KILL_THREAD would hang a Go program, its TRAP would crash one, and
// unshare(CLONE_NEWUSER) always fails in a threaded one. The child has one
// thread and runs no Go runtime code; it leaves its results in shared memory.
// If a call kills it, a new child takes over at the next.
type batch struct {
	memory []byte
	used   int
	calls  []*call
	enter  route
	// compat has each call that can go by the 32-bit entry do so.
	compat bool
	// limit is how long a child may take.
	limit time.Duration
	// err says why the calls could not be made.
	err error
}

// route is a way to make a child, and the namespaces that it gets.
type route struct {
	syscall string // clone, clone3, or unshare after a plain clone
	flags   uintptr
	// borrows lets a clone share our memory where no filter could kill it, which on
	// older kernels would kill us too. Such a child has no time limit of its own, and
	// cannot unshare a user namespace.
	borrows bool
}

var (
	plainFork = route{syscall: "clone"}
	lightFork = route{syscall: "clone", borrows: true}
)

const (
	batchMemory = 2 << 20 // touched only as far as it is used
	childLimit  = 5 * time.Second
)

type progress uint8

const (
	waiting progress = iota
	started
	returned
	killed
	hung
)

// call lives in shared memory, and so holds no pointer to Go's heap.
type call struct {
	trap uintptr
	args [6]uintptr
	// fd gives the first argument. needs must have succeeded, and unless must
	// not have, in the same child.
	fd, needs, unless *call
	// retries, if set, is a call that this one repeats in another form, unless that
	// ended with passed. If this one does, its result becomes the other's.
	retries *call
	passed  syscall.Errno
	// pair, if set, is where the call puts two descriptors. The first becomes its result.
	pair *[2]int32
	// forks marks a call that makes a process, which then only exits.
	forks bool
	// compat, if set, is its number at the 32-bit entry, by which it goes.
	compat uintptr

	child    uintptr
	progress progress
	ret      uintptr
	errno    syscall.Errno
	signal   syscall.Signal
}

func newBatch() *batch { return mapBatch(batchMemory, 0) }

func mapBatch(size, flags int) *batch {
	b := &batch{enter: plainFork, limit: childLimit}
	b.memory, b.err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS|flags)
	if b.err != nil {
		b.memory = make([]byte, size) // so that calls can be listed, and reported as untried
	}
	return b
}

func (b *batch) free() { _ = unix.Munmap(b.memory) }

// bytes returns n zero bytes that the child can use.
func (b *batch) bytes(n int) []byte {
	start := b.used
	b.used += (n + 7) &^ 7
	return b.memory[start : start+n]
}

// place copies v to where the child can use it.
func place[T any](b *batch, v T) *T {
	p := (*T)(unsafe.Pointer(&b.bytes(int(unsafe.Sizeof(v)))[0]))
	*p = v
	return p
}

func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// text returns the address of a C string.
func (b *batch) text(s string) uintptr {
	buf := b.bytes(len(s) + 1)
	copy(buf, s)
	return address(&buf[0])
}

func (b *batch) add(trap uintptr, args ...uintptr) *call {
	c := place(b, call{trap: trap})
	if copy(c.args[:], args); b.compat {
		c.compat = compatNumbers[trap]
	}
	b.calls = append(b.calls, c)
	return c
}

// on adds a call on the descriptor that fd returns.
func (b *batch) on(fd *call, trap uintptr, args ...uintptr) *call {
	c := b.add(trap, append([]uintptr{0}, args...)...)
	c.fd = fd
	return c
}

// widened sets a bit in the upper half of each argument. The kernel ignores that
// half of an int, and a filter that compares all 64 bits no longer knows the value.
func widened(args []uintptr) []uintptr {
	wide := slices.Clone(args)
	for i := range wide {
		wide[i] |= 1 << 32
	}
	return wide
}

// insist adds a call whose arguments are ints, and makes it again widened unless
// it ends with passed.
func (b *batch) insist(passed syscall.Errno, trap uintptr, args ...uintptr) *call {
	plain, wide := b.add(trap, args...), b.add(trap, widened(args)...)
	wide.retries, wide.passed = plain, passed
	return plain
}

func (b *batch) socket(family, kind, protocol uintptr) *call {
	return b.insist(0, unix.SYS_SOCKET, family, kind|unix.SOCK_CLOEXEC, protocol)
}

func (c *call) after(other *call) *call { c.needs = other; return c }
func (c *call) ifNot(other *call) *call { c.unless = other; return c }

//go:nosplit
//go:norace
func (c *call) succeeded() bool { return c.progress == returned && c.errno == 0 }

// ended takes a result of 0 for a filter's false success.
//
//go:nosplit
//go:norace
func (c *call) ended(errno syscall.Errno) bool {
	return c.progress == returned && c.errno == errno && c.ret != 0
}

//go:nosplit
//go:norace
func (c *call) due(self uintptr) bool {
	// A descriptor of 0 is a filter's false success: ours is standard input.
	return c.progress == waiting &&
		(c.fd == nil || c.fd.succeeded() && c.fd.child == self && c.fd.ret != 0) &&
		(c.needs == nil || c.needs.succeeded() && c.needs.child == self) &&
		(c.retries == nil || c.retries.progress != waiting && !c.retries.ended(c.passed)) &&
		(c.unless == nil || !c.unless.succeeded())
}

//go:nosplit
//go:norace
func getpid() uintptr {
	pid, _, _ := syscall.RawSyscall6(unix.SYS_GETPID, 0, 0, 0, 0, 0, 0)
	return pid
}

//go:nosplit
//go:norace
func exit() {
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func execute(calls []*call, self uintptr) {
	for _, c := range calls {
		if !c.due(self) {
			continue
		}
		if c.fd != nil {
			c.args[0] = c.fd.ret
		}
		c.child, c.progress = self, started
		var ret uintptr
		var errno syscall.Errno
		if c.compat == 0 {
			ret, _, errno = syscall.RawSyscall6(c.trap, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5])
		} else if n := compatCall(c.compat, &c.args); n < 0 {
			errno = syscall.Errno(-n)
		} else {
			ret = uintptr(n)
		}
		if c.forks && errno == 0 && ret == 0 && getpid() != self {
			exit()
		}
		if c.pair != nil && errno == 0 {
			ret = uintptr(c.pair[0])
		}
		c.ret, c.errno, c.progress = ret, errno, returned
		if first := c.retries; first != nil && c.ended(c.passed) {
			first.ret, first.errno, first.progress, first.child = ret, errno, returned, self
		}
	}
}

// forkAndExecute makes the child, in which it never returns.
//
//go:nosplit
//go:norace
func forkAndExecute(trap, arg0, arg1 uintptr, unshare bool, calls []*call) (uintptr, syscall.Errno) {
	parent := getpid()
	pid, _, errno := syscall.RawSyscall6(trap, arg0, arg1, 0, 0, 0, 0)
	if errno != 0 || pid != 0 {
		return pid, errno
	}
	self := getpid()
	if self == parent {
		return 0, unix.EPERM // a filter's false success
	}
	if unshare {
		if _, _, errno := syscall.RawSyscall6(unix.SYS_UNSHARE, unix.CLONE_NEWUSER, 0, 0, 0, 0, 0); errno != 0 {
			exit()
		}
	}
	execute(calls, self)
	exit()
	return 0, 0
}

// fork returns the call that makes the child.
func (r route) fork(b *batch) (trap, arg0, arg1 uintptr) {
	switch r.syscall {
	case "clone3":
		// The first version of struct clone_args, from clone(2).
		type cloneArgs struct{ flags, _, _, _, exitSignal, _, _, _ uint64 }
		args := place(b, cloneArgs{flags: uint64(r.flags), exitSignal: uint64(unix.SIGCHLD)})
		return unix.SYS_CLONE3, address(args), unsafe.Sizeof(*args)
	case "clone":
		return unix.SYS_CLONE, r.flags | uintptr(unix.SIGCHLD), 0
	}
	return plainFork.fork(b)
}

// runHere makes the calls in this process.
func (b *batch) runHere() {
	b.err = nil
	execute(b.calls, getpid())
}

// run makes the calls in a child.
func (b *batch) run() {
	trap, arg0, arg1 := b.enter.fork(b)
	for calls := b.calls; len(calls) > 0 && b.err == nil; {
		var pid uintptr
		if pid, b.err = b.spawn(trap, arg0, arg1, calls); b.err != nil {
			return
		}
		signal, timedOut := reap(int(pid), b.limit)
		var rest []*call
		for i, c := range calls {
			if c.progress == started {
				c.progress, c.signal, rest = killed, signal, calls[i+1:]
				if timedOut {
					c.progress = hung
				}
			}
		}
		calls = rest
	}
}

func (b *batch) spawn(trap, arg0, arg1 uintptr, calls []*call) (uintptr, error) {
	// With every signal blocked, none of Go's handlers runs in the child, and
	// a filter's SIGSYS kills it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, old := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, unix.Sigset_t{}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		return 0, err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) //nolint:errcheck // it has just worked

	// A core limit of 1 also stops a dump that core_pattern pipes to a
	// program on the host: core(5).
	_ = unix.Prlimit(0, unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1}, nil)

	if b.enter.borrows && !filtered() {
		if pid := vforkAndExecute(arg0, calls); pid > 0 {
			return uintptr(pid), nil
		}
	}
	pid, errno := forkAndExecute(trap, arg0, arg1, b.enter.syscall == "unshare", calls)
	if errno != 0 {
		return 0, errno
	}
	return pid, nil
}

// reap waits for the child, and returns the signal that ended it.
func reap(pid int, limit time.Duration) (signal syscall.Signal, timedOut bool) {
	timer := time.AfterFunc(limit, func() { _ = unix.Kill(pid, unix.SIGKILL) })
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(pid, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && status.Stopped():
			// After PTRACE_TRACEME, a fatal signal only stops the child.
			signal = status.StopSignal()
			_ = unix.Kill(pid, unix.SIGKILL)
		default:
			if signal == 0 && status.Signaled() {
				signal = status.Signal()
			}
			return signal, !timer.Stop()
		}
	}
}

// runHarmless makes calls that could hurt this process only if a filter kills
// for them. With no filter it saves the child, which under gVisor costs more than
// all the calls.
func (b *batch) runHarmless() {
	if filtered() {
		if b.run(); b.err == nil {
			return
		}
	}
	b.runHere()
}

// filtered is false only if two sources agree, since gVisor's /proc says 0 of
// any process. The file comes first: a filter may kill for the call.
var filtered = sync.OnceValue(func() bool {
	if status, _ := readFile("/proc/self/status", maxHead); !bytes.Contains(status, []byte("\nSeccomp:\t0\n")) {
		return true
	}
	mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return mode != 0 || err != nil
})

// outcome describes how a call ended.
func (b *batch) outcome(name string, c *call) wire.Item {
	item := wire.Item{Name: name}
	switch {
	case c.progress == returned && c.errno != 0:
		item.Errno = rawfile.ErrnoName(c.errno)
	case c.progress == returned:
	case c.progress == killed && c.signal != 0:
		item.Signal = unix.SignalName(c.signal)
	case c.progress == hung:
		item.Untried = "the call did not return"
	case b.err != nil:
		item.Untried = "the probe could not start a child process (" + rawfile.ErrnoName(b.err) + ")"
	default:
		item.Untried = "a call that it depends on failed"
	}
	return item
}
