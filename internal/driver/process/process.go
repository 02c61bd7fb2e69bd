// Package process runs a launcher on this machine for a driver: it connects
// the probe's streams, finds the sandbox's processes, and leaves none behind.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
)

const (
	// exitGrace is how long a launcher may take to clean up after the probe.
	exitGrace = 5 * time.Second
	// termGrace is how long it may take after SIGTERM.
	termGrace = 500 * time.Millisecond
	// drainGrace is how long output may keep coming after its exit.
	drainGrace = 500 * time.Millisecond
)

// Command is a launcher and how to treat it.
type Command struct {
	Argv []string
	// Probe is the path of the probe's file, if the sandbox runs it from there. The file
	// is removed once the probe is done.
	Probe string
	// Stdin, if set, replaces the pipe that passes on the job's Input.
	Stdin *os.File
	// Files become its descriptors from 3 on. A nil one stays closed.
	Files []*os.File
	// Attr is completed with a new session and a parent-death signal.
	Attr syscall.SysProcAttr
	// Disposable is set if it has nothing to clean up, and so is killed
	// without notice as soon as it is not needed.
	Disposable bool
	// Tidy is set if it starts nothing once the probe runs. If all that was seen then has
	// ended, the host's other processes need not be searched.
	Tidy bool
}

// Run implements driver.Driver for a command.
func Run(ctx context.Context, job *driver.Job, c Command) error {
	if job.DryRun != nil {
		job.DryRun(c.Argv)
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	l, err := start(job, c)
	if err != nil {
		return err
	}
	l.supervise(ctx)
	err = l.finish()
	select {
	case <-l.flooded:
		return wire.ErrFlood
	default:
		return err
	}
}

type launch struct {
	job     *driver.Job
	command Command
	cmd     *exec.Cmd
	// seen holds every process that was found to belong to the launch.
	seen map[int]uint64

	stdin, stdout, stderr *os.File
	errorText             errorOutput
	streams               sync.WaitGroup
	// These are closed when the launcher has exited, its output has ended, the job
	// has refused more of it, and its error output is over the limit.
	exited, silent, refused, flooded chan struct{}
}

func start(job *driver.Job, c Command) (*launch, error) {
	l := &launch{
		job: job, command: c, cmd: exec.Command(c.Argv[0], c.Argv[1:]...), seen: map[int]uint64{},
		exited: make(chan struct{}), silent: make(chan struct{}), refused: make(chan struct{}), flooded: make(chan struct{}),
	}
	// These are pipes whatever our own streams are: runsc writes a regular
	// file from its start, and a sandbox must never get our terminal.
	inR, inW, err0 := os.Pipe()
	outR, outW, err1 := os.Pipe()
	errR, errW, err2 := os.Pipe()
	defer closeAll(inR, outW, errW)
	l.stdin, l.stdout, l.stderr = inW, outR, errR

	c.Attr.Setsid = true
	dieWithParent(&c.Attr)
	l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr, l.cmd.ExtraFiles = cmp.Or(c.Stdin, inR), outW, errW, c.Files
	l.cmd.Env, l.cmd.SysProcAttr = append(os.Environ(), job.Dir.Mark()), &c.Attr
	if _, err := os.Stat(os.TempDir()); err != nil { // runsc would fail, and not say why
		l.cmd.Env = append(l.cmd.Env, "TMPDIR="+filepath.Dir(job.Dir.Path))
	}
	err := errors.Join(err0, err1, err2)
	if err == nil {
		started := make(chan error)
		go l.parent(started)
		err = <-started
	}
	if err != nil {
		closeAll(inW, outR, errR)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("it could not be started: %w", err)
	}

	l.streams.Go(func() {
		if _, err := io.Copy(&l.errorText, l.stderr); errors.Is(err, wire.ErrFlood) {
			close(l.flooded)
		}
	})
	l.streams.Go(func() {
		if _, err := io.Copy(job.Output, l.stdout); err != nil {
			close(l.refused)
		}
		close(l.silent)
	})
	go func() {
		for {
			select {
			case line := <-job.Input:
				_, _ = l.stdin.Write(line) // a probe that gets no release goes on by itself
			case <-l.silent:
				return
			}
		}
	}()
	return l, nil
}

// parent starts the launcher and waits for it on one thread: a parent-death
// signal fires when the thread that forked ends, not the process.
func (l *launch) parent(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := l.job.Start(l.cmd)
	if started <- err; err == nil {
		awaitExit(l.cmd)
		close(l.exited)
	}
}

// supervise returns when the launcher has exited or is of no further use.
func (l *launch) supervise(ctx context.Context) {
	ready, done, exited := l.job.Ready, l.job.Done, l.exited
	var silent <-chan struct{}
	var overdue <-chan time.Time
	for {
		select {
		case <-ready:
			ready, overdue = nil, nil
			l.job.Found(l.find())
		case <-done:
			if l.command.Disposable || exited == nil {
				return
			}
			done, overdue = nil, time.After(exitGrace)
			_ = os.Remove(l.command.Probe) // freeing it is half of the clean-up, and need not wait
		case <-exited:
			if done == nil {
				return
			}
			// It may have left the sandbox running, with our pipe.
			exited, silent = nil, l.silent
			if ready != nil {
				overdue = time.After(drainGrace)
			}
		case <-silent:
			return
		case <-overdue:
			return
		case <-l.refused:
			return
		case <-l.flooded:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (l *launch) hasExited() bool {
	select {
	case <-l.exited:
		return true
	default:
		return false
	}
}

// owns reports whether a process belongs to the launch. The launcher is not
// reaped until the end, so its id, which is also its session's, stays ours.
func (l *launch) owns(t host.Task) bool {
	start, seen := l.seen[t.PID]
	return t.PID == l.cmd.Process.Pid || t.Session == l.cmd.Process.Pid || seen && start == t.Start
}

func (l *launch) remember(tasks host.Tasks) {
	for _, t := range tasks {
		l.seen[t.PID] = t.Start
	}
}

// allSeenHaveEnded reports whether the launch's processes were found, and are now all gone.
func (l *launch) allSeenHaveEnded() bool {
	for pid, start := range l.seen {
		if t, err := host.ReadTask(pid); err == nil && t.Start == start && !t.Dead {
			return false
		}
	}
	return len(l.seen) > 0
}

func (l *launch) finish() error {
	if !l.hasExited() && !l.command.Disposable {
		l.remember(host.AllTasks().Family(l.owns))
		_ = syscall.Kill(-l.cmd.Process.Pid, syscall.SIGTERM)
		select {
		case <-l.exited:
		case <-time.After(termGrace):
		}
	}
	if !l.command.Tidy || !l.hasExited() || !l.allSeenHaveEnded() {
		scratch.Kill(l.owns)
	}
	_ = syscall.Kill(-l.cmd.Process.Pid, syscall.SIGKILL) // for a system without /proc

	deadline := time.Now().Add(drainGrace)
	_, _ = l.stdout.SetReadDeadline(deadline), l.stderr.SetReadDeadline(deadline)
	l.streams.Wait()
	closeAll(l.stdin, l.stdout, l.stderr)

	select {
	case <-l.exited:
		_ = l.cmd.Wait() // the state below says it all
	case <-time.After(exitGrace):
		return &driver.Exit{Status: fmt.Sprintf("process %d cannot be stopped", l.cmd.Process.Pid), Stderr: l.errorText.tail}
	}
	if l.cmd.ProcessState.Success() {
		l.job.Dir.Undone()
	}
	return &driver.Exit{Status: l.cmd.ProcessState.String(), Stderr: l.errorText.tail}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}
