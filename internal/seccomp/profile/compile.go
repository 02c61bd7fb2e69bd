package profile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/bpf"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// The offsets in struct seccomp_data.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

const (
	// maxConditions keeps a rule within the reach of a conditional jump.
	maxConditions = 32
	// maxRules limits the pairs of a name and a rule.
	maxRules = 1 << 16
)

type operator int

const (
	equal operator = iota
	notEqual
	less
	atMost
	greater
	atLeast
	maskedEqual
)

type condition struct {
	index       uint
	operator    operator
	value, mask uint64
	lowHalf     bool
}

func (c condition) check(place string) error {
	if c.index > 5 {
		return fmt.Errorf("%s.index: is %d, and a syscall's arguments are 0 to 5", place, c.index)
	}
	return nil
}

// rule takes an action on some syscalls if all its conditions hold.
type rule struct {
	names      []string
	action     seccomp.Action
	conditions []condition
}

// ruleSet is what all the formats describe.
type ruleSet struct {
	// arches starts with the native one. A call from any other kills the thread.
	arches   []seccomp.Arch
	rules    []rule
	fallback seccomp.Action
	// multiplex repeats rules for i386's socketcall and ipc, as libseccomp does.
	multiplex bool
	// refusalsWin settles overlapping rules the other way, to find them.
	refusalsWin bool
}

// add compiles a rule set, and notes the names that it does not know.
func (p *Profile) add(name string, set ruleSet) error {
	family, total := set.arches[0].Family(), 0
	for _, r := range set.rules {
		if total += len(r.names); total > maxRules {
			return fmt.Errorf("more than the limit of %d rules, counting one for each name", maxRules)
		}
		for _, name := range r.names {
			if !slices.ContainsFunc(family, func(arch seccomp.Arch) bool { return len(set.entries(arch, name, r)) > 0 }) {
				p.Unknown = append(p.Unknown, name)
			}
		}
	}
	slices.Sort(p.Unknown)
	p.Unknown = slices.Compact(p.Unknown)

	stack, err := set.stack()
	if err != nil {
		return err
	}
	overlapping, err := set.overlapping(stack)
	p.Filters = append(p.Filters, seccomp.Named{Name: name, Stack: stack})
	p.Overlapping = append(p.Overlapping, overlapping...)
	return err
}

func (s ruleSet) stack() (seccomp.Stack, error) {
	code := s.compile()
	// libseccomp shares the tests that rules have in common, and this does not, so
	// the kernel's limit on one filter says nothing about this code.
	if len(code) > seccomp.MaxStackInstructions {
		return nil, fmt.Errorf("the rules take %d instructions to analyse, and the limit is %d", len(code), seccomp.MaxStackInstructions)
	}
	raw, err := bpf.Assemble(code)
	return seccomp.Stack{seccomp.Encode(raw)}, err
}

// overlapping returns the native syscalls whose fate in stack depends on which of
// two rules wins.
func (s ruleSet) overlapping(stack seccomp.Stack) ([]string, error) {
	s.refusalsWin = true
	tight, err := s.stack()
	if err != nil || tight.Equal(stack) {
		return nil, err
	}
	return seccomp.Differences(stack, tight, s.arches[0])
}

// multiplexed lists the calls that i386 also reaches through another, by the
// value of its first argument, from 1.
var multiplexed = map[string][]string{
	"socketcall": strings.Fields(`socket bind connect listen accept getsockname getpeername socketpair send recv
		sendto recvfrom shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg`),
	"ipc": {0: "semop", "semget", "semctl", "semtimedop", 10: "msgsnd", "msgrcv", "msgget", "msgctl", 20: "shmat", "shmdt", "shmget", "shmctl"},
}

// entry is a rule for one syscall number.
type entry struct {
	number     uint32
	action     seccomp.Action
	conditions []condition
}

func (s ruleSet) entries(arch seccomp.Arch, name string, r rule) (entries []entry) {
	if number, ok := arch.Number(name); ok {
		entries = append(entries, entry{number, r.action, r.conditions})
	}
	if arch != seccomp.I386 || !s.multiplex || name == "" {
		return entries
	}
	for through, calls := range multiplexed {
		if i := slices.Index(calls, name); i >= 0 {
			// The selector takes the place of any condition on the first argument.
			others := slices.DeleteFunc(slices.Clone(r.conditions), func(c condition) bool { return c.index == 0 })
			number, _ := arch.Number(through)
			entries = append(entries, entry{number, r.action, append(others, condition{value: uint64(i + 1)})})
		}
	}
	return entries
}

