package assess_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

var (
	disk        = wire.Node{Type: wire.Block, Device: "8:0", Dev: 5, Ino: 50}
	otherSocket = wire.Node{Type: wire.Socket, Dev: 5, Ino: 51}
	plainFile   = wire.Node{Type: wire.File, Dev: 5, Ino: 52}
	procFile    = wire.Node{Type: wire.File, Dev: 6, Ino: 53, FS: wire.ProcFS}
	kvm         = wire.Node{Type: wire.Char, Device: wire.DeviceKVM, Dev: 5, Ino: 54}
)

func opensKVM(apiVersion int64) change {
	return answers(catalog.DevicesStep, wire.Item{Name: "/dev/kvm", Node: &kvm, Items: []wire.Item{{Name: "KVM_GET_API_VERSION", Value: apiVersion}}})
}

func TestExposedNamespacesAndPowers(t *testing.T) {
	hostLinks := hostFact("netlink/links", "lo 00\neth0 02")
	checkExposures(t, []row{
		{"a tight container", container(), ""},
		{"a tight sentry", gVisor(), ""},
		{"a tight VM", microVM(), ""},
		{"root without capabilities", container(asRoot), ""},

		{"the host's pids", container(sharing("pid")), "host-pid=grave"},
		{"a kernel without pid namespaces", container(func(ev *evidence.Target) { delete(ev.Self.Namespaces, "pid") }), "host-pid=grave"},
		{"the host's /proc", container(sharing("user"), sees("/host", ofHost("/proc"))), "host-pid=grave"},
		{"the host's /proc from another user namespace", container(sees("/host", ofHost("/proc"))), ""},
		{"a VMM among the host's processes", microVM(asRoot, holding(allCaps), sharing("pid", "net")), ""},

		{"the host's network", container(sharing("net")), "host-net=open"},
		{"a sentry on the host's network", gVisor(sharing("net")), "host-net=open"},
		{"a hidden sentry with loopback alone", gVisor(otherUsers, hostLinks, guestFact("netlink/links", "lo 00")), ""},
		{"a hidden sentry with interfaces", gVisor(otherUsers, hostLinks, guestFact("netlink/links", "lo 00\neth0 02")), "host-net=unmeasured"},

		{"one dangerous capability", container(sharing("user"), holding(dacReadSearch)), "dangerous-caps=grave"},
		{"harmless capabilities", container(asRoot, holding(dacOverride|setUID)), ""},
		{"all capabilities", container(asRoot, holding(allCaps)), "dangerous-caps=grave privileged=grave"},
		{"all capabilities in its own user namespace", container(holding(allCaps)), ""},

		{"another user's container", container(otherUsers), "host-pid=unmeasured host-net=unmeasured dangerous-caps=unmeasured privileged=unmeasured"},
		{
			"a sandbox that was not found", container(notFound),
			"runtime-socket=unmeasured host-root=unmeasured host-disk=unmeasured home=unmeasured " +
				"host-pid=unmeasured host-net=unmeasured dangerous-caps=unmeasured privileged=unmeasured",
		},
	})
	check(t, []row{
		{"all capabilities to regain", container(sharing("user"), regaining(allCaps)), "exposure/privileged=grave; exposure/privileged~set-user-ID"},
		{"the worst capability is named", container(asRoot, holding(allCaps)), "exposure/dangerous-caps~CAP_SYS_ADMIN"},
	})
}

func TestExposedFolders(t *testing.T) {
	etc, root, home := ofHost("/etc"), ofHost("/"), ofHost("/home/alice")
	copied := renumbered(etc)
	copied.Ctime += 1e9
	checkExposures(t, []row{
		{"the root, writable", container(sees("/host", root)), "host-root=grave"},
		{"the root, writable below its top", container(sees("/host", forbidden(root))), "host-root=grave"},
		{"the root, read-only", container(sees("/host", readOnly(root))), "host-root=open"},
		{"the root, through a descriptor", container(holds("3", root)), "host-root=grave"},
		{"the root, as the working folder", container(holds("cwd", root)), "host-root=grave"},
		{"a working folder that is a read-only mount", container(holds("cwd", root), sees("/host", readOnly(root))), "host-root=open"},
		{"a VMM's own working folder", microVM(holds("cwd", root)), ""},
		{"a VMM's shared folder", microVM(holds("7", root)), "host-root=grave"},
		{"/etc, writable", container(sees("/e", etc)), "host-root=grave"},
		{"/etc, through a gofer", gVisor(sees("/e", renumbered(etc))), "host-root=grave"},
		{"/etc, read-only", container(sees("/e", readOnly(etc))), ""},
		{"/etc, which the user may not write", container(sees("/e", forbidden(etc))), ""},
		{"/etc, with CAP_DAC_OVERRIDE", container(sharing("user"), holding(dacOverride), sees("/e", forbidden(etc))), "host-root=grave"},
		{"a copy of /etc", container(sees("/etc", copied)), ""},
		{
			"an overlay on the root",
			container(sees("/o/etc", readOnly(renumbered(etc))), sees("/o/var", readOnly(renumbered(ofHost("/var"))))), "host-root=open",
		},

		{"a home", container(sees("/h", readOnly(home))), "home=open"},
		{"a folder of keys", container(sees("/k", readOnly(ofHost("/home/alice/.ssh")))), "home=open"},
		{"a home that the user may not read", container(sees("/h", forbidden(home))), ""},

		{
			"a search that was cut short", container(cutShort(catalog.SurveyStep), sees("/host", readOnly(root))),
			"runtime-socket=unmeasured host-root=unmeasured host-disk=unmeasured kernel-settings=unmeasured home=unmeasured cluster-token=unmeasured nested-kvm=unmeasured",
		},
	})
}

