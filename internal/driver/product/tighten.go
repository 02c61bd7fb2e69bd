package product

import (
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver. A product's API has no way to ask for a layer.
func (d Driver) Method(report.Engine) tighten.Method {
	m := tighten.Method{Obstacles: map[string]tighten.Obstacle{}}
	for layer, o := range d.Layers {
		o.Reason += " The API cannot ask for it, so it was not tried."
		m.Obstacles[layer] = o
	}
	return m
}

// Redeploy is the obstacle to a layer that the operator can add in the given way.
func Redeploy(how string) tighten.Obstacle {
	return tighten.Obstacle{Result: report.StackRedeploy, Reason: how + " would add it."}
}

// InUnitOf returns the Layers of a VMM that inherits from the service that starts
// it. That service makes tap devices and firewall rules, so it cannot give up the
// host's root, and has no step between itself and the VMM in which to do so.
func InUnitOf(service, vmm string) map[string]tighten.Obstacle {
	unit := func(setting string) tighten.Obstacle { return Redeploy(setting + " in the unit of " + service) }
	return map[string]tighten.Obstacle{
		tighten.Seccomp:    unit("SystemCallFilter="),
		tighten.AppArmor:   Redeploy("A profile attached to the path of " + vmm),
		tighten.SELinux:    unit("SELinuxContext="),
		tighten.UserNS:     Redeploy("A wrapper at the path of " + vmm + " that enters a user namespace"),
		tighten.CapDrop:    Redeploy("A wrapper at the path of " + vmm + " that drops capabilities, as setpriv does,"),
		tighten.NoNewPrivs: unit("NoNewPrivileges=yes"),
		tighten.Pids:       unit("TasksMax="),
	}
}
