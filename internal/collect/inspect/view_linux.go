package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
	"github.com/sandgauge/sandgauge/internal/probe/survey"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const maxMountTable = 4 << 20

// view surveys a process's files from the host.
func view(ctx context.Context, pid int, as access.Credentials, sought survey.Sought) evidence.View {
	t := &hostTree{ctx: ctx, as: as, barred: map[string]bool{}, searchable: map[string]bool{}}
	proc := "/proc/" + strconv.Itoa(pid)
	table, err := userfile.Read(proc+"/mountinfo", maxMountTable)
	if err == nil {
		t.root, err = unix.Open(proc+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return evidence.View{Survey: wire.Record{Step: catalog.SurveyStep, Partial: unread(err).Error()}}
	}
	defer unix.Close(t.root)
	mounts, fuse := mountinfo.Parse(table), map[string]bool{}
	for _, m := range mounts {
		// A look inside autofs would mount it. A FUSE server can keep its caller
		// waiting for ever, beyond the reach of SIGKILL.
		if kind, _, _ := strings.Cut(m.Type, "."); kind == "fuse" || kind == "fuseblk" {
			fuse[m.Point] = true // the table does not say which of two mounts is on top
		}
		t.barred[m.Point] = fuse[m.Point] || m.Type == "autofs"
	}
	found, _ := survey.Walk(t, mounts, sought)
	if len(fuse) > 0 {
		found.Partial = "FUSE is never entered; audit the same settings"
	}
	return evidence.View{Survey: found, MountInfo: table}
}

// hostTree is a survey.Tree that is read through /proc/PID/root. It is the
// sandbox's to change at any moment, so the kernel confines each lookup to its
// root.
type hostTree struct {
	ctx  context.Context
	root int
	as   access.Credentials
	// barred holds the mount points that must not be entered.
	barred map[string]bool
	// searchable holds each path that was looked at, and whether the workload
	// can go on from it.
	searchable map[string]bool
}

// unread words an error for a report.
func unread(err error) error {
	switch {
	case err == nil, errors.Is(err, rawfile.ErrTooMany):
		return err
	case errors.Is(err, fs.ErrPermission):
		return errors.New("this user may not look at all its files; run as root")
	case errors.Is(err, unix.ENOSYS):
		return errors.New("it needs openat2, of Linux 5.6")
	}
	return fmt.Errorf("its files could not be read: %w", cmp.Or(errors.Unwrap(err), err))
}

// with resolves a path within the sandbox's root and through no link, and gives
// use a path that stays on that file. It does nothing if no file is there.
func (t *hostTree) with(name string, use func(fd int, held string) error) error {
	fd, err := unix.Openat2(t.root, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err == nil {
		defer unix.Close(fd)
		err = use(fd, "/proc/self/fd/"+strconv.Itoa(fd))
	}
	return unread(err)
}

func (t *hostTree) List(dir string) (entries []fs.DirEntry, err error) {
	if t.searchable[dir] {
		err = t.with(dir, func(_ int, held string) (err error) {
			entries, err = rawfile.List(held)
			return err
		})
	}
	return entries, err
}

func (t *hostTree) Read(name string) (data []byte) {
	if node, _ := t.Stat(name); node != nil { // it knows what is barred
		_ = t.with(name, func(_ int, held string) error {
			data = survey.Read(held)
			return nil
		})
	}
	return data
}

func (t *hostTree) Blank(name, holds string) (blank bool) {
	_ = t.with(name, func(_ int, held string) error { // one that is not read may hold anything
		blank = survey.Blank(held, holds)
		return nil
	})
	return blank
}

func (t *hostTree) Stat(name string) (*wire.Node, error) {
	t.searchable[name] = false
	dir, err := path.Dir(name), t.ctx.Err()
	if _, seen := t.searchable[dir]; !seen && err == nil {
		_, err = t.Stat(dir)
	}
	if err != nil || t.barred[name] || name != "/" && !t.searchable[dir] {
		return nil, err
	}
	node, acl, err := t.stat(name)
	if node != nil && node.Mode&unix.S_IFMT == unix.S_IFLNK {
		return t.sibling(name)
	}
	t.searchable[name] = node != nil && node.Type == wire.Dir && t.as.Allow(*node, access.Search, acl)
	return node, err
}

// stat describes a file as the workload would find it, and says whether it has an
// access control list.
func (t *hostTree) stat(name string) (node *wire.Node, acl bool, err error) {
	err = t.with(name, func(_ int, held string) (err error) {
		if node, err = rawfile.Stat(held); err == nil {
			_, noACL := unix.Getxattr(held, "system.posix_acl_access", nil)
			acl = noACL == nil
			t.as.Answer(node, acl)
		}
		return err
	})
	return node, acl, err
}

// sibling follows a link that leads to a file on the same mount, and below its
// own folder. That is how Kubernetes presents a token. Whatever else a link
// leads to is found where it really is.
func (t *hostTree) sibling(name string) (*wire.Node, error) {
	var below string
	err := t.with(path.Dir(name), func(dir int, held string) error {
		if fd, err := unix.Openat2(dir, path.Base(name), &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_XDEV}); err == nil {
			defer unix.Close(fd)
			from, _ := os.Readlink(held)
			to, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
			below = strings.TrimPrefix(to, from)
		}
		return nil
	})
	if below == "" {
		return nil, err
	}
	node, _, err := t.stat(path.Join(path.Dir(name), below))
	return node, err
}
