package report

// Recipe is how an operator makes a sandbox tighter.
type Recipe struct {
	Layers []string `json:"layers"`
	// Snippets are applied in order.
	Snippets []Snippet `json:"snippets"`
	// Changes, which only harden gives, are all that it considered beside the
	// layers of an audit. They name the user's paths and variables.
	Changes []Tightening `json:"changes,omitempty"`
	// Proof is set by harden --learn.
	Proof *Proof `json:"proof,omitempty"`
}

// Snippet is text to paste.
type Snippet struct {
	// Kind is "shell", "flags", "remove", "replace", "oci-patch", "systemd",
	// "command", "compose", "devcontainer", "pod-patch", "srt", "claude" or "codex".
	Kind string `json:"kind"`
	// Where says where it goes.
	Where string `json:"where"`
	Text  string `json:"text"`
}

// Tightening is one change to a sandbox's settings.
type Tightening struct {
	Setting string `json:"setting"`
	// Result is applied, breaks if the workload cannot bear it, or off if it was
	// not tried.
	Result Result `json:"result"`
	Reason string `json:"reason,omitempty"`
}

// Proof says what learned settings rest on.
type Proof struct {
	// Each of the Workloads passed Runs times in a row.
	Workloads int `json:"workloads"`
	Runs      int `json:"runs"`
	Launches  int `json:"launches"`
	// Calls were recorded. Added were allowed after a run had been refused them.
	Calls []string `json:"calls"`
	Added []string `json:"added,omitempty"`
	// PeakMemory is in bytes.
	PeakMemory int64 `json:"peak_memory"`
	PeakTasks  int64 `json:"peak_tasks"`
}

// The headroom of a learned limit: the peak times its factor, and its extra.
const (
	MemoryFactor   = 2
	MemoryExtraMiB = 64
	TasksFactor    = 4
	TasksExtra     = 32
)
