package harden

import (
	"maps"
	"os"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/driver/oci"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// ociRoute asks through config.json.
type ociRoute struct{ oci.Driver }

func (ociRoute) obstacle(layer string) (report.Result, string) {
	if layer == pidsLayer && os.Geteuid() != 0 {
		return report.StackRedeploy, "TasksMax= in the unit that starts it would add it. Trying a limit takes root."
	}
	return "", ""
}

func (r ociRoute) add(t *trial, layers []string) error {
	spec, err := r.Spec()
	if err != nil {
		return err
	}
	t.paste("oci-patch", "Merge this into config.json (RFC 7386: a list replaces yours):", ociPatch(spec, layers, profileName))
	d := r.Driver
	d.Patches = append(slices.Clone(d.Patches), []byte(ociPatch(spec, layers, t.profile)))
	t.target.Driver = d
	return nil
}

func ociPatch(spec *specs.Spec, layers []string, profile string) string {
	type object = map[string]any
	patch := map[string]object{"process": {}, "linux": {}}
	process, linux := patch["process"], patch["linux"]
	for _, layer := range layers {
		switch layer {
		case seccompLayer:
			linux["seccomp"] = workloadFilter()
		case appArmorLayer:
			process["apparmorProfile"] = profile
		case seLinuxLayer:
			process["selinuxLabel"] = seLinuxLabel
		case userNSLayer:
			user := specs.LinuxNamespace{Type: specs.UserNamespace}
			others := slices.DeleteFunc(slices.Clone(spec.Linux.Namespaces), func(ns specs.LinuxNamespace) bool { return ns.Type == user.Type })
			ids := []specs.LinuxIDMapping{{HostID: firstSubID, Size: subIDs}}
			linux["namespaces"], linux["uidMappings"], linux["gidMappings"] = append(others, user), ids, ids
		case capDropLayer:
			none := []string{}
			process["capabilities"] = object{"bounding": none, "effective": none, "permitted": none, "inheritable": none, "ambient": none}
		case noNewPrivs:
			process["noNewPrivileges"] = true
		case pidsLayer:
			linux["resources"] = object{"pids": object{"limit": maxTasks}}
		}
	}
	maps.DeleteFunc(patch, func(_ string, section object) bool { return len(section) == 0 })
	return compactJSON(patch)
}
