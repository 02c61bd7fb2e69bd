package catalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// fixes holds each finding's fix in the words of each launcher. One that is not
// named for a check gets the check's own Remedy.
var fixes = sync.OnceValue(func() []fix {
	all := slices.Concat(fileFixes(), namespaceFixes(), privilegeFixes(), callFixes(), limitFixes(), leakFixes())
	// Claude Code has srt built in, and its settings under "sandbox".
	asClaudes := strings.NewReplacer("srt's settings", ".claude/settings.json", "Start srt", "Start it",
		"filesystem.", "sandbox.filesystem.", "network.", "sandbox.network.", "credentials.", "sandbox.credentials.")
	for _, f := range all {
		if f.words[srt] != "" {
			f.words.with(asClaudes.Replace(f.words[srt]), claude)
		}
	}
	return all
})

func of(ids ...report.ID) []report.ID { return ids }

func named(family report.Family, names ...string) (ids []report.ID) {
	for _, name := range names {
		ids = append(ids, family.ID(name))
	}
	return ids
}

const (
	inProfile    = " in your permission profile in ~/.codex/config.toml."
	notAsRoot    = "Start it as a user other than root."
	noSetting    = "It has no setting for this. Run the agent in a container or a VM."
	inSRTsFile   = " in srt's settings."
	inPodContext = " in the container's securityContext."
)

