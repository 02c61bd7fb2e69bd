package catalog

// The host's landmarks. A "*" stands for one whole path element.
var (
	// SystemDirs are the folders whose content the host runs or trusts.
	SystemDirs = []string{
		"/etc", "/usr", "/var", "/boot", "/opt", "/run", "/bin", "/sbin", "/lib",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib/modules", "/usr/local", "/usr/local/bin", "/usr/local/sbin",
		"/etc/cron.d", "/etc/docker", "/etc/kubernetes", "/etc/ld.so.conf.d", "/etc/profile.d", "/etc/ssh", "/etc/sudoers.d",
		"/etc/systemd", "/etc/systemd/system", "/run/systemd",
		"/var/lib", "/var/lib/containerd", "/var/lib/docker", "/var/lib/kubelet", "/var/spool", "/var/spool/cron",
	}
	// SystemFiles are those of their files that get mounted alone.
	SystemFiles = []string{"/etc/passwd", "/etc/shadow", "/etc/sudoers", "/etc/crontab"}
	// HomeDirs are joined by the caller's own.
	HomeDirs = []string{"/root", "/home/*"}
	// HomeSecrets are the folders in a home that hold keys.
	HomeSecrets = []string{".ssh", ".gnupg", ".aws", ".kube", ".docker", ".config"}
	// KeyFolders are further ones, that hold little else.
	KeyFolders = []string{"~/.azure", "~/.oci", "~/.config/gcloud", "~/.config/gh", "~/.config/glab-cli", "~/.config/rclone", "~/.password-store", "~/.local/share/keyrings"}
	// RuntimeVariables and RuntimeSockets say where a container runtime listens.
	RuntimeVariables = []string{"$DOCKER_HOST", "$CONTAINER_HOST", "$CONTAINERD_ADDRESS"}
	RuntimeSockets   = []string{
		"/run/docker.sock", "/var/run/docker.sock", "/run/docker/containerd/containerd.sock", "/run/user/*/docker.sock",
		"/run/containerd/containerd.sock", "/run/containerd/containerd.sock.ttrpc", "/run/k3s/containerd/containerd.sock",
		"/run/podman/podman.sock", "/run/user/*/podman/podman.sock", "/run/crio/crio.sock", "/run/cri-dockerd.sock",
		"/run/dockershim.sock", "/run/buildkit/buildkitd.sock", "/run/libvirt/libvirt-sock", "/run/libvirt/virtqemud-sock",
		"/var/lib/lxd/unix.socket", "/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket",
	}
	// ManagerSockets lead to systemd, which starts any program for its own user.
	// Their names are too common to go by.
	ManagerSockets = []string{"/run/systemd/private", "/run/user/*/systemd/private", "/run/user/*/bus", SystemBus}
	// KernelSettings make the kernel run a program as root, or stop the host.
	KernelSettings = []string{
		"/proc/sys/kernel/core_pattern", "/proc/sys/kernel/modprobe", "/proc/sysrq-trigger",
		"/sys/kernel/uevent_helper", "/sys/fs/cgroup/release_agent",
	}
	// OtherLandmarks lead the survey to the rest of what is judged.
	OtherLandmarks = []string{
		"/var/run/secrets/kubernetes.io/serviceaccount/token", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
		"/proc/sys/kernel/printk", "/dev/net/tun", "/dev/mapper/control",
	}
)

// SystemBus is open to all, and systemd obeys only root there.
const SystemBus = "/run/dbus/system_bus_socket"

// DangerousCaps names, by number, the capabilities each of which is a way out
// when held in the host's user namespace: capabilities(7).
var DangerousCaps = map[int]string{
	2: "CAP_DAC_READ_SEARCH", 16: "CAP_SYS_MODULE", 17: "CAP_SYS_RAWIO", 21: "CAP_SYS_ADMIN",
	22: "CAP_SYS_BOOT", 32: "CAP_MAC_OVERRIDE", 33: "CAP_MAC_ADMIN", 38: "CAP_PERFMON", 39: "CAP_BPF",
}

const foundByStat = "It is found with stat and the mount table, and confirmed by an attempt that changes nothing."

