package evidence

import "github.com/sandgauge/sandgauge/internal/format/report"

// Trial is one attempt to add layers to a target.
type Trial struct {
	// Layers names them as in layer/NAME.
	Layers []string `json:"layers"`
	// Recipe is how they were asked for.
	Recipe report.Recipe `json:"recipe"`
	// Attested lists the layers that our wrapper saw refuse their test operation
	// before it started the launcher.
	Attested []string `json:"attested,omitempty"`
	// Sandbox is what the relaunch showed.
	Sandbox *Target `json:"sandbox,omitempty"`

	// Without a relaunch, Result is off, stack-redeploy or not-exposed, and
	// Reason says why.
	Result report.Result `json:"result,omitempty"`
	Reason string        `json:"reason,omitempty"`
}

// The operations that the trial filter and the trial profile must refuse.
const (
	FilterTestPrimitive = "keyctl_add_key"
	FilterTestSyscall   = "add_key"
	ProfileTestFile     = "/proc/cmdline"
)

// Footprint holds the system calls that a launch made to the host's kernel.
type Footprint struct {
	Phases []Phase `json:"phases,omitempty"`
	// Uncounted says why a phase is missing.
	Uncounted string `json:"uncounted,omitempty"`
}

// StartUp is the phase up to the probe's first record. The others are named
// after their workloads.
const StartUp = "start-up"

// Phase counts calls by name.
type Phase struct {
	Name string `json:"name"`
	// Calls are those of the workload, the sentry or the VMM, and in start-up
	// those of every process.
	Calls   map[string]uint64 `json:"calls"`
	Helpers map[string]uint64 `json:"helpers,omitempty"`
	Lost    uint64            `json:"lost,omitempty"`
}