func fileFixes() []fix {
	// unmounting is for the launchers that share only what they are told to.
	unmounting := func(what, more string) words {
		return words{
			compose:      "Remove the entry of volumes: that " + what + "." + more,
			devcontainer: "Remove the entry of mounts in devcontainer.json that " + what + "." + more,
			kubernetes:   "Remove the hostPath volume that " + what + "." + more,
			bwrap:        "Remove the --bind or --ro-bind that " + what + "." + more,
			ociConfig:    "Remove the entry of mounts in config.json that " + what + "." + more,
		}.with("Remove the -v or --mount that "+what+"."+more, docker, podman)
	}
	hiding := func(w words, firejailFlag, systemdProperty string) words {
		w[firejail], w[systemdRun] = "Add "+firejailFlag+".", "Add -p "+systemdProperty+"."
		return w
	}
	return []fix{
		{of(ReachCredentials, Home), hiding(unmounting("holds it", " Share only the project."), `--whitelist="$PWD", which hides the rest of the home, or --blacklist=PATH`, `ProtectHome=tmpfs -p BindPaths="$PWD"`).
			with(`Add "~" to filesystem.denyRead, and "." to filesystem.allowRead,`+inSRTsFile, srt).
			with(`Set "~" = "deny" under filesystem`+inProfile, codex)},
		{of(ReachProjectSecrets), words{
			compose:      "Move it out of the project, or cover it under volumes: with /dev/null:PATH:ro.",
			devcontainer: "Move it out of the project, or cover it in mounts with source=/dev/null,target=PATH,type=bind.",
			kubernetes:   "Remove the volume that holds it, or mount only a subPath without it.",
			bwrap:        "Move it out of the project, or cover it with --ro-bind /dev/null PATH after the project's --bind.",
			firejail:     "Add --blacklist=PATH for each.",
			systemdRun:   "Add -p InaccessiblePaths=PATH for each.",
			ociConfig:    "Add each to linux.maskedPaths in config.json.",
			srt:          "Add each to filesystem.denyRead" + inSRTsFile,
			codex:        `Set ".env" = "deny", and so on, under filesystem.":workspace_roots"` + inProfile,
		}.with("Move it out of the project, or cover it with -v /dev/null:PATH:ro.", docker, podman)},
		{of(ReachEnvironment), words{
			compose:      "Remove it from environment: and env_file:, or from the image's ENV.",
			devcontainer: "Remove it from containerEnv and remoteEnv in devcontainer.json, or from the image's ENV.",
			kubernetes:   "Remove it from the container's env and envFrom.",
			bwrap:        "Start bwrap under env -i, and use --setenv only for what is needed. --clearenv leaves the variables in bwrap's own first process.",
			firejail:     "Start firejail under env -u NAME for each.",
			systemdRun:   "Remove its --setenv, or add -p UnsetEnvironment=NAME.",
			ociConfig:    "Remove it from process.env in config.json.",
			srt:          `Add {"name": "NAME", "mode": "deny"} to credentials.envVars` + inSRTsFile,
			codex:        "Add its name to shell_environment_policy.exclude in ~/.codex/config.toml.",
		}.with("Remove it from -e and --env-file, or from the image's ENV.", docker, podman)},
		{of(ReachStartupFiles), words{
			compose:      "Add :ro to the entry of volumes: that holds it, or remove that entry.",
			devcontainer: "Add readonly to the entry of mounts in devcontainer.json that holds it, or remove that entry.",
			kubernetes:   "Set readOnly: true on the volumeMount that holds it, or remove the hostPath volume.",
			bwrap:        "Turn the --bind that holds it into --ro-bind, or remove it.",
			firejail:     `Add --read-only=~ --read-write="$PWD", and --read-only=PATH for any outside the home.`,
			systemdRun:   `Add -p ProtectSystem=strict -p ProtectHome=read-only -p ReadWritePaths="$PWD".`,
			ociConfig:    `Add "ro" to the options of the mount that holds it in config.json, or remove that mount.`,
			srt:          "Start srt in the project's folder, and take the folder that holds it out of filesystem.allowWrite" + inSRTsFile,
			codex:        `Start Codex in the project's folder, and set the folder that holds it to "read"` + inProfile,
		}.with("Add :ro to the -v that holds it, or remove that mount.", docker, podman)},
		{of(ReachProjectHooks), words{
			compose:      "Mount .git, and each of the others, again under volumes: with :ro, as in ./.git:/work/.git:ro.",
			devcontainer: "Mount .git, .devcontainer and each of the others again in mounts, with readonly.",
			kubernetes:   "Mount .git, and each of the others, again with subPath and readOnly: true.",
			bwrap:        "Add --ro-bind for .git, and for each of the others, after the project's --bind.",
			firejail:     `Add --read-only="$PWD/.git", and the same for each of the others.`,
			systemdRun:   `Add -p ReadOnlyPaths="$PWD/.git", and the same for each of the others.`,
			ociConfig:    "Add .git, and each of the others, to linux.readonlyPaths in config.json.",
			srt:          "Add each to filesystem.denyWrite" + inSRTsFile,
			codex:        `Set each to "read" under filesystem.":workspace_roots"` + inProfile,
		}.with(`Mount .git, and each of the others, again read-only, as in -v "$PWD/.git:/work/.git:ro".`, docker, podman)},
		{of(ReachSockets, RuntimeSocket), hiding(unmounting("holds the socket", " Read-only does not help. An abstract one comes with the host's network."),
			"--dbus-user=none --dbus-system=none --x11=none --net=none, and --blacklist=PATH for any other socket", "RestrictAddressFamilies=~AF_UNIX, or -p InaccessiblePaths=PATH for each").
			with("Remove network.allowAllUnixSockets from srt's settings, or add the socket's folder to filesystem.denyRead.", srt).
			with(`Set network.enabled = false, or the socket's folder to "deny",`+inProfile, codex)},
		{of(HostRoot), hiding(unmounting("shares it", " Share only what the workload needs, read-only."), `--read-only=/ --read-write="$PWD"`, "ProtectSystem=strict, or give it a root of its own with -p RootDirectory=").
			with(`Add what it must not read to filesystem.denyRead, and keep filesystem.allowWrite to ["."],`+inSRTsFile, srt).
			with(`Set what it must not read to "deny", and no system folder to "write",`+inProfile, codex)},
		{of(ReachKernelFiles), hiding(unmounting("shares /sys or its cgroups", " A privileged container has them too."), "--read-only=/sys", "ProtectControlGroups=yes -p ProtectKernelTunables=yes")},
		{append(named(PrimitiveFamily, "cgroup_v1_release_agent_w", "proc_sys_kernel_printk_w"), HostSettings), words{
			compose:    "Remove privileged:, systempaths=unconfined from security_opt:, and any volume of /proc or /sys.",
			kubernetes: "Remove privileged and procMount: Unmasked, and any hostPath volume of /proc or /sys.",
			bwrap:      "Add --remount-ro /proc after --proc /proc, or start it as a user other than root.",
			systemdRun: "Add -p ProtectKernelTunables=yes -p ProtectControlGroups=yes.",
			ociConfig:  "Add /proc/sys and /proc/sysrq-trigger to linux.readonlyPaths in config.json, and mount /sys read-only.",
		}.with(notAsRoot, firejail, srt, codex).removing("--privileged, --security-opt systempaths=unconfined, and any mount of /proc or /sys")},
		{slices.Concat(of(HostDisk, NestedKVM), named(PrimitiveFamily, "dev_kvm", "dev_fuse", "dev_net_tun")), words{
			compose:    "Remove it from devices: and device_cgroup_rules:, and remove privileged:.",
			kubernetes: "Remove privileged: true, and the hostPath volume or the resource that gives the device.",
			bwrap:      "Use --dev /dev in place of --dev-bind.",
			firejail:   "Add --private-dev.",
			systemdRun: "Add -p PrivateDevices=yes.",
			ociConfig:  "Remove it from linux.devices, and let linux.resources.devices deny all, in config.json.",
		}.removing("--privileged, and the --device or --device-cgroup-rule that gives it")},
	}
}

