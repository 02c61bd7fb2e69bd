package seccomp

import "github.com/sandgauge/sandgauge/internal/seccomp/bdd"

// Beyond returns, sorted, the syscalls that a may let through with arguments for
// which b does not. With none, a is shown to be no wider than b for any syscall
// that has a name.
func Beyond(a, b Stack, arch Arch) ([]string, error) {
	return compare(a, b, arch, func(m *machine, ours, theirs bdd.Node) bool { return m.And(ours, theirs) == ours })
}

// Pattern matches the calls whose arguments, each under its Mask, are Value.
type Pattern [fieldIP]struct{ Mask, Value uint64 }

// Patterns spells out the arguments with which a syscall gets through a stack,
// wherever it is called from. It fails if that takes more than most patterns.
func Patterns(stack Stack, arch Arch, name string, most int) (patterns []Pattern, ok bool) {
	s, err := newSolver(stack)
	number, known := arch.Number(name)
	if err != nil || !known {
		return nil, false
	}
	a := s.ask(syscall(arch, number))
	if a.m == nil || a.m.mode != byField {
		return nil, false
	}
	var walk func(f bdd.Node, p Pattern) bool
	walk = func(f bdd.Node, p Pattern) bool {
		if f == bdd.True {
			patterns = append(patterns, p)
		}
		if f == bdd.True || f == bdd.False {
			return len(patterns) <= most
		}
		level := a.m.Level(f)
		arg, bit := (level-levelFields)/64, uint64(1)<<(63-(level-levelFields)%64)
		if arg == fieldIP {
			return false
		}
		low, high := a.m.Split(f, level)
		p[arg].Mask |= bit
		set := p
		set[arg].Value |= bit
		return walk(low, p) && walk(high, set)
	}
	ok = walk(a.pass, Pattern{})
	return patterns, ok
}
