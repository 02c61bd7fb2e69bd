package assess_test

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

func TestLimits(t *testing.T) {
	none := evidence.CgroupLimit{Known: true}
	set := func(n int) evidence.CgroupLimit { return evidence.CgroupLimit{Known: true, Cgroup: "/box", Max: n} }
	limited := func(memory, tasks, cpu evidence.CgroupLimit) change {
		return all(
			func(ev *evidence.Target) {
				ev.Features.Capacity = evidence.Capacity{Memory: 8000, CPU: 4000, Tasks: 60000}
			},
			process(func(p *evidence.Process) { p.Limits.Memory, p.Pids, p.Limits.CPU = memory, tasks, cpu }),
		)
	}
	free, tight := limited(none, none, none), limited(set(256), set(64), set(500))
	nproc := func(n int) change { return process(func(p *evidence.Process) { p.Limits.UserTasks = &n }) }
	vmOf := func(kib, cpus string) change {
		return all(guestFact("sysinfo/totalram", kib), guestFile(catalog.OnlineCPUsStep.Arg, cpus))
	}
	const gib = 1 << 30
	mounted := func(line string, dev, size uint64) change {
		return all(guestFile(catalog.MountsStep.Arg, line), sees("/w", wire.Node{Type: wire.Dir, Mounted: true, Dev: dev, Capacity: size}))
	}
	disks := all(
		hostFile(catalog.MountsStep.Arg, "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 8:2 / /store rw - xfs /dev/sda2 rw,prjquota\n"),
		hostFile(catalog.DisksStep.Arg, "8 1 104857600 sda1\n8 2 104857600 sda2\n"),
	)
	check(t, []row{
		{"all", container(tight, disks, guestFile(catalog.MountsStep.Arg, "5 4 0:9 / / rw - tmpfs t rw")), "limit/memory~256 MiB, set by the cgroup /box; limit/tasks=limited; limit/cpu=limited; limit/disk=limited; containment/resources=qualifies"},
		{"none", container(free), "limit/memory=unlimited; limit/tasks=unlimited; limit/cpu=unlimited; containment/resources=does-not-qualify"},
		{"no limit on tasks", container(limited(set(256), none, none)), "containment/resources=does-not-qualify"},
		{"what the host has", container(limited(set(8000), set(60000), set(4000))), "limit/memory=unlimited; limit/tasks=unlimited; limit/cpu=unlimited"},
		{"evidence of the first release", container(), "limit/memory=unmeasured; containment/resources=unmeasured"},
		{"RLIMIT_NPROC", container(free, nproc(100)), "limit/tasks~RLIMIT_NPROC"},
		{"RLIMIT_NPROC by default", container(free, nproc(30000)), "limit/tasks=unlimited"},
		{"RLIMIT_NPROC of root", container(free, nproc(100), asRoot), "limit/tasks=unlimited"},
		{"a small VM", microVM(free, vmOf("262144", "0")), "limit/memory~256 MiB, set by the size of its VM; limit/cpu=limited; containment/resources=qualifies"},
		{"a VM as large as its host", microVM(free, vmOf("16000000", "0-7")), "limit/memory=unlimited; limit/cpu=unlimited; limit/tasks=limited"},
		{"a pod's own view", container(notFound, vmOf("8192000", "0-3"), guestFile("/sys/fs/cgroup/memory.max", "268435456\n")), "limit/memory=limited; limit/tasks=unmeasured"},
		{"a pod that sees no limit", container(notFound, vmOf("8192000", "0-3"), guestFile("/sys/fs/cgroup/memory.max", "max\n")), "limit/memory=unmeasured"},

		{"a folder of the host", container(tight, disks, mounted("5 4 8:1 /p /w rw - ext4 /dev/sda1 rw", 1, 98*gib)), "limit/disk=unlimited; containment/resources=with-caveats"},
		{"an overlay", container(tight, disks, mounted("5 4 0:9 / /w rw - overlay o upperdir=/store/u", 9, 99*gib)), "limit/disk=unlimited"},
		{"an overlay under a quota", container(tight, disks, mounted("5 4 0:9 / /w rw - overlay o upperdir=/store/u", 9, gib)), "limit/disk~1024 MiB"},
		{"a file system of its own", container(tight, disks, mounted("5 4 8:2 / /w rw - xfs /dev/sda2 rw", 82, 99*gib)), "limit/disk=limited"},
		{"the host's whole root", container(tight, disks, mounted("5 4 8:1 / /w rw - ext4 /dev/sda1 rw", 1, 98*gib)), "limit/disk=unlimited"},
		{"a VM's share", microVM(tight, mounted("5 4 0:9 / /w rw - virtiofs w rw", 9, gib)), "limit/disk=unlimited"},
		{"a survey cut short", container(tight, cutShort(catalog.SurveyStep)), "limit/disk=unmeasured"},
	})
}

func TestFiltersOfARunningSandbox(t *testing.T) {
	check(t, []row{
		{"vhangup", container(filteredBy(filter(refuse, seccomp.Allow, "vhangup"))), "layer/seccomp=applied; matrix/escape~none of the primitives; filter/refused=1"},
		{"an allow list", container(), "layer/seccomp=applied; matrix/escape=unmeasured"},
		{"none", container(noFilter), "filter/refused=0"},
		{"unread", container(unreadFilter), "filter/refused=unmeasured"},
	})
}
