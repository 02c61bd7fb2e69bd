package trace

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// playSandbox is a runtime that loads a filter which refuses getsid, and then
// starts the workload when it is told to.
func playSandbox() {
	runtime.LockOSThread()
	_, _ = unix.Getpriority(0, 0) // before the filter
	code := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_GETSID, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if err := unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)), 0, 0); err != nil {
		panic(err)
	}
	callMarker(1)
	fmt.Println("ready")
	for in := bufio.NewScanner(os.Stdin); in.Scan(); fmt.Println("done") {
		unix.Umask(0o22) // the starter's own
		if err := role("job").Run(); err != nil {
			panic(err)
		}
	}
}

func playJob() {
	_, _ = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.IPPROTO_UDP)
	_ = unix.Unshare(unix.CLONE_FS)
	for range 3 {
		_, _ = unix.Getsid(0)
	}
}

func recorder(t *testing.T) *Recorder {
	t.Helper()
	r, err := NewRecorder()
	if errors.Is(err, ErrPrivilege) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func TestRecordsOneSandboxFromItsFilterOn(t *testing.T) {
	r := recorder(t)
	var got Recording
	err := ErrLost
	for try := 0; try < 3 && errors.Is(err, ErrLost); try++ {
		if err := r.Reset(); err != nil {
			t.Fatal(err)
		}
		ours, other := converse(t, role("sandbox"), (*exec.Cmd).Start), converse(t, role("sandbox"), (*exec.Cmd).Start)
		r.Follow(ours.pid, nil)
		other.say(t, "go")
		ours.say(t, "go")
		got, err = r.Take()
	}
	if err != nil || !got.Filtered {
		t.Fatal(got.Filtered, err)
	}
	for call, want := range map[Call][2]bool{ // by the runtime, and by the workload
		{Name: "getpriority"}: {}, {Name: "umask"}: {}, {Name: "getsid"}: {}, {Name: marker}: {true, false},
		{"socket", [3]uint32{unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_UDP}}: {false, true},
		{"unshare", [3]uint32{unix.CLONE_FS}}:                                  {false, true},
	} {
		if seen := [2]bool{got.Runtime.Calls[call], got.Workload.Calls[call]}; seen != want {
			t.Errorf("%v: got %v, want %v", call, seen, want)
		}
	}
	if n := got.Workload.Failures[Failure{"getsid", unix.EPERM}]; n != 3 {
		t.Errorf("the filter refused 3 calls, and %d were seen", n)
	}
}

func TestAFullTableIsNoRecording(t *testing.T) {
	r := recorder(t)
	r.groups[os.Getpid()].Store(groupWorkload)
	for protocol := range maxEvents + 1 {
		_, _ = unix.Socket(-1, 0, protocol)
	}
	if _, err := r.Take(); !errors.Is(err, ErrLost) || r.dropped.Load() == 0 {
		t.Errorf("%d events were dropped, and the error is %v", r.dropped.Load(), err)
	}
}
