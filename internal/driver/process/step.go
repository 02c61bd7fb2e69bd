package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
	"github.com/sandgauge/sandgauge/internal/text/bounded"
)

// maxAnswer bounds what a step may print.
const maxAnswer = 4 << 20

// Step runs a command that prepares a sandbox or asks about one, and returns
// what it printed. If the command fails, the error is a *driver.Exit.
func Step(ctx context.Context, argv []string, stdin io.Reader) (string, error) {
	return step(ctx, argv, stdin, (*exec.Cmd).Start)
}

func step(ctx context.Context, argv []string, stdin io.Reader, start func(*exec.Cmd) error) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	stdout := bounded.Whole{Limit: maxAnswer}
	var stderr errorOutput
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	// In its own session it has no terminal to prompt on, and Ctrl-C reaches it
	// only through ctx.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	err := start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	switch {
	case cmd.ProcessState == nil:
		return "", fmt.Errorf("it could not be started: %w", err)
	case stdout.Over:
		return "", fmt.Errorf("the launcher printed more than %d MiB", maxAnswer>>20)
	case stderr.total > wire.MaxStream:
		return "", wire.ErrFlood
	case !cmd.ProcessState.Success():
		return "", &driver.Exit{Status: cmd.ProcessState.String(), Stderr: stderr.tail}
	}
	return strings.TrimSpace(string(stdout.Data)), nil
}

// errorOutput keeps the end of a command's error output, and refuses a flood.
type errorOutput struct {
	tail  bounded.Tail
	total int
}

func (e *errorOutput) Write(p []byte) (int, error) {
	if e.total += len(p); e.total > wire.MaxStream {
		return 0, wire.ErrFlood
	}
	return e.tail.Write(p)
}

// settleLimit is how long a Make may go on after it was called off.
const settleLimit = 20 * time.Second

// Make is Step for a command that makes something which must be removed. It
// lets the command finish even if ctx ends: a daemon carries on without its
// client, and would make the thing after we had looked for it.
func Make(ctx context.Context, argv []string, stdin io.Reader) error {
	return settle(ctx, argv, stdin, (*exec.Cmd).Start)
}

// Boot is Make for a command that leaves the sandbox running behind it. It is
// started as a launcher is, so that a trial's layers reach the sandbox.
func Boot(ctx context.Context, job *driver.Job, argv []string) error {
	return settle(ctx, argv, nil, job.Start)
}

func settle(ctx context.Context, argv []string, stdin io.Reader, start func(*exec.Cmd) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(settleLimit, cancel) })()
	_, err := step(late, argv, stdin, start)
	return err
}

// Undo records the commands that remove what a launch is about to make. Each
// runs whether or not the one before it failed. A later run of sandgauge may be
// the one to run them, so they keep the working folder and the named variables,
// which choose a daemon or a store.
func Undo(dir *scratch.Dir, variables []string, commands ...[]string) error {
	if len(commands) == 0 {
		dir.Undone()
		return nil
	}
	var script []string
	if wd, err := os.Getwd(); err == nil {
		script = append(script, shellquote.Join("cd", wd))
	}
	for _, name := range variables {
		if value, set := os.LookupEnv(name); set {
			script = append(script, shellquote.Join("export", name+"="+value))
		} else {
			script = append(script, "unset "+name)
		}
	}
	for _, argv := range commands {
		script = append(script, shellquote.Join(argv...))
	}
	return dir.Undo("/bin/sh", "-c", strings.Join(script, "\n"))
}

// Said reports whether err is a launcher's exit with any of the phrases, which
// must be in lower case, in its error output.
func Said(err error, phrases ...string) bool {
	exit, ok := errors.AsType[*driver.Exit](err)
	if !ok {
		return false
	}
	text := strings.ToLower(string(exit.Stderr))
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
