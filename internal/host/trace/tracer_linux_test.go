package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

const (
	roleVariable = "TRACE_TEST_ROLE"
	// The Go runtime never calls this itself.
	marker = "getpgid"
)

func callMarker(times int) {
	for range times {
		_, _ = unix.Getpgid(0)
	}
}

func role(name string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = append(os.Environ(), roleVariable+"="+name)
	return cmd
}

// TestMain lets the test binary play the process under study.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "init":
		playInit()
		os.Exit(m.Run())
	case "sandbox":
		playSandbox()
	case "job":
		playJob()
	case "short":
		callMarker(7)
	case "worker": // for each line: 4000 calls of its own, and 7 by a child
		fmt.Println("ready")
		for in := bufio.NewScanner(os.Stdin); in.Scan(); fmt.Println("done") {
			var wg sync.WaitGroup
			for range 4 {
				wg.Go(func() { runtime.LockOSThread(); callMarker(1000) })
			}
			wg.Wait()
			if err := role("short").Run(); err != nil {
				panic(err)
			}
		}
	case "parent":
		cmd := role("worker")
		cmd.Stdin, cmd.Stdout = os.Stdin, os.Stdout
		_ = cmd.Run()
	case "plain":
		if os.Getuid() == 0 && syscall.Setuid(65534) != nil {
			panic("setuid")
		}
		fallthrough
	case "tracer":
		t, err := Start()
		if err != nil {
			fmt.Println(errors.Is(err, ErrPrivilege), errors.Is(err, ErrUnsupported))
			break
		}
		for _, p := range t.kernel.programs {
			info, _ := p.Info()
			id, _ := info.ID()
			fmt.Print(id, " ")
		}
		fmt.Println()
		_, _ = io.Copy(io.Discard, os.Stdin)
		t.Close()
	}
}

func tracer(t testing.TB, pids ...int) *Tracer {
	t.Helper()
	tr, err := Start(pids...)
	if errors.Is(err, ErrPrivilege) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	return tr
}

func take(t testing.TB, tr *Tracer) Counts {
	t.Helper()
	counts, err := tr.Take()
	if err != nil || counts.Lost != 0 {
		t.Fatal(counts, err)
	}
	return counts
}

// dialogue is a command that answers each line with one.
type dialogue struct {
	pid   int
	first string
	in    io.Writer
	out   *bufio.Reader
}

func converse(t testing.TB, cmd *exec.Cmd, start func(*exec.Cmd) error) *dialogue {
	t.Helper()
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	cmd.Stderr = os.Stderr
	if err := start(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close(); _ = cmd.Wait() })
	d := &dialogue{pid: cmd.Process.Pid, in: in, out: bufio.NewReader(out)}
	d.first = d.hear(t)
	return d
}

func (d *dialogue) hear(t testing.TB) string {
	t.Helper()
	line, err := d.out.ReadString('\n')
	if err != nil {
		t.Fatal(line, err)
	}
	return strings.TrimSpace(line)
}

func (d *dialogue) say(t testing.TB, line string) {
	t.Helper()
	fmt.Fprintln(d.in, line)
	d.hear(t)
}

func assertMarkers(t *testing.T, p Process, own, descendants uint64) {
	t.Helper()
	if p.Own[marker] != own || p.Descendants[marker] != descendants {
		t.Errorf("process %d: got %d and %d, want %d and %d", p.PID, p.Own[marker], p.Descendants[marker], own, descendants)
	}
}

func TestCountsThreadsAndDescendantsOnly(t *testing.T) {
	parent := converse(t, role("parent"), (*exec.Cmd).Start)
	bystander := converse(t, role("worker"), (*exec.Cmd).Start)
	parent.say(t, "before")
	tr := tracer(t, parent.pid)
	parent.say(t, "work")
	bystander.say(t, "work")
	callMarker(5)
	assertMarkers(t, take(t, tr).Processes[0], 0, 4007)

	children, _ := listChildren()
	if err := tr.Add(children[parent.pid][0], parent.pid); err != nil {
		t.Fatal(err)
	}
	parent.say(t, "work")
	parent.say(t, "work")
	counts := take(t, tr)
	assertMarkers(t, counts.Processes[0], 0, 0)
	assertMarkers(t, counts.Processes[1], 8000, 14)
	if len(counts.Processes) != 2 || counts.All()[marker] != 8014 {
		t.Errorf("got %v", counts)
	}
}

func TestLaunch(t *testing.T) {
	tr := tracer(t)
	if err := tr.Launch(exec.Command("/does/not/exist")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing command: %v", err)
	}
	cmd := role("short")
	cmd.Dir = "/"
	if err := errors.Join(tr.Launch(cmd), cmd.Wait(), role("short").Run()); err != nil {
		t.Fatal(err)
	}
	p := take(t, tr).Processes[0]
	assertMarkers(t, p, 7, 0)
	if p.PID != cmd.Process.Pid || p.Own["execve"] != 1 || p.Own["exit_group"] != 1 || p.Own["chdir"] != 0 {
		t.Errorf("the count does not run from execve to exit: %v", p)
	}
	if _, err := tr.Take(); !errors.Is(err, ErrNoEvents) {
		t.Errorf("after its end: %v", err)
	}
}

func TestRecycledIDIsNotCounted(t *testing.T) {
	tr := tracer(t)
	// As if every free id had last belonged to a counted process.
	tr.pids = []int{1}
	for pid := range maxPID {
		tr.owners[pid] = rowOf(0)
	}
	tr.owners[os.Getpid()] = rowNone
	bystander := converse(t, role("worker"), (*exec.Cmd).Start)
	if row := tr.owners[bystander.pid]; row != rowNone {
		t.Errorf("a stranger's child kept row %d", row)
	}
}

func TestBadUse(t *testing.T) {
	tr := tracer(t)
	tooMany := make([]int, MaxProcesses+1)
	for i := range tooMany {
		tooMany[i] = maxPID - 1 - i
	}
	for _, pids := range [][]int{{0}, {-1}, {maxPID}, tooMany} {
		if tr.Add(pids...) == nil {
			t.Errorf("Add(%v) succeeded", pids)
		}
	}
	if err := tr.Close(); err != nil {
		t.Error(err)
	}
	if _, err := tr.Take(); !errors.Is(err, os.ErrClosed) {
		t.Errorf("Take after Close: %v", err)
	}
}

func TestNamesWhatIsMissing(t *testing.T) {
	if got := converse(t, role("plain"), (*exec.Cmd).Start).first; got != "true false" {
		t.Errorf("as a plain user: %s", got)
	}
	tracer(t)
	nested := role("tracer")
	nested.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	if got := converse(t, nested, (*exec.Cmd).Start).first; got != "false true" {
		t.Errorf("in a pid namespace: %s", got)
	}
}

func TestSIGKILLLeavesNothing(t *testing.T) {
	tracer(t)
	cmd := role("tracer")
	var ids [2]ebpf.ProgramID
	if _, err := fmt.Sscan(converse(t, cmd, (*exec.Cmd).Start).first, &ids[0], &ids[1]); err != nil {
		t.Fatal(err)
	}
	loaded := func() (n int) {
		for _, id := range ids {
			if p, err := ebpf.NewProgramFromID(id); err == nil {
				p.Close()
				n++
			}
		}
		return n
	}
	if n := loaded(); n != 2 {
		t.Fatalf("%d programs are loaded", n)
	}
	_ = cmd.Process.Kill()
	for deadline := time.Now().Add(20 * time.Second); loaded() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a program outlived its process")
		}
	}
}
