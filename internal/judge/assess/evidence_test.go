package assess

import (
	"cmp"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// These tests judge made-up evidence, for what no engine here can be made to do.

type noAdvisories struct{}

func (noAdvisories) JudgeHost(*report.Target, report.Date) report.Checks { return nil }
func (noAdvisories) KnownToKernel([]string) []string                     { return nil }
func (noAdvisories) Judge(report.Engine, report.Date) report.Checks      { return nil }

func judge(ev evidence.Target) report.Checks {
	return Target(ev, Options{Advisories: noAdvisories{}}).Checks
}

// side answers every step: with the given files and facts, else with ENOENT. A
// value that starts with "!" is an errno.
func side(steps []wire.Step, values map[string]string) evidence.Readings {
	var readings evidence.Readings
	item := func(name string) wire.Item {
		value, ok := values[name]
		if errno, failed := strings.CutPrefix(value, "!"); failed || !ok {
			return wire.Item{Name: name, Errno: cmp.Or(errno, "ENOENT")}
		}
		return wire.Item{Name: name, Data: []byte(value)}
	}
	for _, step := range steps {
		r := wire.Record{Step: step}
		switch step {
		case catalog.SysFSStep:
			r.Items = []wire.Item{{Name: step.Arg, Node: &wire.Node{FS: wire.SysFS}}}
		case catalog.FactsStep:
			for _, l := range catalog.Leaks() {
				for _, route := range l.Routes {
					r.Items = append(r.Items, item(route.Item))
				}
			}
		default:
			r.Items = []wire.Item{item(step.Arg)}
		}
		readings = append(readings, r)
	}
	return readings
}

func sandboxOf(class report.Class, guest, before, after map[string]string) evidence.Target {
	self := evidence.Process{Namespaces: map[string]string{"pid": "1", "user": "1"}, Threads: []evidence.Thread{{UIDs: []uint32{0}}}}
	subject := evidence.Process{Role: evidence.Mediator, Namespaces: map[string]string{"pid": "2", "user": "1"}, Threads: self.Threads}
	if class == report.Container {
		subject.Role = evidence.Workload
	}
	ev := evidence.Target{
		Engine: report.Engine{Class: class}, Host: report.Host{Arch: "amd64", Kernel: "6.8.0"}, Self: self, Processes: []evidence.Process{subject},
		Guest: side(catalog.GuestSteps(), guest), Before: side(catalog.HostSteps(), before), After: side(catalog.HostSteps(), after),
		Features: evidence.Features{Seccomp: true, AppArmor: true, SELinux: "enforcing", UserNS: true, Pids: true},
	}
	if class == "" {
		ev.Processes = nil
	}
	return ev
}

func TestLeakRules(t *testing.T) {
	const container, gvisor, vm, remote = report.Container, report.UserspaceKernel, report.MicroVM, report.Class("")
	const serial, irqs = "/sys/class/dmi/id/board_serial", "CPU0\n 4: 9 IO-APIC ttyS0\n"
	for _, tc := range []struct {
		leak, file           string
		class                report.Class
		guest, before, after string
		want                 report.Result
	}{
		{"uptime", "/proc/uptime", container, "101.5 9", "100 1", "103 2", report.Leak},
		{"uptime", "/proc/uptime", vm, "101.5 9", "100 1", "103 2", report.Leak},
		{"uptime", "/proc/uptime", vm, "21 9", "15 1", "40 2", report.Virtualized},
		{"uptime", "/proc/uptime", vm, "3.1 9", "100 1", "103 2", report.Virtualized},
		{"loadavg", "/proc/loadavg", container, "0.00 0.00 0.00 1/90 5", "0.00 0.00 0.00 1/70 4", "", report.Leak},
		{"loadavg", "/proc/loadavg", gvisor, "0.00 0.00 0.00 0/0 0", "0.00 0.00 0.00 1/70 4", "", report.Virtualized},
		{"loadavg", "/proc/loadavg", gvisor, "3.00 2.50 2.00 0/0 0", "3.00 2.50 2.01 1/70 4", "", report.Leak},
		{"dmi-board-serial", serial, container, "S1", "S1", "", report.Leak},
		{"dmi-board-serial", serial, vm, "S2", "S1", "", report.Virtualized},
		{"dmi-board-serial", serial, vm, "S2", "!EACCES", "", report.Unmeasured},
		{"dmi-board-serial", serial, container, "!EACCES", "S1", "", report.Unreadable},
		{"dmi-board-serial", serial, container, "Not Specified", "Not Specified", "", report.Inconclusive},
		{"dmi-board-serial", serial, container, "", "", "", report.Inconclusive},
		{"dmi-board-serial", serial, remote, "S2", "S1", "", report.Unmeasured},
		{"dmi-board-serial", serial, remote, "S1", "S1", "", report.Leak},
		{"date-tz", "/etc/localtime", container, "TZif\nUTC0\n", "TZif\nUTC0\n", "", report.Inconclusive},
		{"date-tz", "/etc/localtime", container, "TZif\nJST-9\n", "TZif\nJST-9\n", "", report.Leak},
		{"interrupts", "/proc/interrupts", container, irqs, irqs + " 5: 1 MSI nvme0q1\n", "", report.Leak},
		{"interrupts", "/proc/interrupts", vm, irqs, irqs, "", report.Inconclusive},
		{"modules", "/proc/modules", container, "nvidia 1 0\n", "nvidia 1 7\n", "", report.Leak},
		{"cpu-microcode", "/proc/cpuinfo", vm, "microcode : 0xf4", "microcode : 0xf4", "", report.Leak},
		{"cpuinfo-model", "/proc/cpuinfo", vm, "CPU implementer : 0x41\nCPU part : 0xd0c", "CPU implementer : 0x41\nCPU part : 0xd0c", "", report.Leak},
		{"kernel-random-uuid", "/proc/sys/kernel/random/uuid", container, "a", "a", "a", report.Leak},
		{"ip-route", "netlink/routes", container, "172.17.0.0/16\ndefault via 172.17.0.1", "172.17.0.0/16\ndefault via 10.0.0.1", "", report.Virtualized},
		{"host-paths", "/proc/self/mountinfo", container, "1 0 0:9 / / rw - overlay overlay upperdir=/var/lib/docker/x\n", "", "", report.Leak},
		{"host-paths", "/proc/self/mountinfo", vm, "1 0 8:1 /srv /a rw - ext4 /dev/sda1 rw\n", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n", "", report.Virtualized},
	} {
		ev := sandboxOf(tc.class, map[string]string{tc.file: tc.guest}, map[string]string{tc.file: tc.before}, map[string]string{tc.file: cmp.Or(tc.after, tc.before)})
		if c := judge(ev).Get(report.ID("leak/" + tc.leak)); c.Result != tc.want {
			t.Errorf("%s in a %q, %q against %q: %s (%s), want %s", tc.leak, tc.class, tc.guest, tc.before, c.Result, c.Reason, tc.want)
		}
	}
}

func TestAKernelThatWeSuppliedIsNoLeak(t *testing.T) {
	version := map[string]string{"/proc/version": "Linux version 6.8.0"}
	ev := sandboxOf(report.MicroVM, version, version, version)
	theirs := judge(ev).Get("leak/kernel-version")
	ev.SuppliedKernel = true
	if ours := judge(ev).Get("leak/kernel-version"); theirs.Result != report.Leak || ours.Result != report.Inconclusive {
		t.Errorf("their image: %s, ours: %s", theirs.Result, ours.Result)
	}
}

func TestWhoseKernel(t *testing.T) {
	same := map[string]string{catalog.BootIDStep.Arg: "id"}
	bystander := judge(sandboxOf(report.MicroVM, same, same, same))
	if bystander.Get("engine/kernel").Text() != "host" || bystander.Get("layer/seccomp").Result != report.Unmeasured {
		t.Errorf("a VMM beside a probe on the host's kernel was taken for its sandbox: %v", bystander.Family("engine"))
	}
	remote := judge(sandboxOf("", nil, same, same))
	if remote.Get("engine/kernel").Text() != "host" || len(remote.Family("layer").With(report.Unmeasured)) != 7 || remote.Get("exposure/host-root").Result != report.Unmeasured {
		t.Errorf("an unknown sandbox: %v", remote)
	}
}

func TestPrimitiveRules(t *testing.T) {
	for _, tc := range []struct {
		class report.Class
		item  wire.Item
		want  report.Result
	}{
		{report.Container, wire.Item{Name: "clone3", Errno: "ENOSYS"}, report.Denied},
		{report.UserspaceKernel, wire.Item{Name: "clone3", Errno: "ENOSYS"}, report.Absent},
		{report.Container, wire.Item{Name: "bpf", Errno: "ENOSYS"}, report.Absent},
		{report.Container, wire.Item{Name: "keyctl_add_key", Errno: "EDQUOT"}, report.Reachable},
		{report.Container, wire.Item{Name: "bpf", Errno: "EPERM", Items: []wire.Item{{}}}, report.Reachable},
		{report.Container, wire.Item{Name: "bpf", Errno: "EPERM", Items: []wire.Item{{Untried: "no child"}}}, report.Unmeasured},
		{report.Container, wire.Item{Name: "bpf", Signal: "SIGKILL"}, report.Unmeasured},
	} {
		ev := sandboxOf(tc.class, nil, nil, nil)
		ev.Guest = append(evidence.Readings{{Step: catalog.PrimitivesStep, Items: []wire.Item{tc.item}}}, ev.Guest...)
		if c := judge(ev).Get(report.ID("primitive/" + tc.item.Name)); c.Result != tc.want || c.Cause != "" {
			t.Errorf("%+v in a %s: %+v, want %s", tc.item, tc.class, c, tc.want)
		}
	}
}

func TestOneThreadDoesNotStandForAll(t *testing.T) {
	const confined = "system_u:system_r:container_t:s0"
	good := evidence.Thread{Name: "vmm", UIDs: []uint32{9}, Seccomp: 2, NoNewPrivs: true}
	for _, tc := range []struct {
		layer string
		label string
		spoil func(*evidence.Thread)
	}{
		{"seccomp", "", func(t *evidence.Thread) { t.Seccomp = 0 }},
		{"no-new-privs", "", func(t *evidence.Thread) { t.NoNewPrivs = false }},
		{"cap-drop", "", func(t *evidence.Thread) { t.CapPermitted = capSysAdmin }},
		{"cap-drop", "", func(t *evidence.Thread) { t.CapBounding, t.NoNewPrivs = capSysAdmin, false }},
		{"apparmor", "p (enforce)", func(t *evidence.Thread) { t.Label = "p (complain)" }},
		{"apparmor", "p (enforce)", func(t *evidence.Thread) { t.Label = "sandgauge (unconfined)" }},
		{"selinux", confined, func(t *evidence.Thread) { t.Label = "system_u:system_r:spc_t:s0" }},
	} {
		ev := sandboxOf(report.MicroVM, nil, nil, nil)
		good.Label = tc.label
		vmm := &ev.Processes[0]
		vmm.EngineFilter, vmm.Threads = true, []evidence.Thread{good, good}
		before := judge(ev).Get(report.ID("layer/" + tc.layer))
		vmm.Threads[1].Name = "worker"
		tc.spoil(&vmm.Threads[1])
		after := judge(ev).Get(report.ID("layer/" + tc.layer))
		if before.Result != report.Applied || after.Result != report.Off || tc.layer == "seccomp" && !strings.Contains(after.Reason, "worker") {
			t.Errorf("%s: %+v, then %+v", tc.layer, before, after)
		}
	}
}

func TestInheritedLayersSaySo(t *testing.T) {
	ev := sandboxOf(report.Container, nil, nil, nil)
	limit := evidence.CgroupLimit{Known: true, Cgroup: "/user.slice", Max: 9000}
	ev.Self.Pids, ev.Processes[0].Pids = limit, limit
	if c := judge(ev).Get("layer/pids-max"); c.Result != report.Applied || !c.Inherited || !strings.Contains(c.Reason, "9000 tasks, set on the cgroup /user.slice") {
		t.Errorf("%+v", c)
	}
}

func TestEveryCheckIsInTheCatalog(t *testing.T) {
	for _, ev := range []evidence.Target{sandboxOf(report.Container, nil, nil, nil), {Failure: &evidence.Failure{Cause: "it failed"}}} {
		checks := judge(ev)
		for _, c := range checks {
			entry, ok := catalog.Lookup(c.ID)
			if _, ranked := entry.Scale.Rank(c.Result); !ok || !ranked && c.Result != report.Unmeasured || c.Result == report.Unmeasured && c.Reason == "" {
				t.Errorf("%+v", c)
			}
		}
		if n, m, l := len(checks.Family("primitive")), len(checks.Family("leak")), len(checks.Family("layer")); n != 14 || m != 28+7 || l != 7 {
			t.Errorf("%d primitives, %d leaks, %d layers", n, m, l)
		}
	}
}

// A sandbox chooses the bytes of every file that the probe reads.
func FuzzGuestFiles(f *testing.F) {
	for _, seed := range []string{"", "\n\n", "MemTotal:", "h\n 1:\n", "x\neth0 0 0", "1 0 0:1 / / rw - a b c=/d\n", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		files := map[string]string{}
		for _, l := range catalog.Leaks() {
			for _, r := range l.Routes {
				files[cmp.Or(r.Item, r.Step.Arg)] = content
			}
		}
		if leaks := judge(sandboxOf(report.Container, files, files, files)).Family("leak"); len(leaks) != len(catalog.Leaks()) {
			t.Errorf("%d checks", len(leaks))
		}
	})
}
