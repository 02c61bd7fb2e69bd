package evidence

import (
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Landmark is a file of the host, by which it is recognised in a sandbox.
type Landmark struct {
	Kind LandmarkKind `json:"kind"`
	// Path is "@NAME" for an abstract socket.
	Path string    `json:"path"`
	Node wire.Node `json:"node"`
	// Alias is its path within its file system, where a bind mount makes that differ.
	Alias string `json:"alias,omitempty"`
	// OfHost is set, from inside a sandbox, if the mount table shows it to be the host's.
	OfHost bool `json:"of_host,omitempty"`

	// Name, What and Risk are those of a report.Grant. Name is in the catalog's
	// words, and empty for what the catalog does not know.
	Name string      `json:"name,omitempty"`
	What string      `json:"what,omitempty"`
	Risk report.Risk `json:"risk,omitempty"`

	// Holds is set until the file has been searched for a line with a secret.
	Holds string `json:"holds,omitempty"`
	// Children are the names in a StartupFolder or a HookFolder that lead to such
	// files, or would if they were made. A slash divides them.
	Children string `json:"children,omitempty"`
	// SocketID is a socket's number in /proc/net/unix, and Program names the
	// process that holds it.
	SocketID uint64 `json:"socket_id,omitempty"`
	Program  string `json:"program,omitempty"`
	// Datagram marks a socket that takes datagrams.
	Datagram bool `json:"datagram,omitempty"`
}

// LandmarkKind says what reaching a landmark would mean.
type LandmarkKind string

// The kinds behind the exposures.
const (
	RootDir       LandmarkKind = "root"
	SystemDir     LandmarkKind = "system"
	HomeDir       LandmarkKind = "home"
	ProcDir       LandmarkKind = "proc"
	RuntimeSocket LandmarkKind = "socket"
	ManagerSocket LandmarkKind = "manager-socket"
)

// The kinds behind what is within reach.
const (
	Credential    LandmarkKind = "credential"
	ProjectSecret LandmarkKind = "project-secret"
	StartupFile   LandmarkKind = "startup-file"
	ProjectHook   LandmarkKind = "project-hook"
	LiveSocket    LandmarkKind = "live-socket"
	// Whoever can write a StartupFolder or a HookFolder can make or replace such a file.
	StartupFolder LandmarkKind = "startup-folder"
	HookFolder    LandmarkKind = "hook-folder"
	// Folder is any folder on the way to another landmark. Evidence that has none is
	// of a release that did not look for these kinds.
	Folder LandmarkKind = "folder"
	// Unsearched is a folder whose landmarks could not all be found. What says why.
	Unsearched LandmarkKind = "unsearched"
)

// Why the whole host is Unsearched.
const (
	HostHung     = "a file system of the host did not answer"
	HostTooLarge = "the host has more such files than the probe can be asked about"
)

// HasOtherNames reports whether it is a user's secret or start-up file with hard
// links. Some systems link all of /usr and /etc into a store, so those are left out.
func (l Landmark) HasOtherNames() bool {
	return l.Node.Links > 1 && (l.Kind == Credential || l.Kind == ProjectSecret || l.Kind == StartupFile && !strings.HasPrefix(l.Name, "/"))
}
