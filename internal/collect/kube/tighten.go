package kube

import (
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver. It says what to change in a pod or on its
// node, and tries nothing.
func (Driver) Method(seen report.Engine) tighten.Method {
	const untried = "; that was not tried."
	m := tighten.Never(tighten.Obstacle{
		Result: report.Off,
		Reason: "A pod's security context applies inside this sandbox. Around it, the route is the handler's configuration on the node" + untried,
	})
	m.Obstacles[tighten.Pids] = tighten.Obstacle{Result: report.StackRedeploy, Reason: "podPidsLimit in the kubelet's configuration would add it" + untried}
	if seen.Class == report.UserspaceKernel || seen.Class == report.MicroVM {
		return m
	}
	for layer, setting := range map[string]string{
		tighten.Seccomp:    "securityContext.seccompProfile.type: RuntimeDefault",
		tighten.AppArmor:   "securityContext.appArmorProfile.type: RuntimeDefault",
		tighten.SELinux:    "securityContext.seLinuxOptions.type: " + tighten.SELinuxType,
		tighten.UserNS:     "hostUsers: false",
		tighten.CapDrop:    "securityContext.capabilities.drop: [ALL], and no privileged: true,",
		tighten.NoNewPrivs: "securityContext.allowPrivilegeEscalation: false",
	} {
		m.Obstacles[layer] = tighten.Obstacle{Result: report.Off, Reason: "The route is " + setting + " in the pod's manifest" + untried}
	}
	return m
}