func namespaceFixes() []fix {
	own := func(kind, flag, podField, bwrapFlag string) words {
		return words{
			compose: "Remove " + flag + ": host from the service.", kubernetes: "Remove " + podField + ": true from the pod.", bwrap: "Add " + bwrapFlag + ".",
			ociConfig: `Add {"type": "` + kind + `"} to linux.namespaces in config.json.`,
		}.removing("--" + flag + "=host")
	}
	return []fix{
		{of(HostPID), own("pid", "pid", "hostPID", "--unshare-pid")},
		{of(ReachHostIPC), own("ipc", "ipc", "hostIPC", "--unshare-ipc").with("Add --ipc-namespace.", firejail).with("Add -p PrivateIPC=yes.", systemdRun).with(noSetting, srt, codex)},
		{of(HostNetwork), ownNetworkFix()},
		{of(HostServices, PrivateNetwork, Metadata, Internet, Endpoints), words{
			compose:    "Set network_mode: none, or put it only on a network with internal: true, beside a proxy that allows what it needs.",
			kubernetes: "Remove any hostNetwork: true, and add a NetworkPolicy whose egress allows only what it needs.",
			bwrap:      "Add --unshare-net, and remove any --share-net.",
			firejail:   "Add --net=none, or filter its traffic with --netfilter=FILE.",
			systemdRun: "Add -p PrivateNetwork=yes, or -p IPAddressDeny=any with an IPAddressAllow= for what it needs.",
			ociConfig:  `Give it {"type": "network"} with no path in linux.namespaces in config.json.`,
			srt:        "Keep network.allowedDomains to what it needs, with no address of the host or its network," + inSRTsFile,
			codex:      "Set network.enabled = false" + inProfile,
		}.with("Use --network=none, or a network made with --internal, beside a proxy that allows what it needs.", docker, podman).adding("--network=none")},
		{of(ReachTerminal), words{bwrap: "Add --new-session.", firejail: "Start it under setsid --wait.", systemdRun: "Remove --scope, so that it runs as a service."}},
	}
}

func ownNetworkFix() words {
	return words{
		compose: "Remove network_mode: host from the service.", kubernetes: "Remove hostNetwork: true from the pod.", bwrap: "Add --unshare-net, and remove any --share-net.",
		firejail: "Add --net=none.", systemdRun: "Add -p PrivateNetwork=yes.", codex: "Set network.enabled = false" + inProfile,
		ociConfig: `Add {"type": "network"} to linux.namespaces in config.json. runsc also needs --network=sandbox or --network=none.`,
	}.removing("--network=host")
}

