package report

// Coverage says how much of a cluster a fleet's report speaks for. It counts
// pairs of a node and a RuntimeClass.
type Coverage struct {
	Measured int `json:"measured"`
	Of       int `json:"of"`
}

// Nodes are those that a target of a fleet stands for: all gave its results.
type Nodes struct {
	// Class and Pool are what a baseline goes by, since nodes come and go.
	Class string   `json:"runtime_class"`
	Pool  string   `json:"pool,omitempty"`
	Names []string `json:"names"`
	// Usual marks the one target of a class and pool that the others are
	// compared with.
	Usual bool `json:"usual,omitempty"`
	// Odd says how the nodes differ from their peers, or from their class's name.
	Odd []string `json:"odd,omitempty"`
}

// Peers returns the name that the targets of one class and pool share.
func (n *Nodes) Peers() string {
	if n.Pool == "" {
		return n.Class
	}
	return n.Class + "@" + n.Pool
}