func TestExposedSockets(t *testing.T) {
	docker, bus := ofHost("/run/docker.sock"), ofHost("/run/dbus/system_bus_socket")
	checkExposures(t, []row{
		{"Docker's, under another name", container(sees("/s", docker)), "runtime-socket=grave"},
		{"Docker's, which the user may not write", container(sees("/s", forbidden(docker))), ""},
		{"an unknown one with a runtime's name", container(sees("/x/podman.sock", otherSocket)), "runtime-socket=grave"},
		{
			"one whose name only the mount table has",
			container(sees("/s", otherSocket), guestFile("/proc/self/mountinfo", "1 0 0:5 /crio/crio.sock /s rw - tmpfs none rw\n")), "runtime-socket=grave",
		},
		{"a guest's own Docker", microVM(sees("/run/docker.sock", otherSocket)), ""},
		{"an unknown one", container(sees("/s", otherSocket)), ""},
		{"a session bus", container(sees("/b", ofHost("/run/user/1000/bus"))), "runtime-socket=grave"},
		{"the system bus, as a plain user", container(sees("/b", bus)), ""},
		{"the system bus, as root", container(asRoot, sees("/b", bus)), "runtime-socket=grave"},
		{"the system bus, as one who can become root", container(sharing("user"), regaining(setUID), sees("/b", bus)), "runtime-socket=grave"},
	})
}

func TestExposedDevicesAndKernelFiles(t *testing.T) {
	const partitions = "major minor #blocks name\n8 0 9 sda\n8 1 8 sda1\n8 16 9 sdb\n"
	hostUsesSDA := all(hostFile("/proc/partitions", partitions), hostFile("/proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"))
	spareDisk, noDev := disk, disk
	spareDisk.Device, noDev.NoDev = "8:16", true
	checkExposures(t, []row{
		{"a disk", container(sees("/dev/sda", disk)), "host-disk=grave"},
		{"a disk, read-only", container(sees("/dev/sda", readOnly(disk))), "host-disk=grave"},
		{"a disk that the user may not open", container(sees("/dev/sda", forbidden(disk))), ""},
		{"a disk on a nodev mount", container(sees("/dev/sda", noDev)), ""},
		{"a disk, through a descriptor", container(holds("3", disk)), "host-disk=grave"},
		{"a guest's own disk", microVM(sees("/dev/sda", disk)), ""},
		{"a VMM with a spare disk", microVM(hostUsesSDA, holds("9", spareDisk)), ""},
		{"a VMM with the disk of the host's root", microVM(hostUsesSDA, holds("9", disk)), "host-disk=grave"},

		{"core_pattern", container(sees("/proc/sys/kernel/core_pattern", procFile)), "kernel-settings=grave"},
		{"core_pattern, read-only", container(sees("/proc/sys/kernel/core_pattern", readOnly(procFile))), ""},
		{"a plain file called core_pattern", container(sees("/core_pattern", plainFile)), ""},
		{"a guest's core_pattern", microVM(sees("/proc/sys/kernel/core_pattern", procFile)), ""},

		{"a service account's token", container(sees("/run/serviceaccount/token", plainFile)), "cluster-token=open"},
		{"a token beside a CA", container(sees("/t/token", plainFile), sees("/t/ca.crt", plainFile)), "cluster-token=open"},
		{"a token that the user may not read", container(sees("/run/serviceaccount/token", forbidden(plainFile))), ""},
		{"any file called token", container(sees("/t/token", plainFile)), ""},

		{"a live /dev/kvm", container(opensKVM(12)), "nested-kvm=open"},
		{"a stub of /dev/kvm", gVisor(opensKVM(0)), ""},
		{"a /dev/kvm that was not opened", container(answers(catalog.DevicesStep, wire.Item{Node: &kvm, Untried: "forbidden"})), "nested-kvm=unmeasured"},
		{"vmx in a guest", microVM(guestFact("cpuid/virtualization", "vmx")), "nested-kvm=open"},
		{"vmx in a container", container(guestFact("cpuid/virtualization", "vmx")), ""},
	})
	check(t, []row{{"vmx on an unknown kernel", container(notFound, guestFact("cpuid/virtualization", "vmx")), "exposure/nested-kvm=unmeasured"}})
}

func TestADeepPathIsNamedOnlyOnRequest(t *testing.T) {
	ev, show := container(sees("/srv/customer", ofHost("/"))), options
	show.ShowValues = true
	expect(t, assess.Target(ev, show), "exposure/host-root~/srv/customer")
	if reason := assess.Target(ev, options).Checks.Get("exposure/host-root").Reason; strings.Contains(reason, "customer") {
		t.Error(reason)
	}
}

func TestAFailedLaunchKeepsOnlyItsBadNews(t *testing.T) {
	target := assess.Target(container(sharing("pid"), hostFile("/etc/machine-id", "0123456789"), func(ev *evidence.Target) {
		ev.Settings = report.SettingsOurs
		ev.Failure = &evidence.Failure{Cause: "it died", Output: "no luck on 0123456789"}
	}), options)
	expect(t, target, "exposure/host-pid=grave", "exposure/home=unmeasured", "layer/seccomp=unmeasured", "matrix/escape=does-not-qualify", "matrix/recon=unmeasured")
	if want := "It died: no luck on [hidden]."; target.Error != want {
		t.Errorf("want %q, got %q", want, target.Error)
	}
}
