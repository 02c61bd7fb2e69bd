// Package evidence defines the raw readings from which a report is judged.
//
// It is a stored format: fields may be added, and none may be renamed, removed
// or given another meaning. Unlike a report it holds the host's identifiers, so
// it is not for sharing.
package evidence

import (
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Kind and Schema open every evidence file.
const (
	Kind   = "evidence"
	Schema = 1
)

// File is what --evidence writes.
type File struct {
	Kind    string    `json:"kind"`
	Schema  int       `json:"schema"`
	Tool    string    `json:"tool"`
	Taken   time.Time `json:"taken"`
	Targets []Target  `json:"targets"`
}

// Target is everything that was observed of one sandbox.
type Target struct {
	Name     string          `json:"name"`
	Driver   string          `json:"driver"`
	Settings report.Settings `json:"settings"`
	// Launcher and Revision are those of report.Target.
	Launcher string `json:"launcher,omitempty"`
	Revision int    `json:"revision,omitempty"`
	// Launch holds only the words that are known to hold no secret.
	Launch []string      `json:"launch,omitempty"`
	Host   report.Host   `json:"host"`
	Engine report.Engine `json:"engine"`
	// Stack is that of report.Target, and Linux the kernel of Host.
	Stack []report.Engine `json:"stack,omitempty"`
	Linux *Linux          `json:"linux,omitempty"`
	// FromLine is set for the launch line after "--", which no name selects.
	FromLine bool `json:"from_line,omitempty"`
	// Arguments select a target that its name does not, with the user's own words
	// in capitals, such as "FILE:web".
	Arguments string `json:"arguments,omitempty"`
	// Gaps are the user's settings that the launch could not copy.
	Gaps []Gap `json:"gaps,omitempty"`
	// StandIn is that of report.Target.
	StandIn bool `json:"stand_in,omitempty"`
	// SuppliedKernel is set if the guest booted an image that we chose.
	SuppliedKernel bool     `json:"supplied_kernel,omitempty"`
	Notes          []string `json:"notes,omitempty"`

	// Began is when the launch did, in nanoseconds.
	Began int64 `json:"began,omitempty"`

	// Failure is nil only if the probe's output arrived whole.
	Failure *Failure `json:"failure,omitempty"`

	Guest Readings `json:"guest,omitempty"`
	// Before and After are the host's readings, around the guest's.
	Before Readings `json:"host_before,omitempty"`
	After  Readings `json:"host_after,omitempty"`

	// Landmarks are the host's files that a sandbox should not reach, as they
	// were before and after the launch.
	Landmarks []Landmark `json:"landmarks,omitempty"`

	// Dials are the endpoints that the probe was given to try.
	Dials []Dial `json:"dials,omitempty"`

	// Self is sandgauge's own process, to tell what a sandbox inherited.
	Self      Process   `json:"self"`
	Processes []Process `json:"processes,omitempty"`
	// Unseen says why there are no Processes.
	Unseen string `json:"unseen,omitempty"`
	// HostUnproven is set if a daemon ran the sandbox somewhere that was not
	// shown to be where sandgauge ran. The two may still share a kernel.
	HostUnproven bool     `json:"foreign,omitempty"`
	Features     Features `json:"features"`

	// Remote is set if a product's sandbox was not found on this machine.
	Remote *Remote `json:"remote,omitempty"`

	// Inside is set if sandgauge ran in the sandbox.
	Inside *Inside `json:"inside,omitempty"`

	// Detached is set if the sandbox is no descendant of its launcher.
	Detached bool `json:"detached,omitempty"`

	// Footprint and Trials come only from a full audit.
	Footprint *Footprint `json:"footprint,omitempty"`
	Trials    []Trial    `json:"trials,omitempty"`
	// Private held the other words of the launch. Only the first release wrote it.
	Private []string `json:"private,omitempty"`

	// Running is set for a sandbox that was found running, and had no probe.
	Running *Running `json:"running,omitempty"`
}

// Running is what only a sandbox that was found running has.
type Running struct {
	// Container is its id, if it has one.
	Container string `json:"container,omitempty"`
	// Replaced says whether the engine's file has been replaced or deleted since
	// the sandbox started. If that is not known, it is nil and Unplaced says why.
	Replaced *bool  `json:"replaced,omitempty"`
	Unplaced string `json:"unplaced,omitempty"`
	// Views are the distinct views of the file system that its processes have.
	Views []View `json:"views,omitempty"`
}

// View is what the probe's survey would find, read from the host.
type View struct {
	// PIDs are the processes that have this view: workloads, or gVisor's gofers.
	PIDs      []int       `json:"pids"`
	Survey    wire.Record `json:"survey"`
	MountInfo []byte      `json:"mountinfo,omitempty"`
}

// Failure says why a launch gave no whole result.
type Failure struct {
	// Cause is in our words.
	Cause string `json:"cause"`
	// Output is the end of what the launcher printed. It is untrusted.
	Output string `json:"output,omitempty"`
	Advice string `json:"advice,omitempty"`
}

// Error returns the whole account, private words included.
func (f *Failure) Error() string {
	text := f.Cause
	if f.Output != "" {
		text += ": " + f.Output
	}
	return text
}

// Features says which layers the host offers.
type Features struct {
	AppArmor bool `json:"apparmor"`
	// SELinux is "enforcing", "permissive" or empty.
	SELinux string `json:"selinux,omitempty"`
	Seccomp bool   `json:"seccomp"`
	UserNS  bool   `json:"userns"`
	Pids    bool   `json:"pids"`

	Capacity Capacity `json:"capacity,omitzero"`
}

// Readings are the records of one side.
type Readings []wire.Record

// Get returns the answer to a step, and false if there is none.
func (rs Readings) Get(step wire.Step) (wire.Record, bool) {
	for _, r := range rs {
		if r.Step == step {
			return r, true
		}
	}
	return wire.Record{}, false
}

// Item returns one named item of a step's answer. One that is not there comes
// back as untried.
func (rs Readings) Item(step wire.Step, name string) wire.Item {
	r, _ := rs.Get(step)
	for _, item := range r.Items {
		if item.Name == name {
			return item
		}
	}
	return wire.Item{Name: name, Untried: "the probe did not report it"}
}
