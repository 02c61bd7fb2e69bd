package harden

import "github.com/sandgauge/sandgauge/internal/format/report"

// productRoute is for a product, whose API has no way to ask for a layer. It
// gives the operator's own route to each, or why there is none.
type productRoute map[string]noRoute

func (r productRoute) obstacle(layer string) (report.Result, string) {
	return r[layer].result, r[layer].reason + " The API cannot ask for it, so it was not tried."
}

func (productRoute) add(*trial, []string) error { return nil }

func redeploy(how string) noRoute   { return noRoute{report.StackRedeploy, how + " would add it."} }
func notExposed(why string) noRoute { return noRoute{report.NotExposed, why} }

// inUnitOf returns the routes of a VMM that inherits from the service that starts
// it. That service makes tap devices and firewall rules, so it cannot give up the
// host's root, and has no step between itself and the VMM in which to do so.
func inUnitOf(service, vmm string) productRoute {
	unit := func(setting string) noRoute { return redeploy(setting + " in the unit of " + service) }
	return productRoute{
		seccompLayer:  unit("SystemCallFilter="),
		appArmorLayer: redeploy("A profile attached to the path of " + vmm),
		seLinuxLayer:  unit("SELinuxContext="),
		userNSLayer:   redeploy("A wrapper at the path of " + vmm + " that enters a user namespace"),
		capDropLayer:  redeploy("A wrapper at the path of " + vmm + " that drops capabilities, as setpriv does,"),
		noNewPrivs:    unit("NoNewPrivileges=yes"),
		pidsLayer:     unit("TasksMax="),
	}
}

var productRoutes = map[string]productRoute{
	"arrakis": inUnitOf("arrakis-restserver", "cloud-hypervisor"),
	"e2b": func() productRoute {
		r := inUnitOf("the orchestrator", "firecracker")
		r[pidsLayer] = redeploy("A pids.max on the cgroup /e2b, to which each VMM is moved,")
		return r
	}(),
	"daytona": {
		seccompLayer:  notExposed(privileged + "seccomp filter."),
		appArmorLayer: notExposed(privileged + "AppArmor profile."),
		seLinuxLayer:  notExposed(privileged + "SELinux label."),
		userNSLayer:   notExposed(privileged + "user namespace."),
		capDropLayer:  notExposed(privileged + "bound on its capabilities."),
		noNewPrivs:    redeploy(`"no-new-privileges": true in the daemon.json of the runner's Docker`),
		pidsLayer:     redeploy("A pids_limit on the runner's own container, shared by all its sandboxes,"),
	},
}

const privileged = "Short of a patch to the runner, or another runtime in its CONTAINER_RUNTIME, a sandbox is privileged, and Docker gives it no "
