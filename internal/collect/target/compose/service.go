package compose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// Service is one service of a project. It may be changed before Launch.
type Service struct {
	types.ServiceConfig
	// Warning, if set, is for the user's terminal: it names variables.
	Warning string
	project *Project
}

// Each key of a service is in one of these. Any other is named as not covered.
var (
	// sameAsFlag maps a key to the flag that takes its value as it is.
	sameAsFlag = map[string]string{
		"annotations": "annotation", "cap_add": "cap-add", "cap_drop": "cap-drop", "cgroup": "cgroupns", "cgroup_parent": "cgroup-parent",
		"cpu_period": "cpu-period", "cpu_quota": "cpu-quota", "cpu_rt_period": "cpu-rt-period", "cpu_rt_runtime": "cpu-rt-runtime",
		"cpu_shares": "cpu-shares", "cpus": "cpus", "cpuset": "cpuset-cpus", "device_cgroup_rules": "device-cgroup-rule",
		"dns": "dns", "dns_opt": "dns-option", "dns_search": "dns-search", "domainname": "domainname", "group_add": "group-add",
		"hostname": "hostname", "init": "init", "ipc": "ipc", "mem_limit": "memory", "mem_reservation": "memory-reservation",
		"mem_swappiness": "memory-swappiness", "memswap_limit": "memory-swap", "oom_kill_disable": "oom-kill-disable",
		"oom_score_adj": "oom-score-adj", "pid": "pid", "pids_limit": "pids-limit", "platform": "platform", "privileged": "privileged",
		"read_only": "read-only", "runtime": "runtime", "shm_size": "shm-size", "storage_opt": "storage-opt", "sysctls": "sysctl",
		"tmpfs": "tmpfs", "user": "user", "userns_mode": "userns", "uts": "uts", "volume_driver": "volume-driver", "working_dir": "workdir",
	}
	// translated keys have code of their own.
	translated = strings.Fields(`configs deploy devices env_file environment extra_hosts gpus image network_mode networks secrets
		security_opt ulimits use_api_socket volumes volumes_from`)
	// leftOut keys would take a name or traffic from production, or start something.
	leftOut = strings.Fields(`container_name depends_on external_links healthcheck label_file labels links mac_address models ports
		post_start pre_start pre_stop restart`)
	// idle keys say what runs and how it is built, logged and paced, or are for Windows.
	idle = strings.Fields(`attach blkio_config build command cpu_count cpu_percent credential_spec develop dockerfile entrypoint expose
		extends isolation log_driver log_opt logging profiles pull_policy pull_refresh_after scale stdin_open stop_grace_period
		stop_signal tty umask`)
)

// noBearing reports whether a key leaves the sandbox as it is.
func noBearing(key string) bool {
	return slices.Contains(leftOut, key) || slices.Contains(idle, key) || strings.HasPrefix(key, "x-")
}

// ImageName returns the service's image, or the name that Compose builds it under.
func (s *Service) ImageName() string { return cmp.Or(s.Image, s.project.Name+"-"+s.Name) }

// Launch adds the service's settings to a line that has only its client.
func (s Service) Launch(l *container.Line) error {
	if l.Image = s.ImageName(); s.Build != nil {
		l.BuiltBy = string(l.Tool) + " compose build"
	}
	s.standAlone(l)
	s.deploy(l)
	var keys map[string]any
	if text, err := json.Marshal(s.ServiceConfig); err != nil || json.Unmarshal(text, &keys) != nil {
		return s.project.errorf("the service %s holds a number that is none", s.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		switch flag, ok := sameAsFlag[key]; {
		case ok:
			l.Set(flag, keys[key])
		case slices.Contains(leftOut, key):
			l.Dropped = append(l.Dropped, key)
		case !slices.Contains(translated, key) && !noBearing(key):
			l.Lacks("the key "+key, evidence.Anything)
		}
	}
	for _, option := range s.SecurityOpt {
		// Compose counts a profile's path from the project's folder.
		if key, file, _ := strings.Cut(strings.Replace(option, "seccomp:", "seccomp=", 1), "="); key == "seccomp" && file != "" && file != "unconfined" && file != "builtin" {
			option = "seccomp=" + s.project.RelativePath(file)
		}
		l.Set("security-opt", option)
	}
	for _, d := range s.Devices {
		l.Device(d.Source, d.Target, d.Permissions)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Ulimits)) {
		u := s.Ulimits[name]
		l.Set("ulimit", fmt.Sprintf("%s=%d:%d", name, cmp.Or(u.Soft, u.Single), cmp.Or(u.Hard, u.Single)))
	}
	l.Set("add-host", slices.Sorted(slices.Values(s.ExtraHosts.AsList(":"))))
	l.SetVariables(s.Environment.ToMapping())
	s.networks(l)
	s.mounts(l)
	return nil
}

