package catalog

import (
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// ability completes "it can" for a check that is open. A report that has one line
// for the check says this.
type ability struct{ open, grave string }

var abilities = map[report.ID]ability{
	RuntimeSocket:       {open: "control a container runtime or systemd"},
	HostRoot:            {"read the host's whole file system", "write the host's system files"},
	HostDisk:            {open: "open a disk of the host"},
	HostPID:             {open: "reach the host's processes"},
	HostCapabilities:    {open: "use root's powers on the host"},
	HostSettings:        {open: "change the host's kernel settings"},
	Privileged:          {open: "do all that the host's root can"},
	Home:                {"read in a home folder", "write in a home folder"},
	HostNetwork:         {open: "use the host's network"},
	ClusterToken:        {open: "read a Kubernetes token"},
	NestedKVM:           {open: "use KVM"},
	ReachCredentials:    {open: "read keys or tokens of the host"},
	ReachProjectSecrets: {open: "read the project's secrets"},
	ReachEnvironment:    {open: "read secrets in variables"},
	ReachStartupFiles:   {open: "change files that the host runs"},
	ReachProjectHooks:   {open: "change the project's hooks"},
	ReachSockets:        {"connect to a socket of the host", "run commands through a socket"},
	ReachTerminal:       {"read your terminal", "type into your terminal"},
	ReachHostIPC:        {open: "use the host's shared memory"},
	ReachKernelFiles:    {"write the host's /sys or cgroups", "lift its own limits"},
	WritableGrants:      {open: "write to files of the host"},
}

// Ability says in a few words what a check that is open lets the workload do, as
// in "read a Kubernetes token". It is empty for a check of another kind.
func Ability(c report.Check) string {
	a := abilities[c.ID]
	switch i := slices.IndexFunc(Destinations, func(d Destination) bool { return d.ID == c.ID }); {
	case c.ID == Endpoints:
		return "reach an endpoint that you named"
	case i >= 0:
		return "reach " + Destinations[i].Name
	case c.Grave:
		return cmp.Or(a.grave, a.open)
	case c.ID == ReachSockets && len(c.Items.WithRisk(report.HoldsKeys)) > 0:
		return "use a key agent of the host"
	}
	return a.open
}

// LeaksByNetwork reports whether a leak comes with the host's network namespace.
func LeaksByNetwork(id report.ID) bool {
	return id.In(LeakFamily) && oneOf("ip-addr", "ip-route", "arp-table", "mac-address")(id.Name())
}
