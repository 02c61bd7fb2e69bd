package guest

import (
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// attempt is one primitive's calls in a batch.
type attempt struct {
	syscall string
	// main is the call itself. fallback replaces it if it was not made.
	main, fallback *call
	// control is the call with malformed arguments; see wire.Item.
	control *call
	// genuine tells a real success from a filter's errno 0.
	genuine func() bool
}

type primitive struct {
	name string
	add  func(*batch) attempt
}

const allBits = ^uintptr(0)

// Each takes the least privileged form that exists. The last two change the
// process that makes them, so they come last.
var syscallPrimitives = []primitive{
	{"unprivileged_userns_clone", userNamespaceRoutes[0].attempt},
	{"bpf", addBPF},
	{"io_uring_setup", addIOURing},
	{"userfaultfd", addUserfaultfd},
	{"keyctl_add_key", addKey},
	{"perf_event_open", addPerf},
	{"clone3", addClone3},
	{"mount_tmpfs", addMount},
	{"ptrace_traceme", addTraceMe},
}

// userNamespaceRoutes are tried in turn. A filter may refuse unshare and forget
// clone, or the reverse, and it cannot see the flags of clone3 at all. Those
// that bring a mount namespace along come first, for the sake of mount_tmpfs.
var userNamespaceRoutes = []route{
	{syscall: "clone", flags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS},
	{syscall: "clone3", flags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS},
	{syscall: "unshare", flags: unix.CLONE_NEWUSER},
	{syscall: "clone", flags: unix.CLONE_NEWUSER},
	{syscall: "clone3", flags: unix.CLONE_NEWUSER},
}

// otherCalls holds a second call that gives a primitive.
var otherCalls = map[string]primitive{"mount_tmpfs": {"by fsopen", addFSOpen}}

// primitives makes each attempt. It then makes those that failed by their other
// routes: another call, the 32-bit entry, and inside a user namespace if one
// can be had.
func primitives() []wire.Item {
	const inside, byCompat = "inside a new user namespace", "as a 32-bit call"
	enter := userNamespaceRoutes[0]
	if !filtered() {
		// Nothing can kill us for making the child that goes inside, so that child is
		// also the attempt on a user namespace. This saves a fork, which is dear under gVisor.
		items := append([]wire.Item{{Name: syscallPrimitives[0].name}}, try(syscallPrimitives[1:], lightFork, false)...)
		if again(items, inside, route{syscall: enter.syscall, flags: enter.flags, borrows: true}, false, routesInside) {
			return items
		}
	}

	items := try(syscallPrimitives, plainFork, false)
	userns := &items[0]
	entered := userns.OK()
	for i := 1; i < len(userNamespaceRoutes) && !entered; i++ {
		enter = userNamespaceRoutes[i]
		item := try([]primitive{{"by " + enter.syscall, enter.attempt}}, plainFork, false)[0]
		userns.Items, entered = append(userns.Items, item), item.OK()
	}
	if entered {
		again(items, inside, enter, false, routesInside)
	} else {
		enter = plainFork
		again(items, "", enter, false, otherRoutes)
	}
	if filtered() && hasCompatEntry() {
		again(items, byCompat, enter, true, allRoutes)
	}
	return items
}

func otherRoutes(p primitive, _ wire.Item) []primitive {
	if other, ok := otherCalls[p.name]; ok {
		return []primitive{other}
	}
	return nil
}

func allRoutes(p primitive, first wire.Item) []primitive {
	return append(otherRoutes(p, first), primitive{"", p.add})
}

func routesInside(p primitive, first wire.Item) []primitive {
	if first.Errno == "ENOSYS" {
		return otherRoutes(p, first)
	}
	return allRoutes(p, first)
}

// again makes, in one child, the attempts that routes gives for each primitive
// that is not yet reached. It reports whether that child made any.
func again(items []wire.Item, where string, enter route, compat bool, routes func(primitive, wire.Item) []primitive) (made bool) {
	var list []primitive
	var owners []*wire.Item
	for i := range items {
		if !items[i].OK() && !slices.ContainsFunc(items[i].Items, wire.Item.OK) {
			for _, p := range routes(syscallPrimitives[i], items[i]) {
				list, owners = append(list, primitive{strings.TrimSpace(p.name + " " + where), p.add}), append(owners, &items[i])
			}
		}
	}
	for i, item := range try(list, enter, compat) {
		owners[i].Items, made = append(owners[i].Items, item), made || item.Untried == ""
	}
	return made
}

// hasCompatEntry reports whether the kernel, and the filter, take 32-bit calls.
func hasCompatEntry() bool {
	getPID := primitive{add: func(b *batch) attempt { return yielding(b, "getpid", b.add(unix.SYS_GETPID)) }}
	return compatNumbers != nil && try([]primitive{getPID}, plainFork, true)[0].OK()
}

func try(list []primitive, enter route, compat bool) []wire.Item {
	if len(list) == 0 {
		return nil
	}
	flags := 0
	if compat {
		flags = compatMemory
	}
	b := mapBatch(batchMemory, flags)
	defer b.free()
	b.enter, b.compat = enter, compat
	attempts := make([]attempt, len(list))
	for i, p := range list {
		attempts[i] = p.add(b)
	}
	b.run()

	items := make([]wire.Item, len(list))
	for i, a := range attempts {
		c := a.main
		if c.progress == waiting && a.fallback != nil {
			c = a.fallback
		}
		item := b.outcome(list[i].name, c)
		item.Void = item.OK() && !a.genuine()
		if !item.OK() {
			item.Syscall = a.syscall
			for _, arg := range c.args {
				item.Args = append(item.Args, uint64(arg))
			}
			if a.control != nil {
				item.Control = b.outcome("", a.control).Errno
			}
		}
		items[i] = item
	}
	return items
}

// yielding is an attempt whose call returns a descriptor, a process id or a
// key serial, none of which can be 0. What it yields goes with the child.
func yielding(b *batch, name string, main *call, malformed ...uintptr) attempt {
	a := attempt{syscall: name, main: main, genuine: func() bool { return main.ret != 0 }}
	if malformed != nil {
		a.control = b.add(main.trap, malformed...).ifNot(main)
	}
	return a
}

// once is an attempt whose call cannot succeed twice in one process.
func once(b *batch, name string, main *call, malformed ...uintptr) attempt {
	again := b.add(main.trap, main.args[:]...).after(main)
	return attempt{
		syscall: name, main: main,
		control: b.add(main.trap, malformed...).ifNot(main),
		genuine: func() bool { return !again.succeeded() },
	}
}

// addBPF makes a one-entry array map, and loads no program.
func addBPF(b *batch) attempt {
	type mapCreate struct{ mapType, keySize, valueSize, maxEntries uint32 }
	attr := place(b, mapCreate{unix.BPF_MAP_TYPE_ARRAY, 4, 4, 1})
	main := b.add(unix.SYS_BPF, unix.BPF_MAP_CREATE, address(attr), unsafe.Sizeof(*attr))
	return yielding(b, "bpf", main, unix.BPF_MAP_CREATE, 0, 1<<30)
}

func addIOURing(b *batch) attempt {
	const paramsSize = 120 // struct io_uring_params
	return yielding(b, "io_uring_setup", b.add(unix.SYS_IO_URING_SETUP, 1, address(&b.bytes(paramsSize)[0])), 1, 0)
}

func addUserfaultfd(b *batch) attempt {
	const userModeOnly = 1 // UFFD_USER_MODE_ONLY, which Linux before 5.11 rejects
	main := b.add(unix.SYS_USERFAULTFD, unix.O_CLOEXEC|userModeOnly)
	return yielding(b, "userfaultfd", main, allBits)
}

func addKey(b *batch) attempt {
	keyring := unix.KEY_SPEC_PROCESS_KEYRING
	main := b.add(unix.SYS_ADD_KEY, b.text("user"), b.text("sandgauge"), b.text("x"), 1, uintptr(keyring))
	return yielding(b, "add_key", main, 0)
}

func addPerf(b *batch) attempt {
	attr := place(b, unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Size: unix.PERF_ATTR_SIZE_VER0,
		Bits: unix.PerfBitDisabled | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	})
	main := b.add(unix.SYS_PERF_EVENT_OPEN, address(attr), 0, allBits, allBits, 0)
	return yielding(b, "perf_event_open", main, 0, 0, 0, 0, allBits)
}