func loadWord(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

func ret(action seccomp.Action) bpf.Instruction { return bpf.RetConstant{Val: uint32(action)} }

// guarded runs body, which must return, if the test on A holds.
func guarded(test bpf.JumpTest, value uint32, body ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: test, Val: value, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(body))}}, body...)
}

func (s ruleSet) compile() []bpf.Instruction {
	code := []bpf.Instruction{loadWord(offsetArch)}
	for _, arch := range s.arches {
		if arch == seccomp.X32 {
			continue // it differs from x86_64 by number alone
		}
		body := []bpf.Instruction{loadWord(offsetNumber)}
		if arch == seccomp.AMD64 {
			x32 := []bpf.Instruction{ret(seccomp.KillThread)}
			if slices.Contains(s.arches, seccomp.X32) {
				x32 = s.compileArch(seccomp.X32)
			}
			body = append(body, guarded(bpf.JumpGreaterOrEqual, seccomp.X32Bit, x32...)...)
		}
		code = append(code, guarded(bpf.JumpEqual, arch.Audit(), append(body, s.compileArch(arch)...)...)...)
	}
	return append(code, ret(seccomp.KillThread))
}

// compileArch expects the syscall number in A. As in runc with libseccomp, a rule
// with the default action is dropped, and the first rule without conditions
// overrides all others for its syscall.
func (s ruleSet) compileArch(arch seccomp.Arch) (code []bpf.Instruction) {
	always, sometimes := map[uint32]seccomp.Action{}, map[uint32][]entry{}
	for _, r := range s.rules {
		for _, name := range r.names {
			for _, e := range s.entries(arch, name, r) {
				switch _, settled := always[e.number]; {
				case settled || e.action == s.fallback:
				case len(e.conditions) == 0:
					always[e.number] = e.action
					delete(sometimes, e.number)
				default:
					sometimes[e.number] = append(sometimes[e.number], e)
				}
			}
		}
	}
	numbers := slices.Sorted(maps.Keys(always))
	for i := 0; i < len(numbers); i++ {
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 && always[numbers[i+1]] == always[first] {
			i++
		}
		code = append(code,
			bpf.JumpIf{Cond: bpf.JumpLessThan, Val: first, SkipTrue: 2},
			bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: numbers[i], SkipTrue: 1},
			ret(always[first]))
	}
	for _, number := range slices.Sorted(maps.Keys(sometimes)) {
		// Which of two overlapping rules wins is not specified. Taking the one
		// that lets the call through cannot make a filter look tighter than it is.
		var winners, losers []bpf.Instruction
		for _, e := range sometimes[number] {
			if e.action.Passes() != s.refusalsWin {
				winners = append(winners, e.compile(arch)...)
			} else {
				losers = append(losers, e.compile(arch)...)
			}
		}
		code = append(code, guarded(bpf.JumpEqual, number, append(append(winners, losers...), ret(s.fallback))...)...)
	}
	return append(code, ret(s.fallback))
}

// compile returns code that returns the action, or else runs off its end.
func (e entry) compile(arch seccomp.Arch) []bpf.Instruction {
	code := []bpf.Instruction{ret(e.action)}
	for _, c := range slices.Backward(e.conditions) {
		c.lowHalf = c.lowHalf || arch != seccomp.AMD64 && arch != seccomp.ARM64
		code = append(c.compile(uint8(len(code))), code...)
	}
	return code
}

// compile returns code that runs off its end if c holds, and else skips a further
// number of instructions.
func (c condition) compile(further uint8) []bpf.Instruction {
	yes, no, test := uint8(0), further, bpf.JumpEqual
	switch c.operator {
	case greater, atMost:
		test = bpf.JumpGreaterThan
	case atLeast, less:
		test = bpf.JumpGreaterOrEqual
	case maskedEqual:
		c.value &= c.mask
	}
	if c.operator == notEqual || c.operator == atMost || c.operator == less {
		yes, no = no, yes
	}
	load := func(half uint32) []bpf.Instruction {
		code := []bpf.Instruction{loadWord(offsetArgs + 8*uint32(c.index) + 4*half)}
		if c.operator == maskedEqual {
			code = append(code, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(c.mask >> (32 * half))})
		}
		return code
	}
	low := append(load(0), bpf.JumpIf{Cond: test, Val: uint32(c.value), SkipTrue: yes, SkipFalse: no})
	if c.lowHalf {
		return low
	}
	high, top, rest := load(1), uint32(c.value>>32), uint8(len(low))
	if test != bpf.JumpEqual {
		high = append(high, bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: top, SkipTrue: 1 + rest + yes})
	}
	return append(append(high, bpf.JumpIf{Cond: bpf.JumpEqual, Val: top, SkipFalse: rest + no}), low...)
}
