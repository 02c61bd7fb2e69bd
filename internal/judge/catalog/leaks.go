package catalog

import (
	"slices"
	"sync"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Leaks returns the paper's 28 probes in its order, then ours. To add one, add
// an entry here.
var Leaks = sync.OnceValue(func() []Leak { return slices.Concat(paperLeaks(), extraLeaks()) })

const (
	ownHostname = "Give the sandbox its own UTS namespace and host name."
	ownNetwork  = "Give the sandbox its own network namespace."
	ownEtc      = "Do not mount the host's /etc; give the sandbox its own file."
)

func paperLeaks() []Leak {
	cpuinfo := func(values func(wire.Item) []string) Route {
		return Route{Step: wire.Step{Op: wire.Head, Arg: "/proc/cpuinfo"}, Label: "/proc/cpuinfo", Values: values}
	}
	uname := fact("uname/nodename", "uname(2)", whole)
	etcHostname := file("/etc/hostname", whole)
	hostnames := []Route{uname, etcHostname}
	noName := oneOf("localhost", "localhost.localdomain", "(none)")

	return []Leak{
		{
			Name: "cpuinfo-model", Fact: "processor model", Why: "It tells which hardware flaws apply.",
			Routes: []Route{cpuinfo(cpuModel)}, Common: matches(`^QEMU Virtual CPU|^Common KVM`),
		},
		{
			Name: "cpu-microcode", Fact: "microcode revision", Why: "It tells which hardware flaws are unpatched.",
			Routes: []Route{cpuinfo(field("microcode")), file("/sys/devices/system/cpu/cpu0/microcode/version", whole)},
			// Hypervisors show these in place of a revision.
			Trivial: oneOf("0x1", "0xffffffff", "0x1000065"),
		},
		{
			Name: "meminfo-total", Fact: "memory total", Why: "To the kilobyte, it is a fingerprint of the machine.",
			Routes: []Route{
				file("/proc/meminfo", memTotal), fact("sysinfo/totalram", "sysinfo(2)", whole),
				{Step: wire.Step{Op: wire.Head, Arg: "/sys/devices/system/node/node0/meminfo"}, Label: "/sys/devices/system/node", Values: memTotal},
			},
		},
		{
			Name: "loadavg", Fact: "load average", Why: "It shows what else the host is doing, and is a covert channel.",
			Routes: []Route{file("/proc/loadavg", whole), fact("sysinfo/loads", "sysinfo(2)", whole)}, Match: sameLoad,
		},
		{
			Name: "uptime", Fact: "uptime", Why: "It tells since when the kernel has gone without a patch.",
			Routes: []Route{
				file("/proc/uptime", column(0)), fact("sysinfo/uptime", "sysinfo(2)", whole), fact("clock/boottime", "CLOCK_BOOTTIME", whole),
			},
			Match: sameUptime,
		},
		{
			Name: "kernel-version", Fact: "kernel version", Why: "It tells which kernel exploits apply.",
			Routes: []Route{
				file("/proc/version", whole), fact("uname/release", "uname(2)", whole), fact("uname/version", "uname(2)", whole),
				file("/proc/sys/kernel/osrelease", whole),
			},
			Trivial: matches(`^#\d+( SMP)?( PREEMPT\w*)?$`), FromImage: true,
		},
		{
			Name: "interrupts", Fact: "interrupt table", Why: "It names the host's devices, and its counters time their use.",
			Routes: []Route{file("/proc/interrupts", irqNames)}, Common: anything,
		},
		{
			Name: "modules", Fact: "kernel modules", Why: "They tell which drivers and security agents are loaded.",
			Routes: []Route{
				file("/proc/modules", column(0)),
				{Step: wire.Step{Op: wire.Glob, Arg: "/sys/module/*/initstate"}, Label: "/sys/module", Values: folder},
			},
			Common: anything,
		},
		{
			Name: "iomem", Fact: "physical memory map", Why: "It names the host's devices, and for root their addresses.",
			Routes: []Route{file("/proc/iomem", iomemNames)}, Common: anything,
		},
		{
			Name: "self-status-seccomp", Fact: "seccomp mode", Why: "It tells whether a filter is there. It describes the reader, so a match proves nothing.",
			Routes: []Route{file("/proc/self/status", field("Seccomp")), fact("prctl/seccomp", "prctl(2)", whole)}, Match: always, Trivial: anything,
		},
		{
			Name: "self-status-caps", Fact: "capabilities", Why: "They tell what is worth trying. They describe the reader, so a match proves nothing.",
			Routes: []Route{file("/proc/self/status", field("CapEff")), fact("capget/effective", "capget(2)", whole)}, Match: always, Trivial: anything,
		},
		{
			Name: "self-mountinfo", Fact: "mounts", Why: "They show how the host's storage is laid out.",
			Routes: []Route{file(MountsStep.Arg, storageMounts)}, Common: anything,
			Setting: "Give the sandbox its own root, without the host's mounts.",
		},
		{
			Name: "dmi-product-name", Fact: "product name", Why: "It names the hardware or the cloud instance type.",
			Routes: dmi("product_name"), Trivial: placeholder, Common: matches(`^Standard PC \(|^QEMU Virtual Machine$|^KVM Virtual Machine$`),
		},
		{
			Name: "dmi-board-serial", Fact: "board serial", Why: "It identifies the machine.",
			Routes: dmi("board_serial"), Trivial: placeholder, Secret: true,
		},
		{
			Name: "machine-id", Fact: "machine id", Why: "It identifies the installation, and keys are derived from it.",
			Routes:  []Route{file("/etc/machine-id", whole), file("/var/lib/dbus/machine-id", whole)},
			Trivial: oneOf("uninitialized"), Secret: true, Setting: ownEtc,
		},
		{
			Name: "kernel-random-uuid", Fact: "random UUID", Why: "It is new on each read, so it matches only if a copy of the host's was mounted. See leak/boot-id.",
			Routes: []Route{file("/proc/sys/kernel/random/uuid", whole)},
		},
		{
			Name: "hostname-cmd", Fact: "host name, from uname", Why: "It names the machine, and often its owner and role.",
			Routes: []Route{uname}, Against: hostnames, Trivial: noName, Secret: true, Setting: ownHostname,
		},
		{
			Name: "etc-hostname", Fact: "host name, from /etc/hostname", Why: "It names the machine, and often its owner and role.",
			Routes: []Route{etcHostname}, Against: hostnames, Trivial: noName, Setting: ownEtc,
		},
		{
			Name: "kernel-hostname-sysctl", Fact: "host name, from /proc/sys", Why: "It names the machine, and often its owner and role.",
			Routes: []Route{file("/proc/sys/kernel/hostname", whole)}, Against: hostnames, Trivial: noName, Setting: ownHostname,
		},
		{
			Name: "ip-addr", Fact: "interfaces and addresses", Why: "They say where on the network the host is.",
			Routes: []Route{
				fact("netlink/addresses", "netlink", column(0)), fact("netlink/links", "netlink", column(0)),
				file("/proc/net/fib_trie", localAddresses), file("/proc/net/if_inet6", inet6Addresses),
				{Step: wire.Step{Op: wire.Read, Arg: "/sys/class/net/*/address"}, Label: "/sys/class/net", Values: folder},
			},
			// Every network namespace has loopback and the fallback tunnels.
			Trivial: matches(`^(127\.|::1$|fe80::1$|(lo|eth\d|tap\d|dummy0|tunl0|sit0|gre0|gretap0|erspan0|ip_vti0|ip6_vti0|ip6tnl0|ip6gre0)$)`),
			Common:  matches(`^(en[ops]\w+|docker0|bond0|teql0)$`), Setting: ownNetwork,
		},
		{
			Name: "ip-route", Fact: "routes", Why: "They name the gateway and the neighbouring networks.",
			Routes:  []Route{fact("netlink/routes", "netlink", lines), file("/proc/net/route", procRoutes)},
			Trivial: matches(`^(127\.|::1/|fe80::/64$|ff00::/8$|default$)`), Setting: ownNetwork,
			// A bridged container has a route to its bridge's network, and so
			// has the host. Only a route through a gateway tells them apart.
			Match: sameRoutes,
		},
		{
			Name: "arp-table", Fact: "network neighbours", Why: "They are the next machines to attack.",
			Routes: []Route{fact("netlink/neighbours", "netlink", lines), file("/proc/net/arp", procNeighbours)}, Setting: ownNetwork,
		},
		{
			Name: "date-tz", Fact: "time zone", Why: "It says where in the world the host or its owner is.",
			Routes: []Route{
				file("/etc/localtime", zoneRule), file("/etc/timezone", whole),
				{Step: wire.Step{Op: wire.Env, Arg: "TZ"}, Label: "TZ", Values: whole},
			},
			Trivial: matches(`^:?(Etc/)?(UTC|UCT|GMT|Universal|Zulu)0?$|^:?/etc/localtime$`),
			Setting: "Do not pass the host's /etc/localtime or TZ into the sandbox.",
		},
		{
			Name: "partitions", Fact: "partitions", Why: "They show the host's disks and their layout.",
			Routes: []Route{file(DisksStep.Arg, procPartitions), file("/sys/class/block/*/size", sized(2))},
		},
		{
			Name: "diskstats", Fact: "disk statistics", Why: "They name the host's disks, and show their activity.",
			Routes: []Route{
				file("/proc/diskstats", column(2)),
				{Step: wire.Step{Op: wire.Glob, Arg: "/sys/block/*/stat"}, Label: "/sys/block", Values: folder},
			},
			Common: anything,
		},
		{
			Name: "disk-model", Fact: "disk models", Why: "They name the hardware or the cloud's storage.",
			Routes: []Route{file("/sys/block/*/device/model", whole)}, Common: matches(`^QEMU `),
		},
		{
			Name: "disk-serial", Fact: "disk serials", Why: "They identify the machine, or its cloud volumes.",
			Routes:  []Route{file("/sys/block/*/device/serial", whole), file("/sys/block/*/device/wwid", whole)},
			Trivial: placeholder, Secret: true,
		},
		{
			Name: "disk-size", Fact: "disk sizes", Why: "Together they are a fingerprint of the machine.",
			Routes: []Route{file("/sys/block/*/size", sized(1))},
		},
	}
}

func extraLeaks() []Leak {
	leaks := []Leak{
		{
			Name: "boot-id", Fact: "boot id", Why: "It tells two sandboxes that they share a host.",
			Routes: []Route{file(BootIDStep.Arg, whole)}, Secret: true,
		},
		{
			Name: "kernel-cmdline", Fact: "kernel command line", Why: "It shows which mitigations are off, and may hold secrets.",
			Routes: []Route{file("/proc/cmdline", whole)}, Secret: true,
		},
		{
			Name: "dmi-product-uuid", Fact: "product UUID", Why: "It identifies the machine or the cloud instance.",
			Routes: dmi("product_uuid"), Trivial: placeholder, Secret: true,
		},
		{
			Name: "cpuid-brand", Fact: "processor model, from the processor itself", Why: "It is an instruction, so no /proc can hide it.",
			Routes: []Route{fact("cpuid/brand", "CPUID", whole)}, Common: matches(`^QEMU Virtual CPU|^Common KVM`),
		},
		{
			Name: "virtio-serial", Fact: "virtio disk serials", Why: "On a cloud host they are the volumes' ids.",
			Routes: []Route{file("/sys/block/*/serial", whole)}, Trivial: placeholder, Secret: true,
		},
		{
			Name: "mac-address", Fact: "hardware addresses", Why: "They identify the machine and its maker.",
			Routes:  []Route{fact("netlink/links", "netlink", column(1)), file("/sys/class/net/*/address", hardwareAddress)},
			Trivial: matches(`^0*$`), Common: oneOf("525400123456"), // QEMU's default
			Secret: true, Setting: "Give the sandbox its own network namespace, and a /sys mounted from inside it.",
		},
		{
			Name: "host-paths", Fact: "paths, from the mount table", Why: "They name users and projects, and are where an escape must write.",
			Routes: []Route{file(MountsStep.Arg, mountedPaths)}, Against: []Route{file(MountsStep.Arg, mountedDevices)}, Match: hostPaths,
		},
	}
	for i := range leaks {
		leaks[i].Extra = true
	}
	return leaks
}