// forking adds a call that makes a process, and the wait for it.
func forking(b *batch, trap uintptr, args ...uintptr) *call {
	c := b.add(trap, args...)
	c.forks = true
	b.on(c, unix.SYS_WAIT4)
	return c
}

func addClone3(b *batch) attempt {
	trap, arg0, arg1 := route{syscall: "clone3"}.fork(b)
	return yielding(b, "clone3", forking(b, trap, arg0, arg1), 0, 0)
}

func (r route) attempt(b *batch) attempt {
	if r.syscall == "unshare" {
		// A process whose ids are not mapped cannot make another user
		// namespace: user_namespaces(7).
		return once(b, r.syscall, b.add(unix.SYS_UNSHARE, r.flags), allBits)
	}
	trap, arg0, arg1 := r.fork(b)
	a := yielding(b, r.syscall, forking(b, trap, arg0, arg1))
	if r.syscall == "clone" {
		// The kernel rejects this pair of flags before anything else.
		a.control = forking(b, trap, arg0|unix.CLONE_FS).ifNot(a.main)
	}
	return a
}

func addTraceMe(b *batch) attempt {
	return once(b, "ptrace", b.add(unix.SYS_PTRACE, unix.PTRACE_TRACEME), unix.PTRACE_PEEKDATA)
}

