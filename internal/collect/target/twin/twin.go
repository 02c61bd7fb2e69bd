// Package twin copies the settings of a container, as its daemon describes them,
// into a launch of its own. It only reads the original.
package twin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/files/userfile"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// description is what Docker's and Podman's container inspect have in common, and
// the little that is Podman's alone.
type description struct {
	ID, Image, AppArmorProfile string
	OCIRuntime, OCIConfigPath  string
	Config                     struct {
		User, WorkingDir, Hostname, Domainname string
		Env                                    []string
		Volumes                                map[string]any
		Secrets                                []any
		NetworkDisabled                        bool
	}
	State           struct{ Status string }
	HostConfig      json.RawMessage
	NetworkSettings struct{ Networks map[string]any }

	host  hostConfig
	keyed map[string]any
}

// hostConfig holds the keys that have code of their own.
type hostConfig struct {
	Annotations, Tmpfs   map[string]string
	Binds, SecurityOpt   []string
	NetworkMode, Runtime string
	IpcMode, UsernsMode  string
	NanoCpus             float64
	Devices              []struct{ PathOnHost, PathInContainer, CgroupPermissions string }
	DeviceRequests       []struct {
		Driver       string
		Count        int
		DeviceIDs    []string
		Capabilities [][]string
	}
	IDMappings *struct{ UIDMap, GIDMap []string }
	Mounts     []apiMount
	Ulimits    []struct {
		Name       string
		Soft, Hard int64
	}
}

type apiMount struct {
	Type, Source, Target string
	ReadOnly             bool
	BindOptions          struct {
		Propagation                                                string
		NonRecursive, ReadOnlyNonRecursive, ReadOnlyForceRecursive bool
	}
	VolumeOptions struct{ Subpath string }
	ImageOptions  struct{ Subpath string }
	TmpfsOptions  struct{ SizeBytes, Mode int64 }
}

// sameAsFlag maps a key of HostConfig to the flag that takes its value as it is.
var sameAsFlag = map[string]string{
	"CapAdd": "cap-add", "CapDrop": "cap-drop", "CgroupConf": "cgroup-conf", "CgroupMode": "cgroupns", "CgroupParent": "cgroup-parent",
	"CgroupnsMode": "cgroupns", "CpuPeriod": "cpu-period", "CpuQuota": "cpu-quota", "CpuRealtimePeriod": "cpu-rt-period",
	"CpuRealtimeRuntime": "cpu-rt-runtime", "CpuShares": "cpu-shares", "CpusetCpus": "cpuset-cpus", "CpusetMems": "cpuset-mems",
	"DeviceCgroupRules": "device-cgroup-rule", "Dns": "dns", "DnsOptions": "dns-option", "DnsSearch": "dns-search", "ExtraHosts": "add-host",
	"GroupAdd": "group-add", "Init": "init", "IpcMode": "ipc", "Memory": "memory", "MemoryReservation": "memory-reservation",
	"MemorySwap": "memory-swap", "OomKillDisable": "oom-kill-disable", "OomScoreAdj": "oom-score-adj", "PidMode": "pid", "PidsLimit": "pids-limit",
	"Privileged": "privileged", "ReadonlyRootfs": "read-only", "ShmSize": "shm-size", "StorageOpt": "storage-opt", "Sysctls": "sysctl",
	"UTSMode": "uts", "VolumeDriver": "volume-driver", "VolumesFrom": "volumes-from",
}

// noBearing matches the keys that leave the sandbox as it is.
const noBearing = `^(AutoRemove.*|Blkio.*|ConsoleSize|ContainerIDFile|Isolation|Links|LogConfig|MemorySwappiness|PortBindings|PublishAllPorts|RestartPolicy)$`

func parse(inspected string) (*description, error) {
	var all []*description
	if json.Unmarshal([]byte(inspected), &all) != nil || len(all) != 1 || all[0] == nil ||
		json.Unmarshal(all[0].HostConfig, &all[0].host) != nil || json.Unmarshal(all[0].HostConfig, &all[0].keyed) != nil {
		return nil, errors.New("the daemon's description of the container cannot be read")
	}
	return all[0], nil
}

// Copy adds a container's settings to a line that has only its client.
func Copy(ctx context.Context, l *container.Line, name string) error {
	inspected, err := l.Inspect(ctx, name)
	if err != nil {
		return err
	}
	d, err := parse(inspected)
	if err != nil {
		return err
	}
	return d.copyTo(l)
}

