package tighten

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// The kinds of change that are layers, as in layer/NAME.
const (
	Seccomp    = "seccomp"
	AppArmor   = "apparmor"
	SELinux    = "selinux"
	UserNS     = "user-ns"
	CapDrop    = "cap-drop"
	NoNewPrivs = "no-new-privs"
	Pids       = "pids-max"
)

// The other kinds.
const (
	User         = "user"
	ReadOnlyRoot = "read-only-root"
	// ReadOnlyProc keeps root from changing the kernel's settings.
	ReadOnlyProc = "read-only-proc"
	NoNetwork    = "no-network"
	OwnIPC       = "own-ipc"
	OwnPIDs      = "own-pids"
	NewSession   = "new-session"
	// Unmount takes a Share away. ReadOnly takes write access to one, or to a path
	// within one. Hide covers such a path.
	Unmount  = "unmount"
	ReadOnly = "read-only"
	Hide     = "hide"
	// Mount shares a folder of the host anew, to be written.
	Mount  = "mount"
	Unset  = "unset"
	Memory = "memory"
	CPU    = "cpu"
)

// Layers lists the first group, and Kinds both.
var (
	Layers = []string{Seccomp, AppArmor, SELinux, UserNS, CapDrop, NoNewPrivs, Pids}
	Kinds  = append(slices.Clip(Layers), User, ReadOnlyRoot, ReadOnlyProc, NoNetwork, OwnIPC, OwnPIDs, NewSession, Unmount, ReadOnly, Hide, Mount, Unset, Memory, CPU)
)

// What a trial asks for.
const (
	MaxTasks     = 1024
	SELinuxType  = "container_t"
	SELinuxLabel = "system_u:system_r:" + SELinuxType + ":s0"
	// FirstSubID and SubIDs are the range that useradd gives the first user.
	FirstSubID = 100000
	SubIDs     = 65536
	Nobody     = 65534
	// CPUPeriod is the microseconds over which a limit on processors is kept.
	CPUPeriod = 100000
	// ProfileName is what the pasted AppArmor profile is called. A trial's has a
	// name of its own, so that it never replaces or removes the operator's.
	ProfileName = "sandgauge-hardened"
)

// Change is one way to make a sandbox tighter, in no launcher's words.
type Change struct {
	Kind string
	// Name is a variable, a capability without its CAP_, or a path as the sandbox
	// sees it. Source is that path on the host, and Folder is set if it is one.
	Name, Source string
	Folder       bool
	// Amount is a number of tasks, mebibytes or processors, or a user's id.
	Amount int64
	// Group goes with User.
	Group int64
	// Keep lists the capabilities that CapDrop leaves.
	Keep []string
	// Except is a Mount that keeps one folder of a ReadOnly share writable.
	Except *Change
	// Filter is that of Seccomp. Without one, it is the deny list.
	Filter *specs.LinuxSeccomp
}

// Layer returns the change that adds a layer.
func Layer(name string) Change {
	if name == Pids {
		return Change{Kind: name, Amount: MaxTasks}
	}
	return Change{Kind: name}
}

// String says what the change does.
func (c Change) String() string {
	n := strconv.FormatInt(c.Amount, 10)
	switch {
	case c.Except != nil:
		return "make " + c.Name + " read-only but for " + c.Except.Name
	case c.Kind == CapDrop && len(c.Keep) > 0:
		return "drop all capabilities but CAP_" + strings.Join(c.Keep, ", CAP_")
	case c.Kind == CapDrop && c.Name == "":
		return "drop all capabilities"
	}
	if words, ok := map[string]string{
		Seccomp: "filter system calls", NoNewPrivs: "forbid new privileges", CapDrop: "drop CAP_" + c.Name, User: "run as user " + n + ", not as root",
		ReadOnlyRoot: "make the root file system read-only", NoNetwork: "cut off the network", OwnIPC: "stop sharing the host's IPC",
		ReadOnlyProc: "make the kernel's settings in /proc read-only",
		OwnPIDs:      "stop sharing the host's processes", NewSession: "take away the terminal", Unmount: "stop sharing " + c.Name,
		ReadOnly: "make " + c.Name + " read-only", Hide: "hide " + c.Name, Unset: "unset " + c.Name,
		Pids: "limit tasks to " + n, Memory: "limit memory to " + n + " MiB", CPU: "limit processors to " + n,
	}[c.Kind]; ok {
		return words
	}
	return "add " + c.Kind
}

// UserAndGroup is the "UID:GID" of a User change.
func (c Change) UserAndGroup() string { return fmt.Sprintf("%d:%d", c.Amount, c.Group) }

// Changes are made together.
type Changes []Change

// Of returns those of the given kinds.
func (cs Changes) Of(kinds ...string) Changes {
	return slices.DeleteFunc(slices.Clone(cs), func(c Change) bool { return !slices.Contains(kinds, c.Kind) })
}

// Without returns those of any other kind.
func (cs Changes) Without(kinds ...string) Changes {
	return slices.DeleteFunc(slices.Clone(cs), func(c Change) bool { return slices.Contains(kinds, c.Kind) })
}

// Has reports whether one has the kind and the name.
func (cs Changes) Has(kind, name string) bool {
	return slices.ContainsFunc(cs, func(c Change) bool { return c.Kind == kind && c.Name == name })
}

// Share is something of the host that a launcher's settings mount in the sandbox.
type Share struct {
	// Path is where the sandbox sees it. Source is a path of the host, or the name
	// of a volume.
	Path, Source string
	Writable     bool
}

// Holds reports whether a path of the sandbox is the share's, or lies below it.
func (s Share) Holds(path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(s.Path, "/")+"/")
}

// Innermost returns the share in which the sandbox finds a path, if there is one.
func Innermost(shares []Share, path string) (found Share) {
	for _, s := range shares {
		if s.Holds(path) && len(s.Path) >= len(found.Path) {
			found = s
		}
	}
	return found
}
