package harden

import "github.com/sandgauge/sandgauge/internal/format/report"

// kubernetesRoute says what to change in a pod or on its node, and tries nothing.
type kubernetesRoute struct{ engine report.Class }

func (r kubernetesRoute) obstacle(layer string) (report.Result, string) {
	const untried = "; that was not tried."
	switch {
	case layer == pidsLayer:
		return report.StackRedeploy, "podPidsLimit in the kubelet's configuration would add it" + untried
	case r.engine == report.UserspaceKernel || r.engine == report.MicroVM:
		return report.Off, "A pod's security context applies inside this sandbox. Around it, the route is the handler's configuration on the node" + untried
	}
	return report.Off, "The route is " + map[string]string{
		seccompLayer:  "securityContext.seccompProfile.type: RuntimeDefault",
		appArmorLayer: "securityContext.appArmorProfile.type: RuntimeDefault",
		seLinuxLayer:  "securityContext.seLinuxOptions.type: " + seLinuxType,
		userNSLayer:   "hostUsers: false",
		capDropLayer:  "securityContext.capabilities.drop: [ALL], and no privileged: true,",
		noNewPrivs:    "securityContext.allowPrivilegeEscalation: false",
	}[layer] + " in the pod's manifest" + untried
}

func (kubernetesRoute) add(*trial, []string) error { return nil }
