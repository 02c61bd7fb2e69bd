package evidence

import (
	"time"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// HostKind and HostSchema open every file of a host's readings.
const (
	HostKind   = "host-readings"
	HostSchema = 1
)

// HostFile is what "sandgauge readings" writes on a sandbox's host, for an audit
// that runs elsewhere.
type HostFile struct {
	Kind      string      `json:"kind"`
	Schema    int         `json:"schema"`
	Tool      string      `json:"tool"`
	Taken     time.Time   `json:"taken"`
	Host      report.Host `json:"host"`
	Readings  Readings    `json:"readings"`
	Landmarks []Landmark  `json:"landmarks,omitempty"`
}

// Remote describes the launch of a sandbox that a product ran on a machine other
// than sandgauge's.
type Remote struct {
	// Supplied is set if Host, Before and Landmarks are those of a HostFile.
	Supplied bool `json:"supplied,omitempty"`
	// AgeAtStart and AgeAtEnd are the file's age in seconds around the launch,
	// by the clocks of two machines.
	AgeAtStart float64 `json:"age_at_start,omitempty"`
	AgeAtEnd   float64 `json:"age_at_end,omitempty"`
	// OwnKernel is set if the product gives every sandbox a kernel of its own,
	// so that nothing inside one can show which host it is on.
	OwnKernel bool `json:"own_kernel,omitempty"`
}
