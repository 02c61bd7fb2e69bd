package report

// Class is the kind of isolation that an engine gives.
type Class string

// The classes of engine.
const (
	Container       Class = "container"
	UserspaceKernel Class = "userspace-kernel"
	MicroVM         Class = "microvm"
	NoIsolation     Class = "none"
)

// Kernel says whose kernel handles the workload's system calls.
type Kernel string

// The kinds of kernel.
const (
	GuestKernel  Kernel = "guest"
	EngineKernel Kernel = "userspace"
	HostKernel   Kernel = "host"
)

// Engine identifies a build well enough to judge it again with a later
// database.
type Engine struct {
	// Name is the upstream project: runc, crun, gvisor, bubblewrap, qemu,
	// firecracker, cloud-hypervisor, libkrun or kata.
	Name string `json:"name"`
	// Version is the upstream version, empty if it could not be learnt.
	Version string `json:"version,omitempty"`
	Class   Class  `json:"class,omitempty"`
	// Package is set for a distribution's build.
	Package *Package `json:"package,omitempty"`
	// AdvisoriesDate is the day up to which the sources of its advisories were read.
	AdvisoriesDate Date `json:"advisories_date,omitzero"`
	// Devices is set for a VM whose advisories go by its devices.
	Devices *Devices `json:"devices,omitempty"`
}

// Devices are those that a VMM gives its guest.
type Devices struct {
	Names []string `json:"names"`
	// Partial is set if it may have others.
	Partial bool `json:"partial,omitempty"`
}

// Package is the distribution package that holds an engine.
type Package struct {
	// Format is "deb" or "rpm".
	Format  string `json:"format"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Distribution is ID:VERSION_ID from os-release, such as "debian:12".
	Distribution string `json:"distribution,omitempty"`
	// Changelog reports whether the package's changelog could be read.
	Changelog bool `json:"changelog"`
	// Fixes lists the advisory ids that the changelog records as fixed.
	Fixes []string `json:"fixes,omitempty"`
}
