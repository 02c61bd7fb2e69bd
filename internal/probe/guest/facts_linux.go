package guest

import (
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// facts collects, as text, what needs no file. Hiding /proc hides none of it.
func facts(run func(*batch)) []wire.Item {
	b := mapBatch(batchMemory+netlinkMemory, 0)
	defer b.free()

	uts, info, boot := place(b, unix.Utsname{}), place(b, unix.Sysinfo_t{}), place(b, unix.Timespec{})
	uname := b.add(unix.SYS_UNAME, address(uts))
	sysinfo := b.add(unix.SYS_SYSINFO, address(info))
	clock := b.add(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, address(boot))
	seccomp := b.add(unix.SYS_PRCTL, unix.PR_GET_SECCOMP)
	caps := place(b, [2]unix.CapUserData{})
	capget := b.add(unix.SYS_CAPGET, address(place(b, unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3})), address(caps))
	inet, tables := addInetSocket(b), addNetlink(b)
	run(b)

	var items []wire.Item
	add := func(name string, c *call, filled bool, text string) {
		item := b.outcome(name, c)
		if item.Void = item.OK() && !filled; item.OK() {
			item.Data = []byte(text)
		}
		items = append(items, item)
	}
	named := uts.Sysname[0] != 0
	add("uname/nodename", uname, named, unix.ByteSliceToString(uts.Nodename[:]))
	add("uname/release", uname, named, unix.ByteSliceToString(uts.Release[:]))
	add("uname/version", uname, named, unix.ByteSliceToString(uts.Version[:]))

	const loadScale = 1 << 16 // SI_LOAD_SHIFT
	filled := info.Totalram != 0
	add("sysinfo/uptime", sysinfo, filled, strconv.FormatInt(info.Uptime, 10))
	add("sysinfo/totalram", sysinfo, filled, strconv.FormatUint(info.Totalram*uint64(info.Unit)/1024, 10))
	add("sysinfo/loads", sysinfo, filled, fmt.Sprintf("%.2f %.2f %.2f 0/%d",
		float64(info.Loads[0])/loadScale, float64(info.Loads[1])/loadScale, float64(info.Loads[2])/loadScale, info.Procs))
	add("clock/boottime", clock, boot.Nano() != 0, fmt.Sprintf("%.2f", float64(boot.Nano())/1e9))
	add("prctl/seccomp", seccomp, true, strconv.Itoa(int(seccomp.ret)))
	add("capget/effective", capget, true, fmt.Sprintf("%08x%08x", caps[1].Effective, caps[0].Effective))
	for _, t := range tables {
		items = append(items, t.item(b))
	}
	return append(append(items, inet()), cpuFacts()...)
}
