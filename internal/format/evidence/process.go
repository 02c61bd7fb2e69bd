package evidence

import (
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Role is the part that a host process plays in a sandbox.
type Role string

// The roles.
const (
	// Workload is the sandboxed program itself, where it is a task of the host.
	Workload Role = "workload"
	// Mediator is the userspace kernel or the VMM.
	Mediator Role = "mediator"
	// Helper is any other process of the engine or its launcher.
	Helper Role = "helper"
)

// Process is a process as the host sees it.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
	Role Role   `json:"role,omitempty"`
	// Threads starts with the leader.
	Threads []Thread `json:"threads"`
	// Namespaces maps a kind, such as "net", to its identity. It lacks those
	// that we may not read.
	Namespaces map[string]string `json:"namespaces,omitempty"`
	UIDMap     []IDRange         `json:"uid_map,omitempty"`
	// Root is nil if we may not look.
	Root *wire.Node `json:"root,omitempty"`
	// Groups are all that it is in.
	Groups []uint32 `json:"groups,omitempty"`
	// Held lists the folders, block devices and outside files that it has open. For
	// one that is on none of its own mounts, Data is the host's path and Items are
	// the folders above it.
	Held   []wire.Item `json:"held,omitempty"`
	Pids   CgroupLimit `json:"pids"`
	Limits Limits      `json:"limits,omitzero"`
	// Readings answer, from the host, some steps that a probe would run in its place.
	Readings Readings `json:"readings,omitempty"`
	// Makeable lists the devices that mknod would give it. If that is not known,
	// MakeableUnread says why.
	Makeable       []wire.Item `json:"makeable,omitempty"`
	MakeableUnread string      `json:"makeable_unread,omitempty"`
	// Variables has the names of a running workload's variables, and no value.
	Variables []string `json:"variables,omitempty"`
	// InCallersSession is set if it would have, or has, the terminal of whoever
	// started the sandbox.
	InCallersSession bool `json:"in_callers_session,omitempty"`
	// PassesSockets is set for a sentry that was told to reach the host's sockets.
	PassesSockets bool `json:"passes_sockets,omitempty"`
	// SharesUnread says why a VMM's descriptors do not show all that it shares.
	SharesUnread string `json:"shares_unread,omitempty"`
	// Handles is set for a mediator whose descriptors could be read.
	Handles *Handles `json:"handles,omitempty"`
	// MountInfo is the mount table of a workload, or of a gofer.
	MountInfo []byte `json:"mountinfo,omitempty"`
	// Stacks holds each distinct stack of seccomp filters among its threads.
	// If they could not be read, StacksUnread says why.
	Stacks       []seccomp.Stack `json:"stacks,omitempty"`
	StacksUnread string          `json:"stacks_unread,omitempty"`
	// EngineFilter is set if the engine is known to install its own seccomp
	// filter in this process, as it was started.
	EngineFilter bool `json:"engine_filter,omitempty"`
}

// Thread is the security state of one task.
type Thread struct {
	TID  int    `json:"tid"`
	Name string `json:"name"`
	// UIDs are the real, effective, saved and file system ids.
	UIDs []uint32 `json:"uids"`
	// Seccomp is the mode: 0 none, 1 strict, 2 filtered.
	Seccomp int `json:"seccomp"`
	// Filters counts the attached filters. It is 0 before Linux 5.9.
	Filters      int    `json:"filters,omitempty"`
	NoNewPrivs   bool   `json:"no_new_privs"`
	CapPermitted Caps   `json:"cap_permitted"`
	CapBounding  Caps   `json:"cap_bounding"`
	CapInherited Caps   `json:"cap_inheritable"`
	Label        string `json:"label,omitempty"`
}

// Caps is a set of capabilities, as a bit mask.
type Caps uint64

// IDRange is one line of uid_map.
type IDRange struct {
	Inside  uint32 `json:"inside"`
	Outside uint32 `json:"outside"`
	Count   uint32 `json:"count"`
}

// CgroupLimit is the tightest limit of one controller over a process's cgroup and its parents.
type CgroupLimit struct {
	// Known is false if the cgroup could not be read.
	Known bool `json:"known"`
	// Cgroup sets the limit Max. It is empty if there is no limit.
	Cgroup string `json:"cgroup,omitempty"`
	Max    int    `json:"max,omitempty"`
}
