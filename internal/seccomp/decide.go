package seccomp

import (
	"fmt"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

// Arg is an argument of a call. The zero Arg is the value 0.
type Arg struct {
	value   uint64
	unknown bool
	pointer bool
}

// Value returns an argument that is known.
func Value(v uint64) Arg { return Arg{value: v} }

// Pointer returns an argument that is some address in user space, and not NULL.
func Pointer() Arg { return Arg{unknown: true, pointer: true} }

// Any returns an argument about which nothing is known.
func Any() Arg { return Arg{unknown: true} }

// Decision is what a stack does with one call.
type Decision struct {
	// Reach is Never if the call is refused whatever its unknown parts are. Only
	// then is seccomp shown to be the cause of a denial.
	Reach Reach
	// Action is the one taken for a typical value of the unknown parts.
	Action Action
}

// Decide returns what a stack does with a call. Arguments that are left out,
// and the instruction pointer, are unknown.
func Decide(stack Stack, arch Arch, name string, args ...Arg) (Decision, error) {
	number, ok := arch.Number(name)
	if !ok {
		return Decision{}, fmt.Errorf("%s has no syscall %q", arch, name)
	}
	if len(args) > fieldIP {
		return Decision{}, fmt.Errorf("%s: %d arguments, and a syscall has at most %d", name, len(args), fieldIP)
	}
	s, err := newSolver(stack)
	if err != nil {
		return Decision{}, err
	}
	q := func(m *machine, in *input) bdd.Node {
		domain := syscall(arch, number)(m, in)
		for i, arg := range args {
			low, high := &in[wordArgs+2*i], &in[wordArgs+2*i+1]
			switch {
			case !arg.unknown:
				*low, *high = constant(uint32(arg.value)), constant(uint32(arg.value>>32))
			case arg.pointer:
				const userSpaceEnd = 1 << (56 - 32)
				_, domain = m.split(domain, jumpAtLeast, *high, constant(userSpaceEnd))
				domain, _ = m.split(domain, jumpAbove, m.alu(aluOr, *low, *high), constant(0))
			}
		}
		return domain
	}
	return Decision{Reach: s.ask(q).reach(), Action: s.try(q, 0x7000)}, nil
}
