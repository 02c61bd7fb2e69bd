package oci

import (
	"cmp"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver, through config.json.
func (d Driver) Method(report.Engine) tighten.Method {
	m := tighten.Method{Takes: tighten.Kinds, Apply: d.apply, Obstacles: map[string]tighten.Obstacle{}}
	if os.Geteuid() != 0 {
		for kind, setting := range map[string]string{tighten.Pids: "TasksMax=", tighten.Memory: "MemoryMax=", tighten.CPU: "CPUQuota="} {
			m.Obstacles[kind] = tighten.Obstacle{Result: report.StackRedeploy, Reason: setting + " for systemd-run, or in its unit, would add it. Trying a limit takes root."}
		}
	}
	if spec, err := d.Spec(); err == nil { // else no launch works
		for _, mount := range spec.Mounts {
			if mount.Type == "bind" || slices.Contains(mount.Options, "bind") || slices.Contains(mount.Options, "rbind") {
				m.Shares = append(m.Shares, tighten.Share{Path: path.Join("/", mount.Destination), Source: mount.Source, Writable: !slices.Contains(mount.Options, "ro")})
			}
		}
	}
	return m
}

func (d Driver) apply(r *tighten.Request, changes tighten.Changes) (driver.Driver, error) {
	spec, err := d.Spec()
	if err != nil {
		return nil, err
	}
	patch := patchFor(*spec, changes, tighten.ProfileName)
	r.Paste("oci-patch", "Merge this into config.json (RFC 7386: a list replaces yours):", patch)
	r.Save("config.patch.json", patch)
	d.Patches = append(slices.Clone(d.Patches), []byte(patchFor(*spec, changes, r.Profile)))
	if d.GVisor && changes.Has(tighten.NoNetwork, "") {
		const flag = "--network=none"
		d.Flags = append(slices.Clone(d.Flags), flag)
		r.Paste("flags", "Add after the other flags of runsc:", flag)
		r.Save(tighten.FlagsFile, flag)
	}
	return d, nil
}

func patchFor(spec specs.Spec, changes tighten.Changes, profile string) string {
	type object = map[string]any
	process, linux, resources := object{}, object{}, object{}
	patch := object{"process": process, "linux": linux}
	namespaces, masked, readOnly, env := spec.Linux.Namespaces, spec.Linux.MaskedPaths, spec.Linux.ReadonlyPaths, spec.Process.Env
	own := func(kind specs.LinuxNamespaceType) {
		namespaces = slices.DeleteFunc(slices.Clone(namespaces), func(ns specs.LinuxNamespace) bool { return ns.Type == kind })
		namespaces = append(namespaces, specs.LinuxNamespace{Type: kind})
		linux["namespaces"] = namespaces
	}
	mounts := slices.Clone(spec.Mounts)
	for _, c := range changes {
		at := func(m specs.Mount) bool { return path.Join("/", m.Destination) == c.Name }
		switch c.Kind {
		case tighten.Seccomp:
			linux["seccomp"] = c.Filter
			if c.Filter.DefaultAction != specs.ActAllow && spec.Linux.Seccomp != nil {
				// A merge would keep these of the old filter.
				linux["seccomp"] = struct {
					*specs.LinuxSeccomp
					Architectures any `json:"architectures"`
					ListenerPath  any `json:"listenerPath"`
				}{LinuxSeccomp: c.Filter}
			}
		case tighten.AppArmor:
			process["apparmorProfile"] = profile
		case tighten.SELinux:
			process["selinuxLabel"] = tighten.SELinuxLabel
		case tighten.UserNS:
			own(specs.UserNamespace)
			ids := []specs.LinuxIDMapping{{HostID: tighten.FirstSubID, Size: tighten.SubIDs}}
			linux["uidMappings"], linux["gidMappings"] = ids, ids
		case tighten.CapDrop:
			old := cmp.Or(spec.Process.Capabilities, &specs.LinuxCapabilities{})
			sets := object{}
			for name, set := range map[string][]string{
				"bounding": old.Bounding, "effective": old.Effective, "permitted": old.Permitted, "inheritable": old.Inheritable, "ambient": old.Ambient,
			} {
				sets[name] = slices.DeleteFunc(append([]string{}, set...), func(held string) bool { return !slices.Contains(c.Keep, strings.TrimPrefix(held, "CAP_")) })
			}
			process["capabilities"] = sets
		case tighten.NoNewPrivs:
			process["noNewPrivileges"] = true
		case tighten.User:
			process["user"] = object{"uid": c.Amount, "gid": c.Group}
		case tighten.ReadOnlyRoot:
			patch["root"] = object{"readonly": true}
		case tighten.ReadOnlyProc:
			readOnly = append(slices.Clip(readOnly), "/proc/sys", "/proc/sysrq-trigger")
			linux["readonlyPaths"] = readOnly
		case tighten.NoNetwork:
			own(specs.NetworkNamespace)
		case tighten.OwnIPC:
			own(specs.IPCNamespace)
		case tighten.OwnPIDs:
			own(specs.PIDNamespace)
		case tighten.Unmount:
			mounts = slices.DeleteFunc(mounts, at)
			patch["mounts"] = mounts
		case tighten.ReadOnly:
			if i := slices.IndexFunc(mounts, at); i >= 0 {
				mounts[i].Options = append(slices.DeleteFunc(slices.Clone(mounts[i].Options), func(o string) bool { return o == "rw" }), "ro")
				patch["mounts"] = mounts
			} else {
				readOnly = append(slices.Clip(readOnly), c.Name)
				linux["readonlyPaths"] = readOnly
			}
		case tighten.Mount:
			// It goes after the share that holds it, and before any that it holds.
			i := slices.IndexFunc(mounts, func(m specs.Mount) bool { return tighten.Share{Path: c.Name}.Holds(m.Destination) })
			if i < 0 {
				i = len(mounts)
			}
			mounts = slices.Insert(mounts, i, specs.Mount{Destination: c.Name, Type: "bind", Source: c.Source, Options: []string{"rbind", "rw"}})
			patch["mounts"] = mounts
		case tighten.Hide:
			masked = append(slices.Clip(masked), c.Name)
			linux["maskedPaths"] = masked
		case tighten.Unset:
			env = slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, c.Name+"=") })
			process["env"] = env
		case tighten.Pids:
			resources["pids"] = object{"limit": c.Amount}
		case tighten.Memory:
			resources["memory"] = object{"limit": c.Amount << 20, "swap": c.Amount << 20} // swap counts both
		case tighten.CPU:
			resources["cpu"] = object{"quota": c.Amount * tighten.CPUPeriod, "period": tighten.CPUPeriod}
		}
	}
	if len(resources) > 0 {
		linux["resources"] = resources
	}
	maps.DeleteFunc(patch, func(_ string, v any) bool { section, ok := v.(object); return ok && len(section) == 0 })
	return tighten.CompactJSON(patch)
}
