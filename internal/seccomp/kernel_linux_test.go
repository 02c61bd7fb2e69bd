package seccomp

import (
	"os"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// What a child's exit status says, beside an error number.
const (
	statusRan      = 250
	statusRejected = 251
	statusKilled   = 252
	statusBigErrno = 249
)

// forkAndCall loads filters in a child and calls getppid, which ignores its
// arguments. The child of a threaded program may only make raw syscalls.
//
//go:nosplit
//go:norace
func forkAndCall(filters []unix.SockFprog, args *[6]uintptr) (uintptr, unix.Errno) {
	pid, _, errno := unix.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0, 0, 0, 0, 0)
	_, _, _ = unix.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	for i := range filters {
		if _, _, errno := unix.RawSyscall6(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&filters[i])), 0, 0, 0); errno != 0 {
			_, _, _ = unix.RawSyscall6(unix.SYS_EXIT_GROUP, statusRejected, 0, 0, 0, 0, 0)
		}
	}
	result, _, errno := unix.RawSyscall6(unix.SYS_GETPPID, args[0], args[1], args[2], args[3], args[4], args[5])
	status := min(uintptr(errno), statusBigErrno)
	if errno == 0 && result != 0 {
		status = statusRan
	}
	_, _, errno = unix.RawSyscall6(unix.SYS_EXIT_GROUP, status, 0, 0, 0, 0, 0)
	return 0, errno
}

func askKernel(t *testing.T, stack Stack, args [6]uintptr) int {
	t.Helper()
	var filters []unix.SockFprog
	for _, raw := range stack {
		filters = append(filters, unix.SockFprog{Len: uint16(len(raw) / 8), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))})
	}
	// With every signal blocked, TRAP kills the child without entering Go's handler.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, old unix.Sigset_t
	all.Val[0]--
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		t.Fatal(err)
	}
	pid, errno := forkAndCall(filters, &args)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil); err != nil || errno != 0 {
		t.Fatal(err, errno)
	}
	child, _ := os.FindProcess(int(pid))
	state, err := child.Wait()
	if err != nil {
		t.Fatal(err)
	}
	if !state.Exited() {
		return statusKilled
	}
	return state.ExitCode()
}

// onlyGetppid lets the child's other syscalls past a random filter.
func onlyGetppid(code []bpf.RawInstruction) []byte {
	return Encode(slices.Concat([]ins{load(0), ifEqual(unix.SYS_GETPPID, 1, 0), ret(Allow)}, code))
}

func TestAgreesWithKernel(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	native, err := ParseArch(runtime.GOARCH)
	if err != nil {
		t.Skip(err)
	}
	seen := map[int]int{}
	for seed := range 400 {
		g := newGenerator(seed, 0, 0, 1, 4, 5, 6, 15)
		var stack Stack
		for range pick(g, 1, 1, 2) {
			stack = append(stack, onlyGetppid(g.filter()))
		}
		data := g.input()
		data[0], data[1] = unix.SYS_GETPPID, native.Audit()
		var raw [6]uintptr
		var args []uint64
		for i := range raw {
			v := uint64(data[4+2*i]) | uint64(data[5+2*i])<<32
			raw[i], args = uintptr(v), append(args, v)
		}
		d, err := Decide(stack, native, "getppid", args...)
		if err != nil {
			t.Fatal(err)
		}
		want := statusKilled
		switch d.Action.Kind() {
		case Allow, Log:
			want = statusRan
		case Trace, UserNotif: // nobody is listening
			want = int(unix.ENOSYS)
		case Errno:
			want = min(d.Action.Errno(), statusBigErrno)
		}
		got := askKernel(t, stack, raw)
		if got != want || d.Action != interpret(stack, data) || (d.Reach == Always) != d.Action.Passes() {
			t.Fatalf("seed %d: the kernel gave status %d, we said %v, the interpreter %v", seed, got, d, interpret(stack, data))
		}
		seen[got]++
	}
	if min(seen[statusRan], seen[statusKilled], seen[int(unix.ENOSYS)], seen[int(unix.EPERM)]) == 0 {
		t.Errorf("the sample is lopsided: %v", seen)
	}
}

func TestAcceptsWhatKernelAccepts(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	rejected := 0
	const total = 256 + 300
	for seed := range total {
		g := newGenerator(seed, 0, 0, 4)
		code := g.filter()
		switch in := &code[g.IntN(len(code))]; {
		case seed < 256: // every opcode
			code = []ins{{Op: opStore, K: 4}, {Op: uint16(seed), K: 4}, load(0), load(0), load(0), load(0), ret(Allow)}
		case seed%3 == 0:
			*in = ins{Op: pick[uint16](g, 0x02, 0x60, 0x61, 0x20, 0x34, 0x64, 0x05), K: pick[uint32](g, 0, 1, 15, 16, 31, 32, 60, 64, 0xffffffff)}
		case seed%3 == 1:
			code[g.IntN(2)] = pick(g, ifEqual(0, 0, 1), ret(Allow), ins{Op: opJump, K: 1})
		default:
			code = code[:1+g.IntN(len(code))]
		}
		raw := onlyGetppid(code)
		_, fault := decode(raw)
		if kernelRejects := askKernel(t, Stack{raw}, [6]uintptr{}) == statusRejected; kernelRejects != (fault != nil) {
			t.Fatalf("seed %d: the kernel rejects it: %v; our fault: %v\n%v", seed, kernelRejects, fault, code)
		}
		if fault != nil {
			rejected++
		}
	}
	if rejected < 250 || rejected > total-100 {
		t.Errorf("the sample is lopsided: %d of %d rejected", rejected, total)
	}
}