func (d *description) copyTo(l *container.Line) error {
	if l.Image = d.Image; l.Image == "" {
		return errors.New("the container was not made from an image")
	}
	if d.OCIRuntime != "" { // the client may be called docker
		l.Tool, l.Client = container.Podman, append(l.Client, "--runtime="+d.OCIRuntime)
	} else {
		l.Set("runtime", d.host.Runtime)
	}
	keyed := maps.Clone(d.keyed)
	if keyed["CpuQuota"] == 0.0 { // Podman gives one limit in both forms
		l.Set("cpus", d.host.NanoCpus/1e9)
	}
	if d.host.IpcMode != "private" && d.host.IpcMode != "shareable" && d.host.IpcMode != "" { // it has no /dev/shm of its own
		delete(keyed, "ShmSize")
	}
	if keyed["PidsLimit"] == 0.0 && l.Tool == container.Podman { // which would apply its default
		keyed["PidsLimit"] = -1.0
	}
	for _, key := range slices.Sorted(maps.Keys(sameAsFlag)) {
		l.Set(sameAsFlag[key], keyed[key])
	}
	l.Set("user", d.Config.User)
	l.Set("workdir", d.Config.WorkingDir)
	if shared := cmp.Or(keyed["UTSMode"], any("")); !strings.HasPrefix(d.ID, d.Config.Hostname) && (shared == "" || shared == "private") && !strings.HasPrefix(d.host.NetworkMode, "container:") {
		l.Set("hostname", d.Config.Hostname)
	}
	variables := map[string]string{}
	for _, entry := range d.Config.Env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			variables[name] = value
		}
	}
	l.SetVariables(variables)
	d.copyConfinement(l)
	d.copyNetworks(l)
	d.copyMounts(l)
	if len(d.Config.Secrets) > 0 {
		l.Lacks("its secrets of Podman's", evidence.Secrets)
	}
	l.Notes = append(l.Notes, "This is a twin of the container. It lacks the original's name, ports, labels and anonymous volumes, "+
		"what was written or copied into it, and whatever exec has started.")
	rest := d.rest()
	l.Compare = func(inspected string) []evidence.Gap { return missing(rest, inspected) }
	return nil
}

func (d *description) copyConfinement(l *container.Line) {
	for _, option := range d.host.SecurityOpt {
		if profile := regexp.MustCompile(`(?s)^seccomp[=:]\s*(\{.*)`).FindStringSubmatch(option); profile != nil {
			l.Files = append(l.Files, container.File{Flag: "--security-opt=seccomp=", Content: []byte(profile[1])})
		} else {
			l.Set("security-opt", option)
		}
	}
	if masked, ok := d.keyed["MaskedPaths"].([]any); ok && len(masked) == 0 && d.keyed["Privileged"] != true {
		l.Set("security-opt", "systempaths=unconfined")
	}
	for _, dev := range d.host.Devices {
		l.Device(dev.PathOnHost, dev.PathInContainer, dev.CgroupPermissions)
	}
	for _, r := range d.host.DeviceRequests {
		l.RequestDevices(r.Driver, r.Count, r.DeviceIDs, slices.Concat(r.Capabilities...))
	}
	for _, u := range d.host.Ulimits {
		l.Set("ulimit", fmt.Sprintf("%s=%d:%d", strings.ToLower(strings.TrimPrefix(u.Name, "RLIMIT_")), u.Soft, u.Hard))
	}
	podmans := regexp.MustCompile(`^(io\.(podman|container|kubernetes\.cri-o)|org\.(opencontainers|systemd))\.`)
	for _, key := range slices.Sorted(maps.Keys(d.host.Annotations)) {
		if !podmans.MatchString(key) {
			l.Set("annotation", key+"="+d.host.Annotations[key])
		}
	}
	switch mode := d.host.Annotations["io.podman.annotations.userns"]; {
	case mode != "":
		l.Set("userns", mode)
	case d.host.IDMappings != nil:
		l.Set("uidmap", d.host.IDMappings.UIDMap)
		l.Set("gidmap", d.host.IDMappings.GIDMap)
	default:
		l.Set("userns", d.host.UsernsMode)
	}
}

// copyNetworks joins those that the container is on now, under no name of its own.
func (d *description) copyNetworks(l *container.Line) {
	mode, joined := d.host.NetworkMode, slices.Sorted(maps.Keys(d.NetworkSettings.Networks))
	switch {
	case d.Config.NetworkDisabled:
		l.Set("network", "none")
	case regexp.MustCompile(`^(pasta|slirp4netns)`).MatchString(mode):
		l.Set("network", mode)
		l.Lacks("the options of its user-mode network, which Podman does not show", evidence.Network)
	case len(joined) == 0 || strings.Contains(mode, ":") || mode == "host" || mode == "none":
		l.Set("network", mode)
	default:
		l.Set("network", joined)
	}
}

