package report

// Refusals is the detail of filter/refused: the system calls that are refused
// whatever their arguments, and those that are refused for some.
type Refusals struct {
	Always    []string `json:"always,omitempty"`
	Sometimes []string `json:"sometimes,omitempty"`
}

// Syscalls is the detail of a surface/syscalls-* check.
type Syscalls struct {
	Total uint64   `json:"total"`
	Used  []string `json:"used"`
	// Unused is allowed by the filters and was not used: what a tighter filter
	// could still remove.
	Unused []string `json:"unused,omitempty"`
	// Helpers is what the sandbox's other processes used.
	Helpers []string `json:"helpers,omitempty"`
	// Lost counts events that the kernel did not deliver.
	Lost uint64 `json:"lost,omitempty"`
}
