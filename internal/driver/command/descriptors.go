package command

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
)

const (
	maxPiped  = 16 << 20
	pipeLimit = 10 * time.Second
)

// Descriptors are the open files, beyond the standard three, that sandgauge was
// started with. A launch line may name them, as in bubblewrap's --seccomp FD.
type Descriptors []descriptor

type descriptor struct {
	number int
	file   *os.File
	// content, if set, returns what a reader would get. A launcher consumes a
	// file or a pipe, so each launch gets a copy of its own.
	content func() ([]byte, error)
	// reopen is for a file that the line does not name. Each launch reads it from
	// the same place, and gets the file itself, which may be a secret left open.
	reopen bool
}

// Inherit takes charge of the inherited descriptors, so that no child gets
// them unless asked. Call it once, before starting any process.
func Inherit() Descriptors {
	entries, _ := os.ReadDir("/dev/fd")
	var ds Descriptors
	for _, e := range entries {
		n, err := strconv.Atoi(e.Name())
		if err != nil || n <= 2 {
			continue
		}
		// All that Go opens is close-on-exec; nothing inherited can be.
		if flags, err := unix.FcntlInt(uintptr(n), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		syscall.CloseOnExec(n)
		d := descriptor{number: n, file: os.NewFile(uintptr(n), "descriptor "+e.Name())}
		if mode, err := unix.FcntlInt(uintptr(n), unix.F_GETFL, 0); err == nil && mode&unix.O_ACCMODE == unix.O_RDONLY {
			d.content = replay(d.file)
		}
		ds = append(ds, d)
	}
	return ds
}

// replay returns a function that gives the same content on every call, or nil
// for a file that reading does not use up.
func replay(f *os.File) func() ([]byte, error) {
	st, err := f.Stat()
	if err != nil || !st.Mode().IsRegular() && st.Mode().Type() != fs.ModeNamedPipe {
		return nil
	}
	return sync.OnceValues(func() ([]byte, error) {
		type result struct {
			data []byte
			err  error
		}
		var source io.Reader = f
		if offset, err := f.Seek(0, io.SeekCurrent); err == nil {
			source = io.NewSectionReader(f, offset, maxPiped+1) // the caller's offset stays
		}
		done := make(chan result, 1)
		go func() {
			data, err := userfile.ReadFrom(source, f.Name(), maxPiped)
			done <- result{data, err}
		}()
		select {
		case r := <-done:
			return r.data, r.err
		case <-time.After(pipeLimit):
			return nil, fmt.Errorf("%s: nothing closed the pipe within %v", f.Name(), pipeLimit)
		}
	})
}

func (d descriptor) namedIn(words []string) bool {
	mention := regexp.MustCompile(`(^|[\s=&]|/fd/)` + strconv.Itoa(d.number) + `($|[\s;])`)
	return slices.ContainsFunc(words, mention.MatchString)
}

// NamedIn returns only the descriptors that the words mention.
func (ds Descriptors) NamedIn(words []string) Descriptors {
	return slices.DeleteFunc(slices.Clone(ds), func(d descriptor) bool { return !d.namedIn(words) })
}

// For returns all the descriptors, for a launch line. A pipe that the line does
// not mention is passed on as it is: it may be make's job server, or a pipe
// that never ends.
func (ds Descriptors) For(words []string) Descriptors {
	all := slices.Clone(ds)
	for i, d := range all {
		if st, err := d.file.Stat(); !d.namedIn(words) {
			all[i].content, all[i].reopen = nil, d.content != nil && err == nil && st.Mode().IsRegular()
		}
	}
	return all
}

// With adds a descriptor that holds content, and returns its number: one that
// any shell can redirect, if there is one free.
func (ds Descriptors) With(content []byte) (Descriptors, int) {
	taken := func(n int) bool { return slices.ContainsFunc(ds, func(d descriptor) bool { return d.number == n }) }
	number := 9
	for number > 3 && taken(number) {
		number--
	}
	for taken(number) {
		number++
	}
	return append(slices.Clone(ds), descriptor{number: number, content: func() ([]byte, error) { return content, nil }}), number
}

// Open returns the files of one launch, from descriptor 3 on.
func (ds Descriptors) Open(dir *scratch.Dir) (files []*os.File, release func(), err error) {
	var copies []*os.File
	release = func() {
		for _, f := range copies {
			f.Close()
		}
	}
	for _, d := range ds {
		f := d.file
		if d.content != nil || d.reopen {
			if f, err = d.copyInto(dir); err != nil {
				release()
				return nil, nil, err
			}
			copies = append(copies, f)
		}
		for len(files) <= d.number-3 {
			files = append(files, nil)
		}
		files[d.number-3] = f
	}
	return files, release, nil
}

func (d descriptor) copyInto(dir *scratch.Dir) (*os.File, error) {
	if d.reopen {
		f, err := os.Open("/dev/fd/" + strconv.Itoa(d.number))
		if offset, _ := d.file.Seek(0, io.SeekCurrent); err == nil {
			_, err = f.Seek(offset, io.SeekStart)
		}
		return f, err
	}
	data, err := d.content()
	if err != nil {
		return nil, err
	}
	path, err := dir.Write("descriptor-"+strconv.Itoa(d.number), bytes.NewReader(data), 0o600)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}