func (d *description) copyMounts(l *container.Line) {
	anonymous := regexp.MustCompile(`^[0-9a-f]{64}$`) // Podman lists them by name
	for _, bind := range d.host.Binds {
		switch parts := append(strings.Split(bind, ":"), ""); {
		case len(parts) == 2:
			l.Set("volume", bind)
		case anonymous.MatchString(parts[0]):
			l.Set("volume", parts[1])
		default:
			l.Bind(parts[0], parts[1], strings.Split(parts[2], ",")...)
		}
	}
	for _, m := range d.host.Mounts {
		options := []string{"bind-propagation=" + m.BindOptions.Propagation, "volume-subpath=" + m.VolumeOptions.Subpath, "image-subpath=" + m.ImageOptions.Subpath}
		for option, set := range map[string]bool{
			"bind-recursive=disabled": m.BindOptions.NonRecursive, "bind-recursive=writable": m.BindOptions.ReadOnlyNonRecursive,
			"bind-recursive=readonly":                           m.BindOptions.ReadOnlyForceRecursive,
			fmt.Sprint("tmpfs-size=", m.TmpfsOptions.SizeBytes): m.TmpfsOptions.SizeBytes != 0,
			fmt.Sprintf("tmpfs-mode=%o", m.TmpfsOptions.Mode):   m.TmpfsOptions.Mode != 0,
		} {
			if set {
				options = append(options, option)
			}
		}
		slices.Sort(options)
		l.Set("mount", container.Mount{Type: m.Type, Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly, Options: options}.String())
	}
	for _, target := range slices.Sorted(maps.Keys(d.host.Tmpfs)) {
		l.Set("tmpfs", strings.TrimSuffix(target+":"+d.host.Tmpfs[target], ":"))
	}
	inherits, _ := d.keyed["VolumesFrom"].([]any) // a volume of ours would hide one of those
	for _, target := range slices.Sorted(maps.Keys(d.Config.Volumes)) {
		if path.IsAbs(target) && !l.Mounts(target) && len(inherits) == 0 {
			l.Set("volume", target)
		}
	}
}

// rest returns the settings that no flag was given for. Most are the daemon's
// defaults, which only the twin's own description can show.
func (d *description) rest() map[string]any {
	rest := map[string]any{"AppArmorProfile": d.AppArmorProfile}
	if d.OCIRuntime == "" && d.State.Status == "created" && d.AppArmorProfile == "" { // Docker chooses one at the first start
		delete(rest, "AppArmorProfile")
	}
	idle := regexp.MustCompile(noBearing)
	for key, value := range d.keyed {
		if _, copied := reflect.TypeFor[hostConfig]().FieldByName(key); !copied && sameAsFlag[key] == "" && !idle.MatchString(key) {
			rest[key] = value
		}
	}
	// Podman describes less than it was asked for, and keeps what it gave the runtime.
	var spec struct {
		Process struct{ Capabilities, NoNewPrivileges any }
		Linux   struct {
			Resources                           struct{ Devices any }
			Seccomp, MaskedPaths, ReadonlyPaths any
			Sysctl, UIDMappings                 any
		}
	}
	if data, err := userfile.Read(d.OCIConfigPath, 4<<20); err == nil && json.Unmarshal(data, &spec) == nil {
		maps.Copy(rest, map[string]any{
			"capabilities": spec.Process.Capabilities, "no-new-privileges": spec.Process.NoNewPrivileges, "device rules": spec.Linux.Resources.Devices,
			"seccomp": spec.Linux.Seccomp, "MaskedPaths": spec.Linux.MaskedPaths, "ReadonlyPaths": spec.Linux.ReadonlyPaths, "Sysctls": spec.Linux.Sysctl,
		})
	}
	return rest
}

// missing names the settings in which the twin differs from its original.
func missing(original map[string]any, inspected string) (gaps []evidence.Gap) {
	twin, err := parse(inspected)
	if err != nil {
		return []evidence.Gap{{Setting: "whatever has no flag, since the daemon did not describe the twin", Affects: evidence.Anything}}
	}
	rest := twin.rest()
	for _, key := range slices.Sorted(maps.Keys(original)) {
		if !reflect.DeepEqual(orNothing(original[key]), orNothing(rest[key])) {
			gaps = append(gaps, evidence.Gap{Setting: "the original's " + key, Affects: evidence.Anything})
		}
	}
	return gaps
}

// orNothing makes nil of the zero values, which each SDK spells in its own way.
func orNothing(value any) any {
	if text, _ := json.Marshal(value); slices.Contains([]string{`""`, "0", "false", "[]", "{}"}, string(text)) {
		return nil
	}
	return value
}
