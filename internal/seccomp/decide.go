package seccomp

import (
	"fmt"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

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
func Decide(stack Stack, arch Arch, name string, args ...uint64) (Decision, error) {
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
			in[wordArgs+2*i], in[wordArgs+2*i+1] = constant(uint32(arg)), constant(uint32(arg>>32))
		}
		return domain
	}
	return Decision{Reach: s.ask(q).reach(), Action: s.try(q, 0x7000)}, nil
}
