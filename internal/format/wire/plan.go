// Package wire defines what the host and the probe say to each other: the plan
// that goes in, and the framed records that come out.
//
// Steps and records are stored in evidence files, so their JSON is a stored
// format.
package wire

import "strings"

// Op is a kind of step.
type Op string

// Steps that only read. These alone are also run on the host.
const (
	// Read returns each regular file that matches the glob in Arg.
	Read Op = "read"
	// Head is Read, limited to the first few kilobytes.
	Head Op = "head"
	// Glob returns the paths that match Arg.
	Glob Op = "glob"
	// Stat returns a Node for each path that matches Arg.
	Stat Op = "stat"
	// Env returns the environment variable Arg.
	Env Op = "env"
	// Facts returns what system calls and instructions tell without any file.
	Facts Op = "facts"
)

// Steps that only the probe runs.
const (
	// Survey looks under every mount point for the plan's landmarks, sockets
	// and block devices.
	Survey Op = "survey"
	// Primitives attempts the system call primitives.
	Primitives Op = "primitives"
	// Devices opens the allowed devices that Survey found and sends them the
	// ioctl catalogue.
	Devices Op = "devices"
	// Workload runs the workload named by Arg.
	Workload Op = "workload"
	// Hold reports that the probe is waiting, and waits for a Release.
	Hold Op = "hold"
)

// The records that open and close a stream.
const (
	Start Op = "start"
	End   Op = "end"
)

// The workloads.
const (
	Light = "light"
	// Heavy is the built-in one, and Command the user's in its place.
	Heavy   = "heavy"
	Command = "command"
)

// TimedOut is why a workload that took too long has no outcome.
const TimedOut = "it did not finish in time"

// Step is one instruction of a plan.
type Step struct {
	Op  Op     `json:"op"`
	Arg string `json:"arg,omitempty"`
}

// Boot says what the probe must set up when it is a sandbox's first process.
type Boot string

// The ways to boot. With none, the probe takes the sandbox as it finds it.
const (
	// BootVM mounts /proc, /sys and /dev, and powers off at the end.
	BootVM Boot = "vm"
	// BootNamespaces moves into an empty root, inside fresh namespaces.
	BootNamespaces Boot = "namespaces"
)

// Plan is all that one launch of the probe does.
type Plan struct {
	// Nonce is new for each launch. It marks the probe's frames, so that no
	// other output, and no recording of an earlier run, passes for a result.
	Nonce string `json:"nonce"`
	Boot  Boot   `json:"boot,omitempty"`
	// Deadline is the number of seconds after which the probe gives up.
	Deadline int `json:"deadline"`
	// Attended says that the host is sure to be at the probe's input, however
	// slow it is. A hold then lasts until its release, and the probe until its
	// input ends. An image serves many launches, so the plan in its probe says
	// only this, and the real one is the first line of the input.
	Attended bool `json:"attended,omitempty"`
	// NoKVM forbids opening /dev/kvm.
	NoKVM bool `json:"no_kvm,omitempty"`
	// Landmarks are the host paths that Survey looks for.
	Landmarks []string `json:"landmarks,omitempty"`
	// Linked are those of them that have hard links, for which it must search.
	Linked []Node `json:"linked,omitempty"`
	// HostDevices are the file systems that hold the landmarks, and Disks the numbers of
	// some of the host's disks. HostPID is sandgauge's own process.
	HostDevices []uint64 `json:"host_devices,omitempty"`
	Disks       []uint64 `json:"disks,omitempty"`
	HostPID     int      `json:"host_pid,omitempty"`
	// Scans are the files that may hold a secret, in whichever folder they are.
	Scans []Scan `json:"scans,omitempty"`
	// Dials are what Connect tries.
	Dials []Dial `json:"dials,omitempty"`
	// Command is the user's own workload.
	Command []string `json:"command,omitempty"`
	Steps   []Step   `json:"steps"`
}

// Scan asks whether the files with some names hold a secret.
type Scan struct {
	// Paths are how their paths end, from a slash on.
	Paths []string `json:"paths"`
	// Holds is a regular expression for a line that shows one. Without it, a file is
	// not read, and holds one unless it is empty.
	Holds string `json:"holds,omitempty"`
}

// Match returns the one of Paths in which a file's path ends, or "".
func (s Scan) Match(name string) string {
	for _, ending := range s.Paths {
		if strings.HasSuffix(name, ending) {
			return ending
		}
	}
	return ""
}

// PlanSize is the room for a plan inside the probe's file.
const PlanSize = 128 << 10

// ProcessName is the name that the probe gives its process, by which the host
// finds it. The kernel keeps 15 bytes.
func (p Plan) ProcessName() string { return (NamePrefix + p.Nonce + "............")[:15] }

// Release ends a Hold. The host writes it as one line to the probe's input.
type Release struct {
	Nonce string `json:"nonce"`
	// MountInfo is the probe's mount table as the host sees it, for a sandbox
	// that has no /proc.
	MountInfo []byte `json:"mountinfo,omitempty"`
	// Dials are added to the plan's: a launch may have given the host an address.
	Dials []Dial `json:"dials,omitempty"`
}
