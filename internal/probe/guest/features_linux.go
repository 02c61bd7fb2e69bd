package guest

import (
	"bytes"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// Making a socket can load a module into the host's kernel, and so can setting
// TCP_ULP. So each call here has one argument that the kernel rejects before it
// does anything else, and the others as a real call has them. That error shows
// that the filter let the call through, and any other that it did not.

// undefinedSocketFlag is beside the type, where socket(2) answers it with EINVAL.
const undefinedSocketFlag = 0x100

// question is one call that leads to a feature.
type question struct {
	name string
	// trap and compat are its numbers, the second at the 32-bit entry.
	trap, compat uintptr
	args         []uintptr
	// multiplexed is its number under socketcall(2), if it has one.
	multiplexed uintptr
	// passed is the kernel's answer.
	passed unix.Errno
}

func questions() []question {
	var all []question
	for _, s := range wire.Sockets {
		args := []uintptr{uintptr(s.Family), uintptr(s.Type) | undefinedSocketFlag, uintptr(max(s.Protocol, 0))}
		all = append(all, question{s.Name, unix.SYS_SOCKET, 359, args, 1, unix.EINVAL})
	}
	return append(all,
		question{"setsockopt", unix.SYS_SETSOCKOPT, 366, []uintptr{0xffffffff, unix.SOL_TCP, unix.TCP_ULP}, 14, unix.EBADF},
		question{"pidfd_getfd", unix.SYS_PIDFD_GETFD, 438, []uintptr{0xffffffff, 0, 1}, 0, unix.EINVAL},
		question{"ptrace", unix.SYS_PTRACE, 26, []uintptr{unix.PTRACE_SEIZE}, 0, unix.ESRCH},
		question{"mount", unix.SYS_MOUNT, 21, nil, 0, unix.EFAULT},
		question{"add_key", unix.SYS_ADD_KEY, 286, nil, 0, unix.EFAULT},
		question{"request_key", unix.SYS_REQUEST_KEY, 287, nil, 0, unix.EFAULT},
		question{"keyctl", unix.SYS_KEYCTL, 288, []uintptr{1 << 30}, 0, unix.EOPNOTSUPP},
	)
}

// features asks for what leads to the kernel's less-used code.
func features() []wire.Item {
	b := mapBatch(batchMemory, compatMemory)
	defer b.free()
	list, compat := questions(), filtered() && hasCompatEntry()
	protocols, _ := rawfile.Read("/proc/net/protocols", maxHead)
	forms, made := make([][]*call, len(list)), make([]*call, len(list))
	for i, q := range list {
		forms[i] = q.forms(b, compat)
		if i < len(wire.Sockets) && wire.Sockets[i].Listed != "" && bytes.Contains(protocols, []byte("\n"+wire.Sockets[i].Listed+" ")) {
			made[i] = b.add(unix.SYS_SOCKET, q.args[0], q.args[1]&^undefinedSocketFlag, q.args[2])
			b.on(made[i], unix.SYS_CLOSE)
		}
	}
	b.runHarmless()

	items := make([]wire.Item, len(list))
	for i, q := range list {
		passed := func(c *call) bool { return c.progress == returned && c.errno == q.passed }
		if items[i].Name = q.name; !slices.ContainsFunc(forms[i], passed) {
			items[i] = b.outcome(q.name, forms[i][0])
			items[i].Void = items[i].OK()
		}
		if made[i] != nil && passed(forms[i][0]) {
			items[i].Items = []wire.Item{b.outcome(wire.Made, made[i])}
		}
	}
	return append(items, networkNamespace()...)
}

// forms adds the call in each form that a filter may have forgotten.
func (q question) forms(b *batch, compat bool) []*call {
	forms := []*call{b.add(q.trap, q.args...), b.add(q.trap, widened(q.args)...)}
	if !compat {
		return forms
	}
	const socketcall = 102
	direct := b.add(q.trap, q.args...)
	direct.compat, forms = q.compat, append(forms, direct)
	if q.multiplexed != 0 {
		args := place(b, [6]uint32{uint32(q.args[0]), uint32(q.args[1]), uint32(q.args[2])})
		indirect := b.add(q.trap, q.multiplexed, address(args))
		indirect.compat, forms = socketcall, append(forms, indirect)
	}
	return forms
}

// networkNamespace makes one inside a new user namespace, and tries whether a
// capability counts there: AppArmor may allow the first and not the second.
func networkNamespace() []wire.Item {
	// gVisor has no such setting, and a child costs much there.
	if unix.Access("/proc/sys/user/max_net_namespaces", unix.F_OK) != nil {
		return nil
	}
	const both = unix.CLONE_NEWUSER | unix.CLONE_NEWNET
	if !filtered() { // a child that is made inside them can borrow our memory
		if item := inNamespaces(route{syscall: "clone", flags: both, borrows: true}, 0); item.OK() {
			return []wire.Item{item}
		}
	}
	return []wire.Item{inNamespaces(plainFork, both)}
}

// inNamespaces has a child unshare some, and then use a capability over its network.
func inNamespaces(enter route, flags uintptr) wire.Item {
	b := newBatch()
	defer b.free()
	b.enter = enter
	unshare := b.add(unix.SYS_UNSHARE, flags)
	socket := b.add(unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_DGRAM, 0).after(unshare)
	mark := b.on(socket, unix.SYS_SETSOCKOPT, unix.SOL_SOCKET, unix.SO_MARK, address(place(b, uint32(1))), 4)
	b.run()
	item := b.outcome(wire.NetworkNamespace, unshare)
	item.Items = []wire.Item{b.outcome(wire.Capable, mark)}
	return item
}
