package host

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// Place says where a process stands.
type Place struct {
	// Mounts and PIDs identify its namespaces. They are empty if we may not
	// know.
	Mounts, PIDs string
	// Depth counts the pid namespaces between ours and its own. Anyone may know.
	Depth int
	// Leader is the process to which a thread's id belongs.
	Leader  int
	Threads int
	// Kernel is set for a thread of the kernel.
	Kernel bool
}

// Place reads where the process stands.
func (t Task) Place() Place {
	var p Place
	p.Mounts, _ = os.Readlink(procPath(t.PID, "ns/mnt"))
	p.PIDs, _ = os.Readlink(procPath(t.PID, "ns/pid"))
	status := t.status()
	p.Depth = max(len(status["NSpid"])-1, 0)
	p.Leader, _ = strconv.Atoi(strings.Join(status["Tgid"], ""))
	p.Threads, _ = strconv.Atoi(strings.Join(status["Threads"], ""))
	// A leader that has exited has no memory either, but has other threads.
	p.Kernel = status["VmSize"] == nil && p.Threads <= 1
	return p
}

func (t Task) status() map[string][]string {
	text, _ := readFile(procPath(t.PID, "status"))
	fields := map[string][]string{}
	for line := range strings.Lines(string(text)) {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "NSpid", "Tgid", "Threads", "VmSize", "Gid", "Groups":
			fields[key] = strings.Fields(value)
		}
	}
	return fields
}

// Groups returns every group id that the process has.
func (t Task) Groups() []uint32 {
	status := t.status()
	var ids []uint32
	for _, word := range append(status["Gid"], status["Groups"]...) {
		if id, err := strconv.ParseUint(word, 10, 32); err == nil {
			ids = append(ids, uint32(id))
		}
	}
	return ids
}

// SharesOurRoot reports whether the process has our root folder. It goes by the
// mount table, which anyone may read and no file server can hold up. A process
// that is exiting, or that hidepid hides, has none, and counts as having ours.
func (t Task) SharesOurRoot() bool {
	table, err := readFile(procPath(t.PID, "mountinfo"))
	ours, theirs := ownRoot(), rootMount(table)
	return err != nil || ours.Device == theirs.Device && ours.Root == theirs.Root
}

// FirstMount returns the id of the first mount in the process's table, or "".
// No two namespaces share a mount, so this tells anyone which processes are in
// the same one.
func (t Task) FirstMount() string {
	id, _, _ := strings.Cut(setting(procPath(t.PID, "mountinfo")), " ")
	return id
}

var ownRoot = sync.OnceValue(func() mountinfo.Mount { return rootMount([]byte(setting("/proc/self/mountinfo"))) })

func rootMount(table []byte) (root mountinfo.Mount) {
	for _, m := range mountinfo.Parse(table) {
		if m.Point == "/" {
			root = m
		}
	}
	return root
}

var containerID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$`) })

// ContainerIDs returns the ids in the names of the process's cgroups, outermost
// first. Docker, Podman, containerd and CRI-O all put them there.
func (t Task) ContainerIDs() []string {
	text, _ := readFile(procPath(t.PID, "cgroup"))
	var ids []string
	for name := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '/' || r == '\n' }) {
		if m := containerID().FindStringSubmatch(name); m != nil && !strings.Contains(name, "conmon-") {
			ids = append(ids, m[1])
		}
	}
	return ids
}

// HoldsVM reports whether the process has a KVM virtual machine. Only the
// kernel can give a descriptor this name.
func (t Task) HoldsVM() bool {
	for _, fd := range numberedEntries(procPath(t.PID, "fd")) {
		if name, _ := os.Readlink(procPath(t.PID, "fd/"+strconv.Itoa(fd))); name == "anon_inode:kvm-vm" {
			return true
		}
	}
	return false
}

// Library returns the path of the mapped file whose name starts with prefix.
// That ends in " (deleted)" if the file is gone.
func (t Task) Library(prefix string) string {
	maps, _ := readFile(procPath(t.PID, "maps"))
	for line := range strings.Lines(string(maps)) {
		if i := strings.IndexByte(line, '/'); i >= 0 && strings.HasPrefix(path.Base(line[i:]), prefix) {
			return strings.TrimSuffix(line[i:], "\n")
		}
	}
	return ""
}

// ExeLink is a path to the file that the process executes, even if that file
// has been deleted.
func (t Task) ExeLink() string { return procPath(t.PID, "exe") }

// Cwd is a path to the process's working folder.
func (t Task) Cwd() string { return procPath(t.PID, "cwd") }

// Started returns when the process started, to within a hundredth of a second
// or two.
func (t Task) Started() time.Time {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on amd64 and arm64
	seconds, _, _ := strings.Cut(setting("/proc/uptime"), " ")
	up, _ := time.ParseDuration(seconds + "s")
	return time.Now().Add(time.Duration(t.Start)*tick - up)
}

// FileID identifies a file, and changes with its content.
type FileID struct {
	Dev, Ino uint64
	Changed  time.Time
}

// IDOf returns the identity of a file.
func IDOf(file os.FileInfo) FileID {
	st := file.Sys().(*syscall.Stat_t)
	return FileID{Dev: uint64(st.Dev), Ino: st.Ino, Changed: changeTime(st)} //nolint:unconvert // it is narrower on macOS
}

// Unlinked reports whether a file has no name left.
func Unlinked(file os.FileInfo) bool { return file.Sys().(*syscall.Stat_t).Nlink == 0 }

// RunsHostFile reports whether the process's program is a file of the host: one
// at the same path here, or one on a mount that we or the given process have.
// A program from a sandbox's image, or from its memory, is neither.
func (t Task) RunsHostFile(via Task) bool {
	mount := mountOf(t.ExeLink())
	if mount == "" {
		return false
	}
	for _, pid := range []int{os.Getpid(), via.PID} {
		if table, _ := readFile(procPath(pid, "mountinfo")); strings.Contains("\n"+string(table), "\n"+mount+" ") {
			return true
		}
	}
	return t.runsFileAt(t.HostExe())
}

func (t Task) runsFileAt(path string) bool {
	file, err := os.Lstat(path)
	return err == nil && t.Runs(file)
}

// HostExe is Exe for a process that may have left its program's mount behind, as
// a sentry does with pivot_root. The kernel then gives the path within that mount.
func (t Task) HostExe() string {
	exe := t.Exe()
	file, err := os.Stat(t.ExeLink())
	if err != nil || t.runsFileAt(exe) {
		return exe
	}
	dev := IDOf(file).Dev
	device := fmt.Sprintf("%d:%d", unix.Major(dev), unix.Minor(dev))
	for _, m := range mountinfo.Parse([]byte(setting("/proc/self/mountinfo"))) {
		// Any other mount could be a dead file server. Btrfs gives files a device of their own.
		if whole := path.Join(m.Point, exe); (m.Device == device || m.Type == "btrfs") && t.runsFileAt(whole) {
			return whole
		}
	}
	return exe
}
