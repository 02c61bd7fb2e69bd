package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
	"github.com/sandgauge/sandgauge/internal/text/bounded"
)

// workload runs one of ours, or the user's command. If it fails, Untried says
// how.
func workload(name string, command []string, limit time.Duration) wire.Item {
	item := wire.Item{Name: name}
	var err error
	switch name {
	case wire.Light:
		err = light(limit)
	case wire.Heavy:
		err = heavy()
	default:
		item.Data, err = runCommand(command, limit)
	}
	if err != nil {
		item.Untried = err.Error()
	}
	return item
}

// light starts 100 short processes, one after another. They do not exec: the
// sandbox may hold no program, and not even the probe's own file.
func light(limit time.Duration) error {
	b := newBatch()
	defer b.free()
	b.limit = limit
	var forks []*call
	for range 100 {
		forks = append(forks, forking(b, unix.SYS_CLONE, uintptr(unix.SIGCHLD)))
	}
	b.run()
	for _, c := range forks {
		if o := b.outcome("", c); !o.OK() || c.ret == 0 {
			return fmt.Errorf("could not start a process: %s", o.Errno+o.Signal+o.Untried)
		}
	}
	return nil
}

// heavy does what starting an interpreter with large libraries does: threads
// that map and touch memory, read directories and files, sleep, and talk
// through pipes. It writes to no file system.
func heavy() error {
	errs := make([]error, 4)
	var workers sync.WaitGroup
	for i := range errs {
		workers.Go(func() {
			for round := 0; round < 10 && errs[i] == nil; round++ {
				errs[i] = errors.Join(churnMemory(), pipeData())
				readFiles()
				time.Sleep(100 * time.Microsecond)
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

func churnMemory() error {
	const size, page = 512 << 10, 4 << 10
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return fmt.Errorf("mmap: %w", err)
	}
	for i := 0; i < size; i += page {
		memory[i] = 1
	}
	_, _ = unix.Getrandom(memory[:64], unix.GRND_NONBLOCK)
	_ = unix.Madvise(memory, unix.MADV_DONTNEED)
	_ = unix.Mprotect(memory, unix.PROT_READ)
	return unix.Munmap(memory)
}

func pipeData() error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	go func() {
		_, _ = w.Write(make([]byte, 128<<10)) // the reader notices a short write
		w.Close()
	}()
	if n, err := new(bytes.Buffer).ReadFrom(r); err != nil || n != 128<<10 {
		return fmt.Errorf("a pipe carried %d of %d bytes", n, 128<<10)
	}
	return nil
}

func readFiles() {
	entries, _ := rawfile.List("/")
	for _, e := range entries {
		_, _ = e.Info()
	}
	for _, name := range []string{os.Args[0], "/proc/self/status"} {
		_, _ = readFile(name, 64<<10)
	}
}

// runCommand runs the user's workload, and returns the end of its output if it
// fails.
func runCommand(argv []string, limit time.Duration) ([]byte, error) {
	if len(argv) == 0 {
		return nil, errors.New("no command was given")
	}
	// A pipe stands in for /dev/null, which the sandbox may lack.
	var output bounded.Tail
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(nil), &output, &output, time.Second
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return output, errors.New(wire.TimedOut)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return output, err
	}
	return nil, nil
}