// addFSOpen begins a mount by the calls of Linux 5.2, and attaches nothing. It
// takes the same right as mount(2), over the process's mount namespace.
func addFSOpen(b *batch) attempt {
	b.add(unix.SYS_UNSHARE, unix.CLONE_NEWNS)
	return yielding(b, "fsopen", b.add(unix.SYS_FSOPEN, b.text("tmpfs"), unix.FSOPEN_CLOEXEC), 0)
}

// addMount mounts a tmpfs over the root of a private mount namespace, which
// needs no scratch directory and ends with the child.
//
// A filter can make unshare report success and do nothing, and the mount would
// then land in the sandbox's own namespace. So unshare is trusted only if it
// rejects an undefined flag. Without a private namespace, the fallback passes
// an option that tmpfs rejects after every permission check, and so mounts
// nothing.
func addMount(b *batch) attempt {
	const undefinedFlag = 1 // it is part of a signal's number for clone
	tmpfs, root := b.text("tmpfs"), b.text("/")
	lie := b.add(unix.SYS_UNSHARE, unix.CLONE_NEWNS|undefinedFlag)
	unshare := b.add(unix.SYS_UNSHARE, unix.CLONE_NEWNS).ifNot(lie)
	private := b.add(unix.SYS_MOUNT, 0, root, 0, unix.MS_REC|unix.MS_PRIVATE).after(unshare)
	control := b.add(unix.SYS_MOUNT, tmpfs, 0, tmpfs)
	return attempt{
		syscall:  "mount",
		main:     b.add(unix.SYS_MOUNT, tmpfs, root, tmpfs).after(private),
		fallback: b.add(unix.SYS_MOUNT, tmpfs, root, tmpfs, 0, b.text("size=sandgauge")).ifNot(private),
		control:  control,
		genuine:  func() bool { return !control.succeeded() },
	}
}
