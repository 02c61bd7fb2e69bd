package catalog

import "github.com/sandgauge/sandgauge/internal/format/report"

// layerScale ends with what the paper counts as not-exposed.
var layerScale = Scale{
	{report.Applied},
	{report.Stackable, report.StackRedeploy, report.Off},
	{report.Ignored, report.Breaks, report.NotExposed},
}

const onEveryThread = "It is read from the host, on every thread: of the workload in a container, else of the sentry or VMM."

var layerFamily = Family{Name: LayerFamily, Traits: Traits{Axis: "1.3", Scale: layerScale}, Quiet: true, Entries: []Entry{
	{
		ID:     Seccomp,
		What:   "Whether every thread is under a seccomp filter that refuses something.",
		Why:    "It cuts down the kernel code that an attacker can reach.",
		Limits: onEveryThread + " How much it refuses is surface/ceiling.",
		Remedy: "Add a seccomp filter, such as SystemCallFilter=@system-service in a systemd unit.",
		Remedies: map[string]string{
			"runc":       "Set linux.seccomp in config.json, as Docker and Podman do by default.",
			"crun":       "Set linux.seccomp in config.json, as Docker and Podman do by default.",
			"bubblewrap": "Pass a compiled filter with --seccomp FD.",
			"qemu":       "Add -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny.",
		},
	},
	{
		ID:     AppArmor,
		What:   "Whether an AppArmor profile in enforce mode confines every thread.",
		Why:    "It limits files, mounts and capabilities even for root.",
		Limits: onEveryThread + " The profile's rules are not read.",
		Remedy: "Attach a profile: process.apparmorProfile in config.json, or AppArmorProfile= in a systemd unit.",
	},
	{
		ID:     SELinux,
		What:   "Whether SELinux enforces, and every thread has a confined type.",
		Why:    "It keeps an escaped process from the host's files.",
		Limits: onEveryThread + " The policy's rules are not read.",
		Remedy: "Run it as container_t: process.selinuxLabel in config.json, or SELinuxContext= in a systemd unit.",
	},
	{
		ID:       UserNamespace,
		What:     "Whether the process is in a user namespace in which it is not the host's root, and cannot become it.",
		Why:      "Whoever breaks out is then nobody on the host.",
		Limits:   onEveryThread,
		Remedy:   "Run it in a user namespace that does not map the host's root: rootless, or with uidMappings in config.json.",
		Remedies: map[string]string{"bubblewrap": "Start it as a user other than root."},
	},
	{
		ID:       CapDrop,
		What:     "Whether no thread holds CAP_SYS_ADMIN on the host, or can regain it.",
		Why:      "That one capability undoes most other layers.",
		Limits:   onEveryThread,
		Remedy:   "Empty the bounding set: process.capabilities in config.json, or CapabilityBoundingSet= in a systemd unit.",
		Remedies: map[string]string{"bubblewrap": "Add --cap-drop ALL."},
	},
	{
		ID:     NoNewPrivs,
		What:   "Whether no_new_privs is set on every thread.",
		Why:    "Set-user-ID programs then give nothing.",
		Limits: onEveryThread,
		Remedy: "Set process.noNewPrivileges in config.json, or NoNewPrivileges=yes in a systemd unit.",
	},
	{
		ID: PidsMax, Value: Bound,
		What:   "Whether the process's cgroup, or one above it, limits the number of tasks.",
		Why:    "Without a limit, a fork bomb stops the host.",
		Limits: "Any finite limit counts, so look at its value and its owner.",
		Remedy: "Set linux.resources.pids in config.json, or TasksMax= in a systemd unit.",
	},
}}