// standAlone gives the service what it would share with others, which do not start.
func (s *Service) standAlone(l *container.Line) {
	all := s.project.AllServices()
	// follow goes to the service that has the namespace. The loader has refused cycles
	// only among the active services.
	follow := func(key string, affects evidence.Aspect, mode func(types.ServiceConfig) string) types.ServiceConfig {
		owner := s.ServiceConfig
		for range all {
			if name, ok := strings.CutPrefix(mode(owner), types.ServicePrefix); ok {
				owner = all[name]
			}
		}
		if owner.Name != s.Name {
			l.Lacks("what it shares with another service by "+key, affects)
		}
		return owner
	}
	owner := follow("network_mode", evidence.Network, func(c types.ServiceConfig) string { return c.NetworkMode })
	s.NetworkMode, s.Networks = owner.NetworkMode, owner.Networks
	s.Pid = follow("pid", evidence.Processes, func(c types.ServiceConfig) string { return c.Pid }).Pid
	s.Ipc = follow("ipc", evidence.Processes, func(c types.ServiceConfig) string { return c.Ipc }).Ipc

	seen := map[string]bool{}
	var inherit func(from []string, readOnly bool)
	inherit = func(from []string, readOnly bool) {
		for _, source := range from {
			if other, ok := strings.CutPrefix(source, types.ContainerPrefix); ok {
				l.Set("volumes-from", other)
				continue
			}
			name, mode, _ := strings.Cut(source, ":")
			if seen[name] {
				continue
			}
			seen[name] = true
			for _, v := range all[name].Volumes {
				if v.ReadOnly = v.ReadOnly || readOnly || mode == "ro"; v.Type != types.VolumeTypeTmpfs {
					s.Volumes = slices.Insert(slices.Clone(s.Volumes), 0, v)
				}
			}
			inherit(all[name].VolumesFrom, readOnly || mode == "ro")
		}
	}
	inherit(s.VolumesFrom, false)
}

// deploy lets the resources under deploy win over the service's own keys.
func (s *Service) deploy(l *container.Line) {
	devices := s.Gpus
	if s.Deploy != nil {
		if r := s.Deploy.Resources.Limits; r != nil {
			s.MemLimit, s.CPUS, s.PidsLimit = cmp.Or(r.MemoryBytes, s.MemLimit), cmp.Or(float32(r.NanoCPUs), s.CPUS), cmp.Or(max(r.Pids, 0), s.PidsLimit)
		}
		if r := s.Deploy.Resources.Reservations; r != nil {
			s.MemReservation, devices = cmp.Or(r.MemoryBytes, s.MemReservation), slices.Concat(devices, r.Devices)
		}
	}
	for _, d := range devices {
		l.RequestDevices(d.Driver, int(d.Count), d.IDs, d.Capabilities)
	}
}

// networks joins the service's networks under no name or address of its own.
func (s *Service) networks(l *container.Line) {
	if s.NetworkMode != "" || len(s.Networks) == 0 {
		l.Set("network", cmp.Or(s.NetworkMode, "none"))
		return
	}
	for _, key := range s.NetworksByPriority() {
		n := s.project.Networks[key]
		if l.Set("network", cmp.Or(n.Name, key)); n.External {
			continue
		}
		// A stand-in takes neither the subnet nor the bridge's name from the real one.
		var create container.Line
		create.Set("driver", n.Driver)
		create.Set("internal", n.Internal)
		create.Set("ipv6", n.EnableIPv6 != nil && *n.EnableIPv6)
		for _, option := range slices.Sorted(maps.Keys(n.DriverOpts)) {
			if option != "com.docker.network.bridge.name" {
				create.Set("opt", option+"="+n.DriverOpts[option])
			}
		}
		l.Networks = append(l.Networks, container.Network{Name: n.Name, Flags: create.Flags})
	}
}

