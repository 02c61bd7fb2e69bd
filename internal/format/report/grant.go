package report

import (
	"cmp"
	"slices"
	"strings"
)

// Grant is one thing of the host that a workload can reach.
type Grant struct {
	Kind GrantKind `json:"kind"`
	// Name has a home as "~" and the project as ".".
	Name   string `json:"name,omitempty"`
	Access Access `json:"access,omitempty"`
	// Private marks a name that the catalog does not know, and that could identify
	// someone. Name and At are then empty, unless the user asked for names.
	Private bool `json:"private,omitempty"`
	// At is where the workload finds it. It is given only with names.
	At string `json:"at,omitempty"`
	// What says what it is, as far as that is known, such as "AWS keys".
	What string `json:"what,omitempty"`
	Risk Risk   `json:"risk,omitempty"`
}

// GrantKind is a kind of Grant.
type GrantKind string

// The kinds of grant.
const (
	FolderGrant     GrantKind = "folder"
	FileGrant       GrantKind = "file"
	SocketGrant     GrantKind = "socket"
	DeviceGrant     GrantKind = "device"
	CapabilityGrant GrantKind = "capability"
	UserGrant       GrantKind = "user"
	NamespaceGrant  GrantKind = "namespace"
	VariableGrant   GrantKind = "variable"
	NetworkGrant    GrantKind = "network"
)

// GrantKinds lists them in the order of a report.
var GrantKinds = []GrantKind{FolderGrant, FileGrant, SocketGrant, DeviceGrant, CapabilityGrant, UserGrant, NamespaceGrant, VariableGrant, NetworkGrant}

// Access is what a workload can do with a grant. It is empty for one that it
// simply has.
type Access string

// The kinds of access. Write includes Read.
const (
	Read    Access = "read"
	Write   Access = "write"
	Connect Access = "connect"
	// Regain is for a capability or a user that a set-user-ID program would give.
	Regain Access = "regain"
)

// Partial reports whether there is a fuller access to the same thing.
func (a Access) Partial() bool { return a == Read || a == Regain }

// Risk is what makes a grant worse than others of its kind.
type Risk string

// The risks.
const (
	RunsCommands Risk = "runs-commands"
	HoldsKeys    Risk = "holds-keys"
)

// Label names a grant as far as the report may: "~/.aws/credentials (AWS keys)",
// or "an unnamed folder".
func (g Grant) Label() string {
	if g.Name == "" || g.What == "" {
		return cmp.Or(g.Name, g.What, "an unnamed "+string(g.Kind))
	}
	return g.Name + " (" + g.What + ")"
}

// Describe adds the access to the label.
func (g Grant) Describe() string { return strings.TrimSpace(string(g.Access) + " " + g.Label()) }

// Grants is a list of them.
type Grants []Grant

// Where returns the grants that keep accepts.
func (gs Grants) Where(keep func(Grant) bool) Grants {
	return slices.DeleteFunc(slices.Clone(gs), func(g Grant) bool { return !keep(g) })
}

// OfKind returns the grants of some kinds.
func (gs Grants) OfKind(kinds ...GrantKind) Grants {
	return gs.Where(func(g Grant) bool { return slices.Contains(kinds, g.Kind) })
}

// WithRisk returns the grants that have a risk.
func (gs Grants) WithRisk(r Risk) Grants { return gs.Where(func(g Grant) bool { return g.Risk == r }) }

// Beyond returns the grants that others does not have as often.
func (gs Grants) Beyond(others Grants) Grants {
	have := map[Grant]int{}
	for _, g := range others {
		have[g]++
	}
	return gs.Where(func(g Grant) bool { have[g]--; return have[g] < 0 })
}
