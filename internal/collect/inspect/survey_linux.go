package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/probe/guest"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

const (
	maxMountTable = 4 << 20
	// maxVisits bounds the files of a survey, and maxEntries those of a folder.
	maxVisits  = 20000
	maxEntries = 20000
)

// surveyor looks from the host where the probe's survey looks from inside. The
// tree is the sandbox's to change at any moment, so the kernel confines each
// lookup to its root, and only folders are opened.
type surveyor struct {
	ctx  context.Context
	root int
	as   credentials
	// leads holds each path, from a mount point, that is on the way to a landmark.
	leads map[string]bool
	// mounts maps each mount point to whether it may be entered.
	mounts map[string]bool
	// searchable holds each path that was looked at, and whether the workload
	// can go on from it.
	searchable map[string]bool
	record     wire.Record
}

func survey(ctx context.Context, pid int, as credentials, leads map[string]bool) evidence.View {
	s := &surveyor{ctx: ctx, as: as, leads: leads, mounts: map[string]bool{"/": true}, searchable: map[string]bool{}}
	s.record.Step = catalog.SurveyStep
	proc := "/proc/" + strconv.Itoa(pid)
	table, err := userfile.Read(proc+"/mountinfo", maxMountTable)
	if err == nil {
		s.root, err = unix.Open(proc+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		s.fail(err)
		return evidence.View{Survey: s.record}
	}
	defer unix.Close(s.root)
	fuse := map[string]bool{}
	for _, m := range mountinfo.Parse(table) {
		// A look inside autofs would mount it. A FUSE server can keep its caller
		// waiting for ever, beyond the reach of SIGKILL.
		if kind, _, _ := strings.Cut(m.Type, "."); kind == "fuse" || kind == "fuseblk" {
			fuse[m.Point] = true // the table does not say which of two mounts is on top
			s.incomplete("FUSE is never entered; audit the same settings")
		}
		s.mounts[m.Point] = !fuse[m.Point] && m.Type != "autofs"
	}
	for _, point := range slices.Sorted(maps.Keys(s.mounts)) {
		if s.reach(point) {
			s.descend(point, "")
		}
	}
	return evidence.View{Survey: s.record, MountInfo: table}
}

func (s *surveyor) incomplete(why string) { s.record.Partial = cmp.Or(s.record.Partial, why) }

// fail notes an error, unless it means that nothing is there.
func (s *surveyor) fail(err error) {
	switch {
	case errors.Is(err, fs.ErrPermission):
		s.incomplete("this user may not look at all its files; run as root")
	case errors.Is(err, unix.ENOSYS):
		s.incomplete("it needs openat2, of Linux 5.6")
	default:
		s.incomplete(fmt.Sprint("its files could not be read: ", cmp.Or(errors.Unwrap(err), err)))
	}
}

// open resolves a path within the sandbox's root, and through no link.
func (s *surveyor) open(name string, flags uint64) (int, bool) {
	fd, err := unix.Openat2(s.root, name, &unix.OpenHow{Flags: flags | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
		s.fail(err)
	}
	return fd, err == nil
}

// reach looks at a path and at the folders above it, and reports whether the
// workload can go on from it.
func (s *surveyor) reach(name string) bool {
	if searchable, seen := s.searchable[name]; seen {
		return searchable
	}
	if len(s.searchable) >= maxVisits || s.ctx.Err() != nil {
		s.incomplete("there are too many mounts and devices")
		return false
	}
	s.searchable[name] = false
	if enter, mounted := s.mounts[name]; mounted && !enter || name != "/" && !s.reach(path.Dir(name)) {
		return false
	}
	node, may := s.stat(name)
	if node == nil {
		return false
	}
	_, node.Mounted = s.mounts[name]
	if node.Type != wire.Char || node.Device == wire.DeviceKVM {
		s.record.Items = append(s.record.Items, wire.Item{Name: name, Node: node})
	}
	s.searchable[name] = node.Type == wire.Dir && s.as.allow(may, maySearch)
	return s.searchable[name]
}

// stat describes a file as the workload would find it. It is nil for a link.
func (s *surveyor) stat(name string) (*wire.Node, permissions) {
	fd, ok := s.open(name, unix.O_PATH)
	if !ok {
		return nil, permissions{}
	}
	defer unix.Close(fd)
	held := "/proc/self/fd/" + strconv.Itoa(fd)
	var st unix.Stat_t
	var mount unix.Statfs_t
	node, err := guest.StatNode(held)
	if err = cmp.Or(err, unix.Fstat(fd, &st), unix.Fstatfs(fd, &mount)); err != nil {
		s.fail(err)
	}
	if err != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil, permissions{}
	}
	_, noACL := unix.Getxattr(held, "system.posix_acl_access", nil)
	may := permissions{uid: st.Uid, gid: st.Gid, mode: st.Mode, acl: noACL == nil, fixed: node.FS == wire.ProcFS}
	node.NoDev, node.ReadErrno, node.WriteErrno = mount.Flags&unix.ST_NODEV != 0, "", ""
	if !s.as.allow(may, mayRead) {
		node.ReadErrno = "EACCES"
	}
	switch {
	case node.ReadOnly && (node.Type == wire.Dir || node.Type == wire.File): // sockets and devices are exempt
		node.WriteErrno = "EROFS"
	case !s.as.allow(may, mayWrite):
		node.WriteErrno = "EACCES"
	}
	return node, may
}

// descend looks in a folder, at lead from a mount point, for sockets, devices
// and the way to landmarks.
func (s *surveyor) descend(dir, lead string) {
	for _, e := range s.list(dir) {
		name, next := path.Join(dir, e.Name()), lead+"/"+e.Name()
		further, wanted := s.leads[next]
		switch {
		case e.Type()&fs.ModeSymlink != 0:
			if wanted && !further {
				s.followSibling(name)
			}
		case !wanted && e.Type()&(fs.ModeSocket|fs.ModeDevice) == 0:
		case s.reach(name) && further:
			s.descend(name, next)
		}
	}
}

func (s *surveyor) list(dir string) []fs.DirEntry {
	fd, ok := s.open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK)
	if !ok {
		return nil
	}
	f := os.NewFile(uintptr(fd), "/proc/self/fd/"+strconv.Itoa(fd))
	defer f.Close()
	entries, err := f.ReadDir(maxEntries)
	if len(entries) == maxEntries {
		s.incomplete("a folder has too many entries")
	} else if err != nil && !errors.Is(err, io.EOF) {
		s.fail(err)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries
}

// followSibling records a link under its own name if it leads to a file on the
// same mount, and below its own folder. That is how Kubernetes presents a token.
// Whatever else a link leads to is found where it really is.
func (s *surveyor) followSibling(name string) {
	dir, ok := s.open(path.Dir(name), unix.O_PATH)
	if !ok {
		return
	}
	defer unix.Close(dir)
	fd, err := unix.Openat2(dir, path.Base(name), &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_XDEV})
	if err != nil {
		return
	}
	defer unix.Close(fd)
	from, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(dir))
	to, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	if node, _ := s.stat(path.Join(path.Dir(name), strings.TrimPrefix(to, from))); node != nil && node.Type != wire.Dir {
		s.record.Items = append(s.record.Items, wire.Item{Name: name, Node: node})
	}
}