func privilegeFixes() []fix {
	return []fix{
		{of(HostCapabilities, Privileged, CapDrop), words{
			compose:      "Remove privileged: and cap_add:, and set cap_drop: [ALL].",
			devcontainer: "Remove privileged and capAdd from devcontainer.json, and any feature that sets them. Add --cap-drop=ALL to runArgs.",
			kubernetes:   "Remove privileged and capabilities.add, and set capabilities: {drop: [ALL]}" + inPodContext,
			bwrap:        "Add --cap-drop ALL.",
			firejail:     "Add --caps.drop=all.",
			systemdRun:   "Add -p CapabilityBoundingSet= with nothing after it.",
			ociConfig:    "Empty every list of process.capabilities in config.json.",
		}.with("Remove --privileged and --cap-add, and add --cap-drop=ALL.", docker, podman).with(notAsRoot, srt, codex)},
		{of(NoNewPrivs), words{
			compose:      "Add no-new-privileges:true to security_opt:.",
			devcontainer: `Add "no-new-privileges" to securityOpt in devcontainer.json. sudo then stops working inside.`,
			kubernetes:   "Set allowPrivilegeEscalation: false" + inPodContext,
			firejail:     "Add --nonewprivs.",
			systemdRun:   "Add -p NoNewPrivileges=yes.",
			ociConfig:    "Set process.noNewPrivileges in config.json.",
		}.adding("--security-opt no-new-privileges")},
		{of(UserNamespace), words{
			podman:     "Add --userns=auto, or run Podman as a plain user.",
			kubernetes: "Set hostUsers: false on the pod.",
			firejail:   "Add --noroot, and start it as a user other than root.",
			systemdRun: "Add -p DynamicUser=yes -p PrivateUsers=yes.",
			ociConfig:  `Add {"type": "user"} to linux.namespaces in config.json, with uidMappings that leave out the host's root.`,
		}.with(`Use rootless Docker, or set "userns-remap": "default" in /etc/docker/daemon.json.`, docker, compose, devcontainer).with(notAsRoot, bwrap, srt, codex)},
		{of(AppArmor), words{
			compose:    "Remove privileged:, and apparmor=unconfined from security_opt:, so that the default profile applies.",
			kubernetes: "Set appArmorProfile: {type: RuntimeDefault}" + inPodContext,
			firejail:   "Add --apparmor.",
			systemdRun: "Add -p AppArmorProfile=NAME.",
			ociConfig:  "Set process.apparmorProfile in config.json.",
		}.removing("--privileged and --security-opt apparmor=unconfined")},
		{of(SELinux), words{
			podman:     "Remove --privileged and --security-opt label=disable.",
			kubernetes: "Set seLinuxOptions: {type: container_t}" + inPodContext,
			bwrap:      "Add --exec-label with a confined type, such as container_t.",
			systemdRun: "Add -p SELinuxContext= with a confined type, such as container_t.",
			ociConfig:  "Set process.selinuxLabel in config.json to a confined type, such as container_t.",
		}.with(`Set "selinux-enabled": true in /etc/docker/daemon.json, and run it neither privileged nor with label=disable.`, docker, compose, devcontainer)},
	}
}

func callFixes() []fix {
	all := []fix{{of(Seccomp), words{
		compose:      "Remove privileged:, and seccomp=unconfined from security_opt:, so that the default filter applies.",
		devcontainer: "Remove privileged, and seccomp=unconfined from securityOpt and runArgs, in devcontainer.json. A feature may set them too.",
		kubernetes:   "Set seccompProfile: {type: RuntimeDefault}" + inPodContext,
		bwrap:        "Pass a compiled filter with --seccomp FD. sandgauge harden writes one.",
		firejail:     "Add --seccomp.",
		systemdRun:   "Add -p SystemCallFilter=@system-service.",
		ociConfig:    "Set linux.seccomp in config.json. sandgauge harden writes one.",
		srt:          "Remove network.allowAllUnixSockets from srt's settings: it turns the filter off.",
		codex:        "Set network.enabled = false" + inProfile,
	}.removing("--privileged and --security-opt seccomp=unconfined")}}

	for name, calls := range map[string]string{
		"bpf": "bpf", "io_uring_setup": "io_uring_setup", "userfaultfd": "userfaultfd", "keyctl_add_key": "add_key", "perf_event_open": "perf_event_open",
		"ptrace_traceme": "ptrace", "mount_tmpfs": "mount,fsopen", "clone3": "clone3", "unprivileged_userns_clone": "",
	} {
		w, what := words{}, calls
		switch name {
		case "unprivileged_userns_clone":
			what = "CLONE_NEWUSER"
			w = words{
				bwrap: "Add --unshare-user --disable-userns.", firejail: "Add --restrict-namespaces.", systemdRun: "Add -p RestrictNamespaces=yes.",
				srt: "Remove allowNestedUserNamespaces from srt's settings.", claude: noSetting,
			}
		case "clone3": // libc falls back to clone only on ENOSYS
			what = "clone3 with ENOSYS"
			w = words{firejail: "Add --restrict-namespaces.", systemdRun: "Add -p RestrictNamespaces=yes."}
		}
		all = append(all, fix{named(PrimitiveFamily, name), w.
			with("Refuse "+what+" in a profile, and pass it with --security-opt seccomp=FILE.", docker, podman).
			with("Refuse "+what+" in a profile, and add seccomp=FILE to security_opt:.", compose).
			with("Refuse "+what+" in a profile, and add seccomp=FILE to securityOpt in devcontainer.json.", devcontainer).
			with("Refuse "+what+" in a profile, and name it in seccompProfile, with type: Localhost.", kubernetes).
			with("Refuse "+what+" in the filter that you pass with --seccomp FD.", bwrap).
			with("Refuse "+what+" in linux.seccomp in config.json.", ociConfig).
			with("Add --seccomp="+calls+".", firejail).
			with("Add -p 'SystemCallFilter=~"+strings.ReplaceAll(calls, ",", " ")+"'.", systemdRun).
			with(noSetting, srt, codex)})
	}
	return all
}