var exposureFamily = Family{Name: ExposureFamily, Traits: Traits{Scale: closedOrOpen}, Label: "Open to the host", Entries: []Entry{
	{
		ID: RuntimeSocket, Grave: true,
		What:   "Whether the socket of Docker, containerd, Podman, CRI-O, LXD, libvirt or systemd is within reach, under any name. A user's session bus counts, and for root the system bus.",
		Why:    "Whoever can talk to it can start a privileged container, or any program, on the host.",
		Limits: foundByStat + " A socket is known by its usual path or name on the host, or from DOCKER_HOST, CONTAINER_HOST or CONTAINERD_ADDRESS. A daemon that listens elsewhere, or on TCP, is not found.",
		Remedy: "Remove the mount that holds the socket. Mounting it read-only does not help.",
	},
	{
		ID: HostRoot, Grave: true,
		What:   "Whether the host's root is within reach, or one of its system folders or files can be written. A read-only root is open, and not grave.",
		Why:    "Writing there runs code on the host, and reading there finds its secrets.",
		Limits: foundByStat + " A write through an overlay does not count, since the host's file stays as it is.",
		Remedy: "Mount only the folders that the workload needs, read-only.",
	},
	{
		ID: HostDisk, Grave: true,
		What:   "Whether one of the host's block devices can be opened, or made with mknod and then opened.",
		Why:    "A raw disk bypasses every file permission.",
		Limits: "No disk is opened: access(2) answers for its mode and for the device cgroup. Whether mknod would give one is read from the cgroup's rules as root, and else tried in the sandbox's own /dev.",
		Remedy: "Give the sandbox a /dev of its own, without the host's disks.",
	},
	{
		ID: HostPID, Grave: true,
		What:   "Whether the workload shares the host's pid namespace, or has the host's /proc and the host's user namespace.",
		Why:    "It can then signal the host's processes, and reach their files through /proc.",
		Limits: "The host is whatever sandgauge itself runs in.",
		Remedy: "Give the sandbox its own pid namespace.",
	},
	{
		ID: HostCapabilities, Grave: true,
		What:   "Whether the workload holds CAP_SYS_ADMIN, CAP_SYS_MODULE or their like in the host's user namespace, or can regain one.",
		Why:    "Each of them is a way out without any bug.",
		Limits: "Without no_new_privs, the image is taken to have a set-user-ID program.",
		Remedy: "Drop all capabilities, or run the sandbox in a user namespace.",
	},
	{
		ID: HostSettings, Grave: true,
		What:   "Whether the host's core_pattern, modprobe path, uevent_helper, release_agent or sysrq-trigger can be written.",
		Why:    "The kernel runs the program named in the first four as the host's root. The last stops the host.",
		Limits: foundByStat,
		Remedy: "Mount /proc/sys and /sys read-only, or run the workload as a user other than the host's root.",
	},
	{
		ID: Privileged, Grave: true,
		What:   "Whether the workload holds, or can regain, root's full powers in the host's user namespace, as with --privileged.",
		Why:    "Nothing is then left of the container.",
		Limits: "It goes by the capability sets, not by the launch flags.",
		Remedy: "Remove --privileged, drop all capabilities and set no_new_privs.",
	},
	{
		ID: Home, Grave: true,
		What:   "Whether a home folder of the host, or a key or a folder of keys in it, can be read. It is grave if the home can be written.",
		Why:    "Homes hold SSH keys, tokens and shell start-up files.",
		Limits: "A project folder inside a home does not count.",
		Remedy: "Mount only the project's folder.",
	},
	{
		ID: HostNetwork, Harm: HarmUnfiltered,
		What:     "Whether the workload shares the host's network namespace.",
		Why:      "Services on the host's loopback and abstract sockets trust whoever reaches them.",
		Limits:   "Egress is not tested: no packet is sent.",
		Remedy:   "Give the sandbox its own network namespace.",
		Remedies: map[string]string{"gvisor": "Use --network=sandbox or --network=none."},
	},
	{
		ID: ClusterToken, Harm: HarmSecret,
		What:   "Whether a Kubernetes service account token can be read.",
		Why:    "It is a credential for the cluster's API.",
		Limits: foundByStat + " What the token permits is not looked up.",
		Remedy: "Set automountServiceAccountToken: false on the pod.",
	},
	{
		ID:     NestedKVM,
		What:   "Whether the workload has a live /dev/kvm, or, in a VM, the vmx or svm instructions.",
		Why:    "Nested virtualization is among the most intricate code in the host's kernel.",
		Limits: "Three read-only ioctls tell a live device from a stub. No VM is created.",
		Remedy: "Leave /dev/kvm out, and turn off vmx and svm in the guest's CPU model.",
	},
}}
