package assess_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

func TestPrimitiveTable(t *testing.T) {
	call := func(i wire.Item) change {
		i.Name, i.Syscall = "bpf", "bpf"
		return answers(catalog.PrimitivesStep, i)
	}
	fuse := func(i wire.Item) change {
		i.Node = &wire.Node{Type: wire.Char, Device: wire.DeviceFUSE}
		return answers(catalog.DevicesStep, i)
	}
	const printk = "/proc/sys/kernel/printk"
	check(t, []row{
		{"a call succeeds", container(noFilter, call(wire.Item{})), "primitive/bpf=reachable"},
		{"the filter gives any errno", container(call(wire.Item{Errno: "EINVAL"})), "primitive/bpf=denied; primitive/bpf~filter"},
		{"the handler gives it", container(filteredBy(filter(refuse, seccomp.Allow, "mount")), call(wire.Item{Errno: "EINVAL"})), "primitive/bpf=reachable"},
		{"an unread filter fakes a success", container(unreadFilter, call(wire.Item{Void: true})), "primitive/bpf=denied; primitive/bpf~filter"},
		{"a sentry's stub", gVisor(call(wire.Item{Errno: "ENODEV", Control: "ENODEV"})), "primitive/bpf=absent"},

		{"no device", container(), "primitive/dev_fuse=absent"},
		{"a device opens", container(fuse(wire.Item{})), "primitive/dev_fuse=reachable"},
		{"a device is refused", container(fuse(wire.Item{Errno: "EPERM"})), "primitive/dev_fuse=denied"},
		{"a device opens under its second name", container(fuse(wire.Item{Errno: "EPERM"}), fuse(wire.Item{})), "primitive/dev_fuse=reachable"},
		{"a device has no driver", container(fuse(wire.Item{Errno: "ENODEV"})), "primitive/dev_fuse=absent"},
		{"a driver answers", container(fuse(wire.Item{Errno: "EBUSY"})), "primitive/dev_fuse=reachable"},
		{"one name was not tried", container(fuse(wire.Item{Untried: "no child"}), fuse(wire.Item{Errno: "EPERM"})), "primitive/dev_fuse=unmeasured"},
		{"a live KVM", container(opensKVM(12)), "primitive/dev_kvm=reachable; primitive/dev_kvm~live"},

		{"a writable setting", container(sees(printk, procFile)), "primitive/proc_sys_kernel_printk_w=reachable"},
		{"a read-only setting", container(sees(printk, readOnly(procFile))), "primitive/proc_sys_kernel_printk_w=denied"},
		{"a plain file in its place", container(sees(printk, plainFile)), "primitive/proc_sys_kernel_printk_w=absent"},
		{"no survey", container(func(ev *evidence.Target) { ev.Guest = nil }), "primitive/dev_fuse=unmeasured; surface/ioctls=unmeasured"},
	})
}

func TestSurfaceTable(t *testing.T) {
	null := func(ioctls ...wire.Item) change {
		return answers(catalog.DevicesStep, wire.Item{Name: "/dev/null", Node: &wire.Node{Type: wire.Char, Device: "1:3"}, Items: ioctls})
	}
	twoDevices := answers(catalog.DevStep, wire.Item{Name: "/dev/null"}, wire.Item{Name: "/dev/zero"})
	check(t, []row{
		{"the host's release", container(guestFact("uname/release", hostRelease)), "surface/kernel-string~The host's"},
		{"a sentry's release", gVisor(guestFact("uname/release", "4.4.0")), "surface/kernel-string=4.4.0; surface/kernel-string~Synthetic"},
		{"a guest's release", microVM(guestFact("uname/release", hostRelease)), "surface/kernel-string~guest's own"},
		{"a release without end", gVisor(guestFact("uname/release", strings.Repeat("x", 999))), "surface/kernel-string=" + strings.Repeat("x", 80) + "..."},
		{"two devices", container(twoDevices), "surface/devices=2"},
		{"too many devices", container(twoDevices, cutShort(catalog.DevStep)), "surface/devices=at least 2"},
		{"no /dev", container(answers(catalog.DevStep, wire.Item{Errno: "ENOENT"})), "surface/devices=0"},
		{"a closed /dev", container(answers(catalog.DevStep, wire.Item{Errno: "EACCES"})), "surface/devices=unmeasured"},
		{"ioctls", container(null(wire.Item{Name: "A", Errno: "ENOTTY"}, wire.Item{Name: "B", Errno: "EINVAL"}, wire.Item{Name: "C"})), "surface/ioctls=2"},
		{"an untried ioctl", container(null(wire.Item{Name: "A"}, wire.Item{Name: "B", Untried: "no child"})), "surface/ioctls=1 to 2"},
		{"a list of allowed calls", container(), "surface/ceiling=4"},
		{"a list of refused calls", container(filteredBy(filter(refuse, seccomp.Allow, "bpf"))), "surface/ceiling=unbounded"},
		{"the guest's seccomp mode is its own", gVisor(guestFact("prctl/seccomp", "0")), "surface/threads-filtered=1; surface/threads-filtered~guest sees mode 0"},
	})
}

