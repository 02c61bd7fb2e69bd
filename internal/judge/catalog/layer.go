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
		ID:       Seccomp,
		What:     "Whether every thread is under a seccomp filter that refuses something.",
		Why:      "It cuts down the kernel code that an attacker can reach.",
		Limits:   onEveryThread + " How much it refuses is surface/ceiling.",
		Remedy:   "Put it under a seccomp filter. sandgauge harden tries one, and prints it.",
		Remedies: map[string]string{"qemu": "Add -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny."},
	},
	{
		ID:     AppArmor,
		What:   "Whether an AppArmor profile in enforce mode confines every thread.",
		Why:    "It limits files, mounts and capabilities even for root.",
		Limits: onEveryThread + " The profile's rules are not read.",
		Remedy: "Start it under a profile, as aa-exec does. sandgauge harden tries one, and prints it.",
	},
	{
		ID:     SELinux,
		What:   "Whether SELinux enforces, and every thread has a confined type.",
		Why:    "It keeps an escaped process from the host's files.",
		Limits: onEveryThread + " The policy's rules are not read.",
		Remedy: "Start it with a confined type such as container_t, as runcon does.",
	},
	{
		ID:     UserNamespace,
		What:   "Whether the process is in a user namespace in which it is not the host's root, and cannot become it.",
		Why:    "Whoever breaks out is then nobody on the host.",
		Limits: onEveryThread,
		Remedy: "Start it as a plain user, in a user namespace that does not map the host's root.",
	},
	{
		ID:     CapDrop,
		What:   "Whether no thread holds CAP_SYS_ADMIN on the host, or can regain it.",
		Why:    "That one capability undoes most other layers.",
		Limits: onEveryThread,
		Remedy: "Start it with no capability in its bounding set, as setpriv --bounding-set=-all does.",
	},
	{
		ID:     NoNewPrivs,
		What:   "Whether no_new_privs is set on every thread.",
		Why:    "Set-user-ID programs then give nothing.",
		Limits: onEveryThread,
		Remedy: "Start it with no_new_privs, as setpriv --no-new-privs does.",
	},
	{
		ID: PidsMax, Value: Bound,
		What:   "Whether the process's cgroup, or one above it, limits the number of tasks.",
		Why:    "Without a limit, a fork bomb stops the host.",
		Limits: "Any finite limit counts, so look at its value and its owner.",
		Remedy: "Start it in a cgroup that limits tasks, as systemd-run --scope -p TasksMax=512 does.",
	},
}}
