// Package allowlist turns recorded calls into a seccomp filter that allows them
// and little else. It does no I/O.
package allowlist

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/host/trace"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// Linux's numbers, which are the same on every architecture that has a probe.
const (
	eperm, enosys, eafnosupport = 1, 38, 97

	afUnix, afInet, afInet6, afNetlink = 1, 2, 10, 16
	sockStream, sockDgram              = 1, 2
	protocolTCP, protocolUDP           = 6, 17

	// newNamespaces holds each CLONE_NEW flag that clone takes. unshare also takes
	// newTime, a bit in which clone has the child's signal.
	newNamespaces, newTime = 0x7e020000, 0x80
)

// Clone3 takes its flags in memory, where no filter can look. Programs fall back
// to clone, so it is left out unless List.Also has it.
const Clone3 = "clone3"

// maxPatterns bounds the rules that repeat the old filter's condition on one call.
const maxPatterns = 256

// List is what a filter is made from.
type List struct {
	Arch seccomp.Arch
	Seen map[trace.Call]bool
	// Also names calls to allow although they were not seen.
	Also []string
	// Within is the filter in force, beyond which the new one must not go.
	Within seccomp.Stack
	// NamesOnly makes no condition on arguments, as systemd cannot.
	NamesOnly bool
}

// HasConditions reports whether a call is allowed only with the arguments seen.
func HasConditions(name string) bool {
	return slices.Contains([]string{"socket", "socketpair", "clone", "unshare"}, name)
}

// Filter returns the allow list. Whatever is not on it gets ENOSYS, on which
// programs fall back to an older call, or the error that they expect.
func (l List) Filter() (*specs.LinuxSeccomp, error) {
	rules := map[string][]conditions{}
	for _, name := range l.names() {
		rules[name] = l.conditionsOf(name)
	}
	wide, err := l.beyond(rules)
	if err != nil {
		return nil, err
	}
	// Both filters together let through exactly what the new one may.
	program, err := tighten.Compile(l.spell(rules), l.Arch)
	if err != nil {
		return nil, err
	}
	for _, name := range wide {
		patterns, ok := seccomp.Patterns(append(slices.Clip(l.Within), program), l.Arch, name, maxPatterns)
		if !ok {
			return nil, fmt.Errorf("the filter in force has a condition on %s that a profile cannot repeat", name)
		}
		if rules[name] = fromPatterns(patterns); len(patterns) == 0 {
			delete(rules, name)
		}
	}
	for name := range rules {
		// To allow such a call outright would take it from its supervisor.
		if d, err := seccomp.Decide(l.Within, l.Arch, name); err != nil {
			return nil, err
		} else if kind := d.Action.Kind(); kind == seccomp.UserNotif || kind == seccomp.Trace {
			return nil, fmt.Errorf("the filter in force hands %s to a supervisor, which an allow list cannot", name)
		}
	}
	if wide, err = l.beyond(rules); err == nil && len(wide) > 0 {
		err = fmt.Errorf("the allow list is not shown to be within the filter in force, for %s", strings.Join(wide, ", "))
	}
	return l.spell(rules), err
}

func (l List) beyond(rules map[string][]conditions) ([]string, error) {
	program, err := tighten.Compile(l.spell(rules), l.Arch)
	if err != nil {
		return nil, err
	}
	return seccomp.Beyond(seccomp.Stack{program}, l.Within, l.Arch)
}

