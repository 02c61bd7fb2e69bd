package kube

import (
	"fmt"
	"path"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver. It says what to change in a pod or on its
// node, and tries nothing.
func (d Driver) Method(seen report.Engine) tighten.Method {
	const untried = "; that was not tried."
	m := tighten.Never(tighten.Obstacle{Result: report.Off, Reason: "Nothing is tried on a cluster."})
	inside := seen.Class == report.UserspaceKernel || seen.Class == report.MicroVM
	for layer, setting := range map[string]string{
		tighten.Seccomp:    "securityContext.seccompProfile.type: RuntimeDefault",
		tighten.AppArmor:   "securityContext.appArmorProfile.type: RuntimeDefault",
		tighten.SELinux:    "securityContext.seLinuxOptions.type: " + tighten.SELinuxType,
		tighten.UserNS:     "hostUsers: false",
		tighten.CapDrop:    "securityContext.capabilities.drop: [ALL], and no privileged: true,",
		tighten.NoNewPrivs: "securityContext.allowPrivilegeEscalation: false",
	} {
		reason := "The route is " + setting + " in the pod's manifest"
		if inside {
			reason = "A pod's security context applies inside this sandbox. Around it, the route is the handler's configuration on the node"
		}
		m.Obstacles[layer] = tighten.Obstacle{Result: report.Off, Reason: reason + untried}
	}
	m.Obstacles[tighten.Pids] = tighten.Obstacle{Result: report.StackRedeploy, Reason: "podPidsLimit in the kubelet's configuration would add it" + untried}
	m.Obstacles[tighten.NoNetwork] = tighten.Obstacle{Result: report.Off, Reason: "Beyond hostNetwork: false, that takes a NetworkPolicy."}

	t := d.Config.Template
	for _, mount := range items(t.container, "volumeMounts") {
		for _, volume := range items(t.spec, "volumes") {
			if source := text(at(volume, "hostPath"), "path"); source != "" && text(volume, "name") == text(mount, "name") {
				m.Shares = append(m.Shares, tighten.Share{Path: path.Clean(text(mount, "mountPath")), Source: source, Writable: mount["readOnly"] != true})
			}
		}
	}
	m.Suggest = func(r *tighten.Request, changes tighten.Changes) {
		if inside {
			changes = changes.Without(tighten.Layers...)
		}
		if patch := t.patchFor(changes); t.Given() && len(changes) > 0 {
			where := "Merge this into the manifest, as kubectl patch --local -f MANIFEST --patch-file FILE -o yaml does."
			if t.specAt == nil {
				where = "Merge this into the pod's template."
			}
			r.Paste("pod-patch", where+" It was not tried:", patch)
			r.Save("pod.patch.yaml", patch)
		}
	}
	return m
}

// patchFor returns a strategic merge patch. It leaves out the user namespace and
// the labels, which a node may not support.
func (t Template) patchFor(changes tighten.Changes) string {
	security, limits := fields{}, fields{}
	container, spec := fields{"name": t.Container}, fields{}
	add := func(key string, item fields) {
		list, _ := container[key].([]fields)
		container[key] = append(list, item)
	}
	for _, c := range changes {
		switch c.Kind {
		case tighten.Seccomp:
			security["seccompProfile"] = fields{"type": "RuntimeDefault"}
		case tighten.CapDrop:
			security["capabilities"], security["privileged"] = fields{"drop": []string{"ALL"}, "add": nil}, false
		case tighten.NoNewPrivs:
			security["allowPrivilegeEscalation"], security["privileged"] = false, false
		case tighten.ReadOnlyProc:
			security["procMount"], security["privileged"] = "Default", false
		case tighten.NoNetwork:
			spec["hostNetwork"] = false
		case tighten.OwnIPC:
			spec["hostIPC"] = false
		case tighten.OwnPIDs:
			spec["hostPID"] = false
		case tighten.Unset:
			add("env", fields{"name": c.Name, "$patch": "delete"})
		case tighten.Memory:
			limits["memory"] = fmt.Sprint(c.Amount, "Mi")
		case tighten.CPU:
			limits["cpu"] = c.Amount
		}
	}
	// A pod can neither hide nor protect one path of a mount.
	var shares []tighten.Share
	for _, mount := range items(t.container, "volumeMounts") {
		shares = append(shares, tighten.Share{Path: path.Clean(text(mount, "mountPath"))})
	}
	for _, mount := range items(t.container, "volumeMounts") {
		at := text(mount, "mountPath")
		concerns := func(c tighten.Change) bool { return tighten.Innermost(shares, c.Name).Path == path.Clean(at) }
		if slices.ContainsFunc(changes.Of(tighten.Unmount, tighten.Hide), concerns) {
			add("volumeMounts", fields{"mountPath": at, "$patch": "delete"})
		} else if slices.ContainsFunc(changes.Of(tighten.ReadOnly), concerns) {
			add("volumeMounts", fields{"mountPath": at, "readOnly": true})
		}
	}
	if len(security) > 0 {
		container["securityContext"] = security
	}
	if len(limits) > 0 {
		container["resources"] = fields{"limits": limits}
	}
	spec[t.list] = []fields{container}
	if t.specAt == nil {
		return tighten.YAML(fields{"spec": spec})
	}
	for _, key := range slices.Backward(t.specAt) {
		spec = fields{key: spec}
	}
	return tighten.YAML(spec)
}
