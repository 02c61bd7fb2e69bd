package filters

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

const roleVariable = "FILTERS_TEST_ROLE"

// marked returns a filter that allows everything, and differs by mark.
func marked(mark uint32) []byte {
	return seccomp.Encode([]bpf.RawInstruction{{Op: unix.BPF_RET, K: uint32(seccomp.Allow) | mark}})
}

func install(filter []byte, flags uintptr) {
	runtime.LockOSThread()
	program := unix.SockFprog{Len: uint16(len(filter) / 8), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		panic(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		panic(errno)
	}
}

// TestMain lets the test binary play the process under study. Each role prints a
// line when it is ready, and then echoes its input.
func TestMain(m *testing.M) {
	role, argument, _ := strings.Cut(os.Getenv(roleVariable), " ")
	pid, _ := strconv.Atoi(argument)
	switch role {
	case "":
		os.Exit(m.Run())
	case "one-thread":
		install(marked(1), 0)
		install(marked(2), 0)
	case "churn":
		install(marked(1), unix.SECCOMP_FILTER_FLAG_TSYNC)
		go func() {
			for range time.Tick(200 * time.Microsecond) {
				go func() { runtime.LockOSThread(); time.Sleep(2 * time.Millisecond) }()
			}
		}()
	case "signals":
		install(marked(1), unix.SECCOMP_FILTER_FLAG_TSYNC)
		got := make(chan os.Signal, 1)
		signal.Notify(got, unix.SIGUSR1)
		go func() {
			for {
				_ = unix.Kill(os.Getpid(), unix.SIGUSR1)
				select {
				case <-got:
				case <-time.After(3 * time.Second):
					panic("a signal was lost")
				}
			}
		}()
	case "holder": // stops a thread as the tracer does, and keeps it
		runtime.LockOSThread()
		if err := unix.PtraceSeize(pid); err != nil {
			panic(err)
		}
		if _, err := stop(pid); err != nil {
			panic(err)
		}
	case "filtered-reader":
		install(marked(1), unix.SECCOMP_FILTER_FLAG_TSYNC)
		fallthrough
	case "plain-reader":
		if role == "plain-reader" && os.Getuid() == 0 && syscall.Setuid(65534) != nil {
			panic("setuid")
		}
		_, err := Read(context.Background(), pid)
		fmt.Println(errors.Is(err, ErrPrivilege))
	}
	fmt.Println(unix.Gettid())
	_, _ = io.Copy(os.Stdout, bufio.NewReader(struct{ io.Reader }{os.Stdin}))
	os.Exit(0)
}

type child struct {
	*exec.Cmd
	pid    int
	first  string
	in     io.Writer
	out    *bufio.Reader
	waited chan struct{}
}

func start(t testing.TB, role string) *child {
	t.Helper()
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return startCommand(t, cmd)
}

func startCommand(t testing.TB, cmd *exec.Cmd) *child {
	t.Helper()
	c := &child{Cmd: cmd, waited: make(chan struct{})}
	c.Stderr = os.Stderr
	in, _ := c.StdinPipe()
	out, _ := c.StdoutPipe()
	c.in, c.out = in, bufio.NewReader(out)
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	c.pid = c.Process.Pid
	line, err := c.out.ReadString('\n')
	go func() { _ = c.Wait(); close(c.waited) }()
	t.Cleanup(func() { in.Close(); <-c.waited })
	if c.first = strings.TrimSpace(line); err != nil {
		t.Fatal(err)
	}
	return c
}

// assertUndisturbed fails unless the child still answers, untraced, and nobody
// has taken it for dead.
func (c *child) assertUndisturbed(t *testing.T) {
	t.Helper()
	fmt.Fprintln(c.in, "ping")
	if line, err := c.out.ReadString('\n'); line != "ping\n" {
		t.Fatalf("the process answered %q, %v", line, err)
	}
	select {
	case <-c.waited:
		t.Fatal("Wait returned while the process runs")
	default:
	}
	threads, _, _ := list(c.pid)
	for _, thread := range threads {
		if s, err := readStatus(c.pid, thread.ID); err == nil && s["TracerPid"] != "0" {
			t.Errorf("thread %d is still traced", thread.ID)
		}
	}
}

func needPrivilege(t testing.TB) {
	t.Helper()
	if err := checkPrivilege(); err != nil {
		t.Skip(err)
	}
}

func TestReadsEachThreadsStack(t *testing.T) {
	needPrivilege(t)
	c := start(t, "one-thread")
	threads, err := Read(t.Context(), c.pid)
	if err != nil || len(threads) < 2 {
		t.Fatal(threads, err)
	}
	found := false
	for _, thread := range threads {
		var want seccomp.Stack
		if strconv.Itoa(thread.ID) == c.first {
			want, found = seccomp.Stack{marked(1), marked(2)}, true
		}
		if !thread.Stack.Equal(want) {
			t.Errorf("thread %d: got %x, want %x", thread.ID, thread.Stack, want)
		}
	}
	if !found {
		t.Errorf("thread %s is missing", c.first)
	}
	c.assertUndisturbed(t)
}

func TestBusyProcess(t *testing.T) {
	needPrivilege(t)
	for _, role := range []string{"churn", "signals"} {
		c := start(t, role)
		for range 25 {
			threads, err := Read(t.Context(), c.pid)
			if err != nil {
				t.Fatal(role, err)
			}
			if i := slices.IndexFunc(threads, func(t Thread) bool { return !t.Stack.Equal(seccomp.Stack{marked(1)}) }); i >= 0 {
				t.Fatalf("%s: got %v", role, threads[i])
			}
		}
		c.assertUndisturbed(t)
	}
}

func TestKilledTracerLeavesNothingStopped(t *testing.T) {
	needPrivilege(t)
	c := start(t, "one-thread")
	holder := start(t, "holder "+c.first)
	if _, err := Read(t.Context(), c.pid); !errors.Is(err, ErrTraced) {
		t.Errorf("while another tracer holds it: %v", err)
	}
	if err := holder.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-holder.waited
	c.assertUndisturbed(t)
}

func TestStoppedProcessStaysStopped(t *testing.T) {
	needPrivilege(t)
	c := start(t, "churn")
	awaitStop := func() {
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(time.Millisecond) {
			if s, _ := readStatus(c.pid, c.pid); strings.HasPrefix(s["State"], "T") {
				return
			} else if time.Now().After(deadline) {
				t.Errorf("its state is %s", s["State"])
				return
			}
		}
	}
	_ = c.Process.Signal(unix.SIGSTOP)
	awaitStop()
	if _, err := Read(t.Context(), c.pid); err != nil {
		t.Error(err)
	}
	awaitStop()
	_ = c.Process.Signal(unix.SIGCONT)
	c.assertUndisturbed(t)
}

func TestNamesMissingPrivilege(t *testing.T) {
	c := start(t, "one-thread")
	for _, role := range []string{"plain-reader", "filtered-reader"} {
		if reader := start(t, fmt.Sprint(role, " ", c.pid)); reader.first != "true" {
			t.Errorf("%s did not get ErrPrivilege", role)
		}
	}
}

func TestGone(t *testing.T) {
	c := start(t, "one-thread")
	_ = c.Process.Kill()
	<-c.waited
	if _, err := Read(t.Context(), c.pid); !errors.Is(err, ErrGone) {
		t.Error(err)
	}
}

// sentry starts cat under gVisor, and returns the process id of its sentry.
func sentry(t testing.TB) (*child, int) {
	t.Helper()
	if testing.Short() {
		t.Skip("launches runsc")
	}
	needPrivilege(t)
	if _, err := exec.LookPath("runsc"); err != nil {
		t.Skip(err)
	}
	c := startCommand(t, exec.Command("runsc", "--root", t.TempDir(), "--network=none", "--ignore-cgroups", "do", "sh", "-c", "echo ready; exec cat"))
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if s, _ := readStatus(pid, pid); s["PPid"] == strconv.Itoa(c.pid) && strings.HasPrefix(string(line), "runsc-sandbox") {
			return c, pid
		}
	}
	t.Fatal("runsc has no sentry")
	return nil, 0
}

func TestSentry(t *testing.T) {
	c, pid := sentry(t)
	native, _ := seccomp.ParseArch(runtime.GOARCH)
	for range 10 {
		threads, err := Read(t.Context(), pid)
		if err != nil {
			t.Fatal(err)
		}
		var stacks []seccomp.Stack
		for _, thread := range threads {
			stacks = append(stacks, thread.Stack)
		}
		ceiling, err := seccomp.CeilingOf(stacks, native)
		if least, most := ceiling.Bounds(); err != nil || least != most || least < 40 || least > 100 || ceiling.Unbounded != nil {
			t.Fatal(ceiling, err)
		}
		c.assertUndisturbed(t)
	}
}