// names returns the calls to allow that the architecture has.
func (l List) names() []string {
	used := slices.Clone(l.Also)
	for call := range l.Seen {
		used = slices.Concat(used, []string{call.Name}, strings.Fields(partners[call.Name]))
	}
	names := slices.Concat(used, always, probeCalls)
	for _, group := range siblings {
		if slices.ContainsFunc(strings.Fields(group), func(name string) bool { return slices.Contains(used, name) }) {
			older, _, _ := strings.Cut(group, "|")
			names = append(names, strings.Fields(older)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		_, known := l.Arch.Number(name)
		return !known || name == Clone3 && !slices.Contains(l.Also, name)
	})
}

// conditions must all hold. An argument has at most one: runc takes two for a choice.
type conditions []specs.LinuxSeccompArg

func is(index uint, value uint32) specs.LinuxSeccompArg {
	return specs.LinuxSeccompArg{Index: index, Value: uint64(value), Op: specs.OpEqualTo}
}

func masked(index uint, mask, value uint64) specs.LinuxSeccompArg {
	return specs.LinuxSeccompArg{Index: index, Value: mask, ValueTwo: value, Op: specs.OpMaskedEqual}
}

// conditionsOf returns the ways in which a call is allowed.
func (l List) conditionsOf(name string) (ways []conditions) {
	if l.NamesOnly || !HasConditions(name) {
		return []conditions{nil}
	}
	var seen [][3]uint32
	for call := range l.Seen {
		if call.Name == name {
			seen = append(seen, call.Args)
		}
	}
	if name == "clone" || name == "unshare" {
		unused := uint64(newNamespaces)
		if name == "unshare" {
			unused |= newTime
		}
		for _, args := range seen {
			unused &^= uint64(args[0])
		}
		return []conditions{{masked(0, unused, 0)}}
	}
	sockets := map[[3]uint32]bool{}
	for _, args := range seen {
		for _, socket := range socketsLike(args) {
			sockets[socket] = true
		}
	}
	for _, s := range slices.SortedFunc(maps.Keys(sockets), func(a, b [3]uint32) int { return slices.Compare(a[:], b[:]) }) {
		switch s[0] {
		case afUnix:
			ways = append(ways, conditions{is(0, s[0])})
		case afNetlink:
			ways = append(ways, conditions{is(0, s[0]), is(2, s[2])})
		default: // the type and the protocol choose other code of the kernel, such as SCTP
			ways = append(ways, conditions{is(0, s[0]), masked(1, trace.SocketTypeMask, uint64(s[1])), is(2, s[2])})
		}
	}
	return ways
}

// socketsLike returns the sockets that another run may make in place of one: a
// name may resolve to either family, and its look-up take either protocol.
func socketsLike(s [3]uint32) (like [][3]uint32) {
	switch family, kind, protocol := s[0], s[1], s[2]; {
	case family == afUnix:
		return [][3]uint32{{family}}
	case family == afNetlink:
		return [][3]uint32{{family, 0, protocol}}
	case family != afInet && family != afInet6, kind != sockStream && kind != sockDgram, protocol != 0 && protocol != protocolTCP && protocol != protocolUDP:
		return [][3]uint32{s}
	}
	for _, family := range []uint32{afInet, afInet6} {
		like = append(like, [][3]uint32{{family, sockStream}, {family, sockStream, protocolTCP}, {family, sockDgram}, {family, sockDgram, protocolUDP}}...)
	}
	return like
}

func fromPatterns(patterns []seccomp.Pattern) (ways []conditions) {
	for _, p := range patterns {
		var all conditions
		for i, arg := range p {
			if arg.Mask != 0 {
				all = append(all, masked(uint(i), arg.Mask, arg.Value))
			}
		}
		ways = append(ways, all)
	}
	return ways
}

// spell writes the rules as a profile. Its first rule lists the calls that are
// allowed outright.
func (l List) spell(rules map[string][]conditions) *specs.LinuxSeccomp {
	errno := uint(enosys)
	f := &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, DefaultErrnoRet: &errno, Syscalls: []specs.LinuxSyscall{{Action: specs.ActAllow}}}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		for _, way := range rules[name] {
			if len(way) == 0 {
				f.Syscalls[0].Names = append(f.Syscalls[0].Names, name)
			} else {
				f.Syscalls = append(f.Syscalls, specs.LinuxSyscall{Names: []string{name}, Action: specs.ActAllow, Args: way})
			}
		}
	}
	if !l.NamesOnly {
		f.Syscalls = append(f.Syscalls, l.answers(rules)...)
	}
	return f
}

// answers returns the rules that refuse with a certain error. None overlaps a rule
// that allows, since runtimes differ on which would win.
func (l List) answers(rules map[string][]conditions) (list []specs.LinuxSyscall) {
	refuse := func(errno uint, names []string) {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, known := l.Arch.Number(name)
			return !known || rules[name] != nil
		})
		if len(names) > 0 {
			list = append(list, tighten.Refuse(errno, names))
		}
	}
	refuse(eperm, privileged)
	refuse(enosys, optional)
	if ways := l.conditionsOf("clone"); rules["clone"] != nil {
		const newUser = 0x10000000 // which a sandbox in the sandbox asks for first
		if ways[0][0].Value&newUser != 0 {
			list = append(list, tighten.Refuse(eperm, []string{"clone"}, masked(0, newUser, newUser)))
		}
	}
	socket := []string{"socket"}
	if rules["socket"] == nil {
		return append(list, tighten.Refuse(eafnosupport, socket))
	}
	var families []uint64
	for _, way := range l.conditionsOf("socket") {
		families = append(families, way[0].Value)
	}
	for _, family := range []uint32{afUnix, afInet, afInet6, afNetlink} { // those that programs try, and do without
		if !slices.Contains(families, uint64(family)) {
			list = append(list, tighten.Refuse(eafnosupport, socket, is(0, family)))
		}
	}
	return list
}
