package inspect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandgauge/sandgauge/internal/advisory/installed"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
)

const deleted = " (deleted)"

// builds finds out which build of its engine a sandbox really runs. It looks
// each file up once.
type builds struct{ byFile sync.Map }

func (b *builds) identify(ctx context.Context, s *identify.Running, t *evidence.Target) {
	switch {
	case s.Engine.Name == "":
	case s.Engine.Name == engine.Libkrun && s.Engine.Path != s.Live.Exe():
		library(s.Engine.Path, t)
	case s.Live.PID != 0:
		b.live(ctx, s, t)
	case s.Named != "":
		b.exited(ctx, s, t)
	default:
		t.Running.Unplaced = "the runtime has exited, and nothing records which file it was"
	}
	t.Engine.Class = s.Engine.Class
}

// library reads libkrun's version from its file's name: it has no call for it.
func library(path string, t *evidence.Target) {
	name, gone := strings.CutSuffix(filepath.Base(path), deleted)
	if version := strings.TrimPrefix(name, "libkrun.so."); strings.Count(version, ".") == 2 && strings.Trim(version, "0123456789.") == "" {
		t.Engine.Version = version
	}
	t.Running.Replaced = &gone
}

// live reads the file that the engine's process executes, whatever is now at
// its path.
func (b *builds) live(ctx context.Context, s *identify.Running, t *evidence.Target) {
	path := s.Live.HostExe()
	f, err := os.Open(s.Live.ExeLink())
	if err != nil {
		t.Running.Unplaced = "the engine's program cannot be read; run as root"
		return
	}
	defer f.Close()
	running, err := f.Stat()
	if err != nil || !s.Live.Alive() {
		t.Running.Unplaced = "the engine's process has exited"
		return
	}
	held := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd())
	called := calledAs(s.Live)
	if original := originalOf(s, held); original != "" {
		t.Running.Replaced, t.Engine = new(false), b.named(ctx, s.Engine.Name, original)
		return
	}
	isRunning := func(path string) bool {
		st, err := os.Stat(path)
		return err == nil && os.SameFile(st, running)
	}

	switch {
	case isRunning(path):
		// A link to it may lead elsewhere by now, or it was moved aside.
		t.Running.Replaced = new(called != "" && !isRunning(called) || movedAside(path))
		t.Engine = b.lookUp(ctx, s.Engine.Name, running, path, host.OnlyRootCanChange(path))
		return
	case called != "" && (isRunning(called) || strings.HasPrefix(path, "/memfd:") && sameContent(held, called)):
		// A runtime protects its file by running a copy, or a mount, of it.
		t.Running.Replaced, t.Engine = new(false), b.named(ctx, s.Engine.Name, called)
		return
	case strings.HasPrefix(path, "/memfd:") && called == "", !strings.HasSuffix(path, deleted) && !host.Unlinked(running):
		t.Running.Unplaced = "the engine runs from a copy, and nothing records its original; put that on the PATH"
	default:
		t.Running.Replaced = new(true)
	}
	t.Engine = b.lookUp(ctx, s.Engine.Name, running, held, false)
}

// calledAs returns the path by which a process was started, if that names an
// engine's program on the host.
func calledAs(t host.Task) string {
	args := t.Args()
	if len(args) == 0 || identify.OfProgram(args[0]).Name == "" || !t.SharesOurRoot() {
		return ""
	}
	if path := identify.LookPath(t, args[0]); filepath.IsAbs(path) {
		return path
	}
	return ""
}

// originalOf returns the installed file of which a jailed VMM runs a copy, or "".
// Firecracker's jailer gives the copy to the jailed user, so it must not be run.
func originalOf(s *identify.Running, copied string) string {
	if s.Engine.Class != report.MicroVM || s.Live.SharesOurRoot() {
		return ""
	}
	for _, name := range append([]string{filepath.Base(strings.TrimSuffix(s.Live.Exe(), deleted))}, engine.Named(s.Engine.Name).Binaries...) {
		if path := host.FindProgram(name); sameContent(path, copied) {
			return path
		}
	}
	return ""
}

func movedAside(path string) bool {
	return slices.Contains([]string{".old", ".bak", ".orig"}, filepath.Ext(path))
}

func sameContent(a, b string) bool {
	digest := func(path string) []byte {
		if st, err := os.Stat(path); err != nil || !st.Mode().IsRegular() {
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return nil
		}
		defer f.Close()
		h := sha256.New()
		if _, err := io.Copy(h, f); err != nil {
			return nil
		}
		return h.Sum(nil)
	}
	sum := digest(a)
	return sum != nil && bytes.Equal(sum, digest(b))
}

// exited judges a runtime that made the container and left. The file at its
// path is that build only if nothing has changed it since: no one can set a
// change time back.
func (b *builds) exited(ctx context.Context, s *identify.Running, t *evidence.Target) {
	const clockError = 20 * time.Millisecond
	started := s.Subject().Started().Add(clockError)
	replaced := slices.ContainsFunc([]string{s.Named, s.Engine.Path}, func(path string) bool {
		st, err := os.Lstat(path)
		return err != nil || host.IDOf(st).Changed.After(started)
	})
	if t.Running.Replaced = &replaced; !replaced {
		t.Engine = b.named(ctx, s.Engine.Name, s.Engine.Path)
	}
}

// named identifies the file that a path leads to.
func (b *builds) named(ctx context.Context, engine, path string) report.Engine {
	resolved, _ := filepath.EvalSymlinks(path)
	path = cmp.Or(resolved, path)
	st, err := os.Stat(path)
	if err != nil {
		return report.Engine{Name: engine}
	}
	return b.lookUp(ctx, engine, st, path, host.OnlyRootCanChange(path))
}

func (b *builds) lookUp(ctx context.Context, name string, file os.FileInfo, path string, mayRun bool) report.Engine {
	type key struct {
		host.FileID
		engine string
		mayRun bool
	}
	once, _ := b.byFile.LoadOrStore(key{host.IDOf(file), name, mayRun},
		sync.OnceValue(func() report.Engine { return installed.Identify(ctx, name, path, mayRun) }))
	return once.(func() report.Engine)()
}