// mounts adds volumes, secrets and configs. Of two with one target, the later holds.
func (s *Service) mounts(l *container.Line) {
	var all []types.ServiceVolumeConfig
	file := func(source, folder, target string) {
		if !path.IsAbs(target) {
			target = path.Join(folder, target)
		}
		all = append(all, types.ServiceVolumeConfig{Type: types.VolumeTypeBind, Source: source, Target: target, ReadOnly: true, Bind: &types.ServiceVolumeBind{}})
	}
	for _, c := range s.Configs {
		if source := s.project.Configs[c.Source].File; source != "" {
			file(source, "/", cmp.Or(c.Target, c.Source))
		}
	}
	for _, secret := range s.Secrets {
		if source := s.project.Secrets[secret.Source].File; source != "" {
			file(source, "/run/secrets", cmp.Or(secret.Target, secret.Source))
		} else {
			l.Lacks("a secret that Compose copies into the container", evidence.Secrets)
		}
	}
	all = append(all, s.Volumes...)
	if s.UseAPISocket {
		all = append(all, types.ServiceVolumeConfig{Type: types.VolumeTypeBind, Source: "/var/run/docker.sock", Target: "/var/run/docker.sock"})
		l.Lacks("the registry logins of use_api_socket", evidence.Secrets)
	}
	last := map[string]int{}
	for i, v := range all {
		last[path.Clean(v.Target)] = i
	}
	for i, v := range all {
		if last[path.Clean(v.Target)] == i {
			s.mount(l, v)
		}
	}
}

func (s *Service) mount(l *container.Line, v types.ServiceVolumeConfig) {
	m := container.Mount{Type: v.Type, Source: v.Source, Target: v.Target, ReadOnly: v.ReadOnly}
	switch v.Type {
	case types.VolumeTypeBind:
		m.Source, _ = filepath.Abs(m.Source) // the loader has left only those of a pasted line relative
		bind := cmp.Or(v.Bind, &types.ServiceVolumeBind{CreateHostPath: true})
		if bind.CreateHostPath && bind.Recursive == "" { // only --volume makes a missing source
			l.Bind(m.Source, m.Target, map[bool]string{true: "ro"}[v.ReadOnly], bind.SELinux, bind.Propagation)
			return
		}
		m.Options = []string{"bind-propagation=" + bind.Propagation, "bind-recursive=" + bind.Recursive}
	case types.VolumeTypeVolume:
		declared, options := s.project.Volumes[v.Source], cmp.Or(v.Volume, &types.ServiceVolumeVolume{})
		m.Source, m.Options = cmp.Or(declared.Name, v.Source), []string{"volume-subpath=" + options.Subpath}
		if declared.Driver != "local" {
			m.Options = append(m.Options, "volume-driver="+declared.Driver)
		}
		// These may make it a folder of the host, which must not be filled from the image.
		for _, option := range slices.Sorted(maps.Keys(declared.DriverOpts)) {
			m.Options = append(m.Options, "volume-opt="+option+"="+declared.DriverOpts[option])
		}
		if l.Tool == container.Docker && (options.NoCopy || len(declared.DriverOpts) > 0) {
			m.Options = append(m.Options, "volume-nocopy")
		}
	case types.VolumeTypeTmpfs:
		if t := v.Tmpfs; t != nil && t.Size != 0 {
			m.Options = append(m.Options, fmt.Sprint("tmpfs-size=", int64(t.Size)))
		}
		if t := v.Tmpfs; t != nil && t.Mode != 0 {
			m.Options = append(m.Options, fmt.Sprintf("tmpfs-mode=%o", t.Mode))
		}
	case types.VolumeTypeImage:
		if v.Image != nil {
			m.Options = []string{"image-subpath=" + v.Image.SubPath}
		}
	}
	l.Set("mount", m.String())
}
