package oci

import (
	"maps"
	"os"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver, through config.json.
func (d Driver) Method(report.Engine) tighten.Method {
	m := tighten.Method{Takes: tighten.Layers, Apply: d.apply}
	if os.Geteuid() != 0 {
		m.Obstacles = map[string]tighten.Obstacle{tighten.Pids: {Result: report.StackRedeploy, Reason: "TasksMax= in the unit that starts it would add it. Trying a limit takes root."}}
	}
	return m
}

func (d Driver) apply(r *tighten.Request, layers []string) (driver.Driver, error) {
	spec, err := d.Spec()
	if err != nil {
		return nil, err
	}
	r.Paste("oci-patch", "Merge this into config.json (RFC 7386: a list replaces yours):", patchFor(spec, layers, tighten.ProfileName))
	d.Patches = append(slices.Clone(d.Patches), []byte(patchFor(spec, layers, r.Profile)))
	return d, nil
}

func patchFor(spec *specs.Spec, layers []string, profile string) string {
	type object = map[string]any
	patch := map[string]object{"process": {}, "linux": {}}
	process, linux := patch["process"], patch["linux"]
	for _, layer := range layers {
		switch layer {
		case tighten.Seccomp:
			linux["seccomp"] = tighten.WorkloadFilter()
		case tighten.AppArmor:
			process["apparmorProfile"] = profile
		case tighten.SELinux:
			process["selinuxLabel"] = tighten.SELinuxLabel
		case tighten.UserNS:
			user := specs.LinuxNamespace{Type: specs.UserNamespace}
			others := slices.DeleteFunc(slices.Clone(spec.Linux.Namespaces), func(ns specs.LinuxNamespace) bool { return ns.Type == user.Type })
			ids := []specs.LinuxIDMapping{{HostID: tighten.FirstSubID, Size: tighten.SubIDs}}
			linux["namespaces"], linux["uidMappings"], linux["gidMappings"] = append(others, user), ids, ids
		case tighten.CapDrop:
			none := []string{}
			process["capabilities"] = object{"bounding": none, "effective": none, "permitted": none, "inheritable": none, "ambient": none}
		case tighten.NoNewPrivs:
			process["noNewPrivileges"] = true
		case tighten.Pids:
			linux["resources"] = object{"pids": object{"limit": tighten.MaxTasks}}
		}
	}
	maps.DeleteFunc(patch, func(_ string, section object) bool { return len(section) == 0 })
	return tighten.CompactJSON(patch)
}
