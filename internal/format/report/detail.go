package report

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

// Recipe is how an operator adds layers to a sandbox.
type Recipe struct {
	Layers []string `json:"layers"`
	// Snippets are applied in order.
	Snippets []Snippet `json:"snippets"`
}

// Snippet is text to paste.
type Snippet struct {
	// Kind is "shell", "flags", "oci-patch" or "systemd".
	Kind string `json:"kind"`
	// Where says where it goes.
	Where string `json:"where"`
	Text  string `json:"text"`
}
