package evidence

import "github.com/sandgauge/sandgauge/internal/format/wire"

// Capacity is what a host has, in the units of package cgroupfile. Each is 0 if
// it is not known.
type Capacity struct {
	Memory int `json:"memory_mib,omitempty"`
	CPU    int `json:"millicpus,omitempty"`
	// Tasks is the lower of kernel.threads-max and kernel.pid_max.
	Tasks int `json:"tasks,omitempty"`
}

// Limits bound a process, beside its cgroup's limit on tasks.
type Limits struct {
	Memory CgroupLimit `json:"memory"`
	CPU    CgroupLimit `json:"cpu"`
	// UserTasks is the hard RLIMIT_NPROC, or nil if there is none.
	UserTasks *int `json:"user_tasks,omitempty"`
}

// Dial is an endpoint that the probe was given to try.
type Dial struct {
	wire.Dial
	// Down says why the host could not connect to it either.
	Down string `json:"down,omitempty"`
}