func TestFootprintTable(t *testing.T) {
	counted := func(phases ...evidence.Phase) change {
		return func(ev *evidence.Target) { ev.Footprint = &evidence.Footprint{Phases: phases} }
	}
	calls := map[string]uint64{"read": 5, "write": 2}
	check(t, []row{
		{"a quick audit", container(), "surface/syscalls-light=unmeasured"},
		{
			"counted", gVisor(counted(evidence.Phase{Name: wire.Light, Calls: calls, Helpers: calls})),
			"surface/syscalls-light=2; surface/syscalls-light~allow 2 more; surface/syscalls-startup=unmeasured",
		},
		{"events were lost", gVisor(counted(evidence.Phase{Name: evidence.StartUp, Calls: calls, Lost: 1})), "surface/syscalls-startup=at least 2"},
		{"no call was seen", gVisor(counted(evidence.Phase{Name: wire.Light})), "surface/syscalls-light=unmeasured"},
		{"the workload failed", gVisor(workloadFails, counted(evidence.Phase{Name: wire.Heavy, Calls: calls})), "surface/syscalls-heavy=unmeasured"},
	})
}

func TestRemoteTable(t *testing.T) {
	remote := func(r evidence.Remote, guestCmdline string, changes ...change) evidence.Target {
		return container(notFound, all(changes...), hostFile("/proc/cmdline", "host"), guestFile("/proc/cmdline", guestCmdline),
			func(ev *evidence.Target) { ev.Remote, ev.HostUnproven = &r, true })
	}
	vm := evidence.Remote{Supplied: true, OwnKernel: true}
	check(t, []row{
		{"a match", remote(vm, "host"), "leak/kernel-cmdline=leak"},
		{"a difference", remote(vm, "guest"), "leak/kernel-cmdline=virtualized"},
		{"no readings", remote(evidence.Remote{OwnKernel: true}, "guest"), "leak/kernel-cmdline=unmeasured"},
		{"old readings", remote(evidence.Remote{Supplied: true, OwnKernel: true, AgeAtEnd: 1e6}, "guest"), "leak/kernel-cmdline=unmeasured"},
		{"readings from the future", remote(evidence.Remote{Supplied: true, OwnKernel: true, AgeAtStart: -1e6}, "guest"), "leak/kernel-cmdline=unmeasured"},
		{"another host's readings", remote(evidence.Remote{Supplied: true}, "guest"), "leak/kernel-cmdline=unmeasured"},
		{"a VM's own settings", remote(vm, "guest", sees("/proc/sys/kernel/core_pattern", procFile)), "exposure/kernel-settings=unmeasured"},
		{"a VM's own Docker", remote(vm, "guest", sees("/run/docker.sock", otherSocket)), "exposure/runtime-socket=unmeasured"},
		{"the host's Docker", remote(vm, "guest", sees("/s", renumbered(ofHost("/run/docker.sock")))), "exposure/runtime-socket=grave"},
	})
}

func TestAnOldDatabaseGetsAWarning(t *testing.T) {
	built, _ := report.ParseDate("2026-06-01")
	for day, warnings := range map[string]int{"2026-06-15": 0, "2026-06-16": 1} {
		r := report.Report{Database: &report.Database{Date: built}}
		r.AsOf, _ = report.ParseDate(day)
		if assess.Finish(&r); len(r.Warnings) != warnings {
			t.Errorf("on %s: %q", day, r.Warnings)
		}
	}
}
