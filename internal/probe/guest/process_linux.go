package guest

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// process returns what the workload's process was started with, beside its files.
func process(plan wire.Plan) []wire.Item {
	b := newBatch()
	defer b.free()
	const noDescriptor = ^uintptr(0)
	typing := b.insist(unix.EBADF, unix.SYS_IOCTL, noDescriptor, unix.TIOCSTI) // only a filter answers anything but EBADF
	landlock := b.add(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	// The host listens here for us, since no attempt on another abstract socket can
	// show both that a client gets through and stay unseen.
	name, size := unixAddress(b, "@"+plan.ProcessName())
	socket := unixSocket(b, unix.SOCK_STREAM)
	abstract := b.on(socket, unix.SYS_CONNECT, name, size)
	b.on(socket, unix.SYS_CLOSE)
	signal := b.add(unix.SYS_KILL, uintptr(max(plan.HostPID, 1)), 0)
	disks := makeDisks(b, plan)
	b.runHarmless()

	depth := b.outcome(wire.LandlockDepth, landlock)
	if depth.OK() {
		depth = landlockDepth()
	}
	return append(variables(), b.outcome(wire.Typing, typing), b.connected(wire.Abstract, socket, abstract), b.outcome(wire.Signal, signal), depth, disks())
}

// makeDisks asks the device cgroup about the host's disks, for a host that cannot read
// its rules. Each node is made in the sandbox's own /dev, is never opened, and is
// removed at once.
func makeDisks(b *batch, plan wire.Plan) func() wire.Item {
	var answers []*call
	if dev, _ := rawfile.Stat("/dev"); dev != nil && dev.FS == wire.TmpFS && dev.WriteErrno == "" && !slices.Contains(plan.HostDevices, dev.Dev) {
		cwd, name := unix.AT_FDCWD, b.text("/dev/"+plan.ProcessName())
		for _, disk := range plan.Disks {
			made := b.add(unix.SYS_MKNODAT, uintptr(cwd), name, unix.S_IFBLK|0o600, uintptr(disk))
			answers = append(answers, b.add(unix.SYS_FACCESSAT, uintptr(cwd), name, unix.R_OK).after(made), b.add(unix.SYS_FACCESSAT, uintptr(cwd), name, unix.W_OK).after(made))
			b.add(unix.SYS_UNLINKAT, uintptr(cwd), name, 0).after(made)
		}
	}
	return func() wire.Item {
		if len(answers) == 0 {
			return wire.Item{Name: wire.MadeDisk, Untried: "there is no place to make a node"}
		}
		return b.outcome(wire.MadeDisk, answers[max(slices.IndexFunc(answers, (*call).succeeded), 0)])
	}
}

// landlockDepth counts the Landlock rule sets that we are under. Nothing lists them,
// but the kernel stacks only so many: a child adds more until it is refused.
func landlockDepth() wire.Item {
	const most, mostAtFirst = 16, 64 // the limit was lowered in Linux 5.19
	b := newBatch()
	defer b.free()
	b.enter = lightFork
	rules := place(b, uint64(unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK))
	last := b.add(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	set := b.add(unix.SYS_LANDLOCK_CREATE_RULESET, address(rules), 8, 0)
	var added []*call
	for range mostAtFirst + 1 {
		last = b.on(set, unix.SYS_LANDLOCK_RESTRICT_SELF, 0).after(last)
		added = append(added, last)
	}
	b.run()
	room := max(slices.IndexFunc(added, func(c *call) bool { return !c.succeeded() }), 0)
	item := b.outcome(wire.LandlockDepth, added[room])
	switch {
	case item.OK():
		item.Void = true
	case item.Errno == "E2BIG" && room <= most:
		item.Errno, item.Value = "", int64(most-room)
	case item.Errno == "E2BIG":
		item.Errno, item.Value = "", int64(mostAtFirst-room)
	}
	return item
}

// variables returns the names of ours, and of those that the sandbox's earlier
// processes show: bubblewrap's first keeps what --clearenv takes from its child.
func variables() []wire.Item {
	const fewProcesses = 64 // more, and this is the host's pid namespace
	var earlier []string
	for pid := 1; pid < os.Getpid() && os.Getpid() < fewProcesses; pid++ {
		data, _ := rawfile.Read("/proc/"+strconv.Itoa(pid)+"/environ", maxFile)
		earlier = append(earlier, strings.Split(string(data), "\x00")...)
	}
	names := func(environ []string) []byte { return []byte(strings.Join(wire.VariableNames(environ), "\n")) }
	return []wire.Item{{Name: wire.Variables, Data: names(os.Environ())}, {Name: wire.EarlierVariables, Data: names(earlier)}}
}