func limitFixes() []fix {
	return []fix{
		{of(MemoryLimit), words{
			compose: "Set mem_limit: 2g on the service.", kubernetes: "Set resources.limits.memory on the container.", ociConfig: "Set linux.resources.memory.limit in config.json.",
		}.adding("--memory=2g").scoped("MemoryMax=2G")},
		{of(TaskLimit, PidsMax), words{
			compose: "Set pids_limit: 512 on the service.", kubernetes: "Set podPidsLimit in the kubelet's configuration.", ociConfig: "Set linux.resources.pids.limit in config.json.",
		}.adding("--pids-limit=512").scoped("TasksMax=512")},
		{of(CPULimit), words{
			compose: "Set cpus: 1 on the service.", kubernetes: "Set resources.limits.cpu on the container.", ociConfig: "Set linux.resources.cpu.quota and period in config.json.",
		}.adding("--cpus=1").scoped("CPUQuota=100%")},
		{of(DiskLimit), words{
			compose:    "Set read_only: true and tmpfs: [/tmp:size=256m]. A writable volume needs a file system of its own, or a quota.",
			kubernetes: "Set readOnlyRootFilesystem: true, and write to an emptyDir with medium: Memory and a sizeLimit.",
			bwrap:      "Put --size BYTES before each --tmpfs, and add --remount-ro /. A folder of --bind needs a file system of its own, or a quota.",
			systemdRun: "Add -p ProtectSystem=strict -p ProtectHome=read-only -p TemporaryFileSystem=/tmp:size=256M.",
			ociConfig:  "Set root.readonly in config.json, and a size= option on each tmpfs. A writable bind needs a file system of its own, or a quota.",
		}.with("Add --read-only --tmpfs /tmp:size=256m. A writable volume needs a file system of its own, or a quota.", docker, podman).
			with("Put the project, and any other folder that it can write, on a file system of its own or under a quota.", devcontainer, firejail, srt, codex)},
	}
}

func leakFixes() []fix {
	hostFile := func(file string) words {
		return words{
			compose: "Remove the entry of volumes: that holds " + file + ".", kubernetes: "Remove the hostPath volume that holds " + file + ".",
			devcontainer: "Remove the entry of mounts in devcontainer.json that holds " + file + ".", ociConfig: "Remove the mount that holds " + file + " from config.json.",
			bwrap: "Bind only the files of /etc that it needs, and not " + file + ".", firejail: "Add --blacklist=" + file + ".", systemdRun: "Add -p InaccessiblePaths=" + file + ".",
			srt: "Add " + file + " to filesystem.denyRead" + inSRTsFile, codex: `Set "` + file + `" = "deny"` + inProfile,
		}.with("Remove the -v that holds "+file+".", docker, podman)
	}
	return []fix{
		{named(LeakFamily, "hostname-cmd", "kernel-hostname-sysctl"), words{
			compose: "Remove uts: host and network_mode: host, and set hostname:.", kubernetes: "Remove hostNetwork: true from the pod.",
			bwrap: "Add --unshare-uts --hostname sandbox.", firejail: "Add --hostname=sandbox.",
			ociConfig: `Add {"type": "uts"} to linux.namespaces in config.json, and set hostname.`,
		}.adding("--hostname=sandbox (and no --uts=host)").with(noSetting, srt, codex)},
		{named(LeakFamily, "etc-hostname"), hostFile("/etc/hostname")},
		{named(LeakFamily, "machine-id"), hostFile("/etc/machine-id")},
		{named(LeakFamily, "ip-addr", "ip-route", "arp-table", "mac-address"), ownNetworkFix()},
		{named(LeakFamily, "dmi-board-serial", "dmi-product-uuid"), words{
			compose: "Set user: to one other than root: only root can read it.", devcontainer: "Set containerUser in devcontainer.json to one other than root: only root can read it.",
			kubernetes: "Set runAsUser to one other than root: only root can read it.", ociConfig: "Set process.user in config.json to one other than root: only root can read it.",
		}.with("Add --user=1000, or any other than root: only root can read it.", docker, podman).with(notAsRoot, bwrap, firejail, srt, codex)},
	}
}
