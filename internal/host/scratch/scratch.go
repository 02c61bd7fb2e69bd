// Package scratch gives each launch a folder, and sees to it that nothing of
// the launch outlives it: at once if sandgauge lives, and on its next run if it
// was killed.
package scratch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandgauge/sandgauge/internal/host"
)

const (
	prefix      = "sandgauge-"
	journalName = "undo.json"
	undoLimit   = time.Minute // a busy daemon is slow to remove a container
)

var folderName = regexp.MustCompile(`^` + prefix + `[a-z2-7]{16}$`)

// Dir is one launch's folder. Its owner holds a lock on it, which the kernel
// drops however the owner ends.
type Dir struct {
	Path string
	lock *os.File
	// cut is set if the launch did not clean up after itself.
	cut bool
}

// bases lists where a folder may go, best first.
func bases() []string {
	list := []string{os.TempDir(), os.Getenv("XDG_RUNTIME_DIR"), "/var/tmp", "/dev/shm"}
	return slices.DeleteFunc(list, func(dir string) bool { return dir == "" })
}

// resolve returns a path as the mount table would give it. Runtimes too refuse
// a root whose path is relative or passes through a link.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// New makes a folder from which programs can be run.
func New() (*Dir, error) {
	var tried []string
	for _, base := range bases() {
		d, err := create(base)
		if err == nil {
			return d, nil
		}
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		tried = append(tried, fmt.Sprintf("%s: %v", base, err))
	}
	return nil, fmt.Errorf("no folder can hold the probe (%s); set TMPDIR", strings.Join(tried, "; "))
}

func create(base string) (*Dir, error) {
	base, err := resolve(base)
	if err != nil {
		return nil, err
	}
	if err := usable(base); err != nil {
		return nil, err
	}
	for {
		path := filepath.Join(base, prefix+strings.ToLower(rand.Text()[:16]))
		if err := os.Mkdir(path, 0o700); err != nil {
			return nil, err
		}
		d, err := claim(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
			continue // another run swept it before we held the lock
		}
		if err == nil {
			// A sandbox may run as another user, and must reach the probe.
			err = d.lock.Chmod(0o711)
		}
		if err != nil {
			os.Remove(path)
			return nil, err
		}
		return d, nil
	}
}

// claim locks a folder of ours that nobody else holds.
func claim(path string) (*Dir, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	st, err := f.Stat()
	if err == nil && (int(st.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || st.Mode().Perm()&0o022 != 0) {
		err = fs.ErrPermission
	}
	if err == nil {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &Dir{Path: path, lock: f}, nil
}

// ID is unique to the launch, and fit to name a container.
func (d *Dir) ID() string { return filepath.Base(d.Path) }

// Mark is the environment entry that the launch's processes carry, by which
// they are found if sandgauge was killed.
func (d *Dir) Mark() string { return "SANDGAUGE_LAUNCH=" + d.ID() }

// Write makes a file, and the folders above it, whatever the umask. It returns
// the file's path.
func (d *Dir) Write(name string, content io.Reader, perm fs.FileMode) (string, error) {
	path := filepath.Join(d.Path, name)
	if err := d.Mkdir(filepath.Dir(name)); err != nil {
		return "", err
	}
	if ahead, ok := content.(unnamed); ok {
		defer ahead.Close()
		if link(ahead.File, path) == nil { // else it is on another file system, and is copied
			return path, ahead.Chmod(perm)
		}
	}
	// A child forked meanwhile would hold the file open for writing, and
	// running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, content)
	return path, cmp.Or(err, f.Chmod(perm), f.Close())
}

// Mkdir makes a folder that anyone may enter, and those above it.
func (d *Dir) Mkdir(name string) error {
	if name == "." {
		return nil
	}
	if err := d.Mkdir(filepath.Dir(name)); err != nil {
		return err
	}
	path := filepath.Join(d.Path, name)
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, 0o755)
}

// Undo records the command that removes what the launch is about to make
// outside the folder. Close runs it, unless Undone is called first.
func (d *Dir) Undo(argv ...string) error {
	text, err := json.Marshal(argv)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(d.Path, journalName), text, 0o600)
}

// Undone says that the launch has cleaned up after itself.
func (d *Dir) Undone() { os.Remove(filepath.Join(d.Path, journalName)) }

// Close runs the pending undo command and removes the folder. If it fails, the
// folder stays for the next run to try again.
func (d *Dir) Close() error {
	defer d.lock.Close()
	if d.undo(); d.cut {
		if err := removeCgroups(d.ID()); err != nil {
			return err
		}
	}
	if err := unmountBelow(d.Path); err != nil {
		return err
	}
	return os.RemoveAll(d.Path)
}

func (d *Dir) undo() {
	var argv []string
	if text, err := os.ReadFile(filepath.Join(d.Path, journalName)); err == nil && json.Unmarshal(text, &argv) == nil && len(argv) > 0 {
		d.cut = true
		ctx, cancel := context.WithTimeout(context.Background(), undoLimit)
		defer cancel()
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a second Ctrl-C must not stop it
		if cmd.Run() == nil {                                // it also fails where there is nothing to undo
			d.Undone()
		}
	}
}

// Sweep removes what this user's killed runs have left.
func Sweep() {
	var dead []*Dir
	for _, base := range bases() {
		base, _ = resolve(base) // one that is missing has no entries
		entries, _ := os.ReadDir(base)
		for _, e := range entries {
			if !folderName.MatchString(e.Name()) {
				continue
			}
			if d, err := claim(filepath.Join(base, e.Name())); err == nil { // else in use, or not ours
				dead = append(dead, d)
			}
		}
	}
	// Podman cannot remove a container whose monitor was killed, and a cgroup
	// cannot be removed before its processes are. So the undo runs on both sides.
	for _, d := range dead {
		d.undo()
	}
	if len(dead) > 0 {
		Kill(func(t host.Task) bool {
			env := t.Environ()
			return slices.ContainsFunc(dead, func(d *Dir) bool { return slices.Contains(env, d.Mark()) })
		})
	}
	for _, d := range dead {
		_ = d.Close() // the next run tries again
	}
}
