package evidence

import "github.com/sandgauge/sandgauge/internal/format/report"

// Linux is the running kernel of the machine on which a target was read.
type Linux struct {
	// The Fixes of its Package are those that the vendor made ahead of upstream.
	report.Linux
	// StableFixes holds the ids, set apart by spaces, that the vendor's changelog
	// names among the changes of upstream's releases. There are thousands.
	StableFixes string `json:"stable_fixes,omitempty"`
	// Settings holds the values of sysctls and of modules' parameters, by name.
	Settings map[string]string `json:"settings,omitempty"`
}

// Handles says which of the kernel's interfaces for virtual machines a process
// has open.
type Handles struct {
	KVM bool `json:"kvm"`
	TAP bool `json:"tap"`
}
