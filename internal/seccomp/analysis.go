// Package seccomp works out what a stack of seccomp filters lets through.
//
// It runs the filters on every input at once, with binary decision diagrams, so
// a syscall that passes for a single value of its arguments is found. It does no
// I/O.
package seccomp

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

// maxUnnamed is how many numbers without a name may get through, as syscalls
// newer than this build would, before a filter counts as allowing by default.
const maxUnnamed = 16

// Syscall is a syscall that gets through, or may.
type Syscall struct {
	Name  string
	Reach Reach
	// Condition completes the name of one that gets through Sometimes, as in
	// "unless arg0 is 40".
	Condition string
}

// Surface is what gets through on one architecture.
type Surface struct {
	Arch Arch
	// Syscalls is sorted by name, and leaves out those that Never get through.
	Syscalls []Syscall
	// ByDefault is Always if numbers that no rule could have meant get through,
	// and else Never or Undecided.
	ByDefault Reach
}

// Names returns the names of the syscalls with the given reach.
func (s Surface) Names(reach Reach) []string {
	names := []string{}
	for _, call := range s.Syscalls {
		if call.Reach == reach {
			names = append(names, call.Name)
		}
	}
	return names
}

// Cause is a reason for which a ceiling is unbounded.
type Cause string

// The causes.
const (
	Unfiltered      Cause = "unfiltered"
	AllowsByDefault Cause = "allows-by-default"
	NoArchCheck     Cause = "no-architecture-check"
	X32Open         Cause = "x32-open"
	I386Open        Cause = "i386-open"
	ARMOpen         Cause = "arm-open"
	// TooCostly means that one of the others could not be ruled out.
	TooCostly Cause = "too-costly"
)

// Explain returns the cause as a clause.
func (c Cause) Explain() string {
	switch c {
	case Unfiltered:
		return "a thread has no filter"
	case AllowsByDefault:
		return "the filter allows by default"
	case NoArchCheck:
		return "the filter does not check the architecture"
	case X32Open:
		return "the x32 range is left unfiltered"
	case I386Open:
		return "i386 syscalls are left unfiltered"
	case ARMOpen:
		return "32-bit arm syscalls are left unfiltered"
	case TooCostly:
		return "the filter is too costly to show that it refuses by default"
	}
	return string(c)
}

// Analysis is what one stack lets through.
type Analysis struct {
	// Surfaces follows Arch.Family: the native architecture is first.
	Surfaces  []Surface
	Unbounded []Cause
	// Primitives is left empty by CeilingOf.
	Primitives []Primitive
}

// Analyze returns what a stack lets through on a native architecture and its
// family. An invalid filter yields a *Fault.
func Analyze(stack Stack, native Arch) (*Analysis, error) {
	s, err := newSolver(stack)
	if err != nil {
		return nil, err
	}
	a := &Analysis{}
	for _, arch := range native.Family() {
		a.Surfaces = append(a.Surfaces, s.surface(arch, true))
	}
	a.Unbounded = s.causes(a.Surfaces)
	a.Primitives = s.primitives(native)
	return a, nil
}

// Ceiling is the most that a set of threads can call, on the native
// architecture.
type Ceiling struct {
	// Names holds, sorted, the syscalls that get through for some arguments, and
	// Undecided those that may.
	Names, Undecided []string
	// Conditional holds those of Names that no thread may call with any arguments.
	Conditional []string
	// Unbounded, if not empty, says why the count is no limit.
	Unbounded []Cause
}

// Bounds returns the number of syscalls that get through. The two are equal
// unless a filter was too costly to analyse.
func (c Ceiling) Bounds() (least, most int) { return len(c.Names), len(c.Names) + len(c.Undecided) }

// Refused returns, sorted, the architecture's syscalls that never get through.
func (c Ceiling) Refused(native Arch) []string {
	return FilterSummary{Arch: native, Allowed: c.Names, Undecided: c.Undecided}.Never()
}

// Union returns the ceiling of a process whose threads have the given analyses.
func Union(analyses ...*Analysis) Ceiling {
	var c Ceiling
	certain, free := map[string]bool{}, map[string]bool{}
	for _, a := range analyses {
		for _, call := range a.Surfaces[0].Syscalls {
			certain[call.Name] = certain[call.Name] || call.Reach != Undecided
			free[call.Name] = free[call.Name] || call.Reach != Sometimes
		}
		for _, cause := range a.Unbounded {
			if !slices.Contains(c.Unbounded, cause) {
				c.Unbounded = append(c.Unbounded, cause)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(certain)) {
		if !free[name] {
			c.Conditional = append(c.Conditional, name)
		}
		if certain[name] {
			c.Names = append(c.Names, name)
		} else {
			c.Undecided = append(c.Undecided, name)
		}
	}
	return c
}

// CeilingOf is a quicker way to the Union of the stacks' analyses. It takes one
// stack for each thread, and analyses equal ones once.
func CeilingOf(stacks []Stack, native Arch) (Ceiling, error) {
	var analyses []*Analysis
	for i, stack := range stacks {
		if slices.ContainsFunc(stacks[:i], stack.Equal) {
			continue
		}
		s, err := newSolver(stack)
		if err != nil {
			return Ceiling{}, err
		}
		a := &Analysis{Surfaces: []Surface{s.surface(native, false)}}
		for _, arch := range native.Family()[1:] {
			byDefault, _ := s.unnamed(arch)
			a.Surfaces = append(a.Surfaces, Surface{Arch: arch, ByDefault: byDefault})
		}
		a.Unbounded = s.causes(a.Surfaces)
		analyses = append(analyses, a)
	}
	return Union(analyses...), nil
}

// Refuses reports whether a stack is shown to refuse a native syscall, for some
// arguments. One that only turns away other architectures protects nothing.
func Refuses(stack Stack, native Arch) (bool, error) {
	s, err := newSolver(stack)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(native.table().sorted, func(number uint32) bool {
		q := syscall(native, number)
		if reach := s.ask(q).reach(); reach != Undecided {
			return reach != Always
		}
		_, refused := s.sample(q)
		return refused
	}), nil
}

// Differences returns, sorted, the syscalls that two stacks may let through for
// different arguments.
func Differences(a, b Stack, arch Arch) ([]string, error) {
	return compare(a, b, arch, func(_ *machine, ours, theirs bdd.Node) bool { return ours == theirs })
}

// compare returns, sorted, the syscalls for which the inputs that get through the
// two stacks are not shown to agree.
func compare(a, b Stack, arch Arch, agree func(m *machine, ours, theirs bdd.Node) bool) ([]string, error) {
	s, err := newSolver(a)
	if err != nil {
		return nil, err
	}
	other, err := decodeStack(b)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, number := range arch.table().sorted {
		var theirs bdd.Node
		ours := s.ask(func(m *machine, in *input) bdd.Node {
			domain := syscall(arch, number)(m, in)
			theirs = m.passes(other, in, domain)
			return domain
		})
		if !ours.exact() || !agree(ours.m, ours.pass, theirs) || ours.m.Budget < 0 {
			names = append(names, arch.Name(number))
		}
	}
	slices.Sort(names)
	return names, nil
}

func (s *solver) surface(arch Arch, explain bool) Surface {
	byDefault, unnamed := s.unnamed(arch)
	surface := Surface{Arch: arch, ByDefault: byDefault}
	for _, number := range slices.Concat(arch.table().sorted, unnamed) {
		q := syscall(arch, number)
		a := s.ask(q)
		call := Syscall{Name: arch.Name(number), Reach: a.reach()}
		switch {
		case call.Reach == Never:
			continue
		case call.Reach == Undecided:
			if passed, _ := s.sample(q); passed {
				call.Reach, call.Condition = Sometimes, "for some or all arguments (too costly to say which)"
			}
		case call.Reach == Sometimes && explain:
			call.Condition = s.describe(a)
		}
		surface.Syscalls = append(surface.Syscalls, call)
	}
	slices.SortFunc(surface.Syscalls, func(a, b Syscall) int { return cmp.Compare(a.Name, b.Name) })
	return surface
}

// unnamed looks at the numbers in arch's range that name no known syscall. If
// only a few may get through, it returns them.
func (s *solver) unnamed(arch Arch) (byDefault Reach, numbers []uint32) {
	t := arch.table()
	a := s.ask(func(m *machine, in *input) bdd.Node {
		in[wordArch] = constant(t.audit)
		return m.Branch(levelNumber, m.unnamedIn(t), bdd.False)
	})
	if a.m != nil {
		if numbers = a.m.numbers(nil, a.pass, levelNumber, 0); len(numbers) <= maxUnnamed {
			return Never, numbers
		}
	}
	if a.exact() {
		return Always, nil
	}
	for i := range uint32(maxUnnamed + 1) {
		if passed, _ := s.sample(syscall(arch, t.sorted[len(t.sorted)-1]+1+i)); !passed {
			return Undecided, nil
		}
	}
	return Always, nil
}

// unnamedIn returns the numbers of t's range that it lacks, as a function of
// their low 31 bits. The kernel dispatches no negative number.
func (m *machine) unnamedIn(t *table) bdd.Node {
	var lacks func(sorted []uint32, bit int) bdd.Node
	lacks = func(sorted []uint32, bit int) bdd.Node {
		if len(sorted) == 0 || bit < 0 {
			return truth(len(sorted) == 0)
		}
		i := slices.IndexFunc(sorted, func(n uint32) bool { return n>>bit&1 != 0 })
		if i < 0 {
			i = len(sorted)
		}
		return m.Branch(m.level(wordNumber, bit), lacks(sorted[:i], bit-1), lacks(sorted[i:], bit-1))
	}
	if t.base == X32Bit {
		return m.Branch(levelNumber+1, bdd.False, lacks(t.sorted, 29))
	}
	return m.Branch(levelNumber+1, lacks(t.sorted, 29), bdd.False)
}

// numbers appends the syscall numbers for which f can hold, and stops once there
// are more than maxUnnamed.
func (m *machine) numbers(found []uint32, f bdd.Node, level int, prefix uint32) []uint32 {
	switch {
	case f == bdd.False || len(found) > maxUnnamed:
		return found
	case level == levelFields:
		return append(found, prefix)
	}
	low, high := m.Split(f, level)
	return m.numbers(m.numbers(found, low, level+1, prefix<<1), high, level+1, prefix<<1|1)
}

func (s *solver) causes(surfaces []Surface) []Cause {
	if len(s.stack) == 0 {
		return []Cause{Unfiltered}
	}
	var causes []Cause
	undecided := false
	add := func(reach Reach, cause Cause) {
		undecided = undecided || reach == Undecided
		if reach == Always || reach == Sometimes {
			causes = append(causes, cause)
		}
	}
	open := map[Arch]Cause{X32: X32Open, I386: I386Open, ARM: ARMOpen}
	for _, surface := range surfaces {
		add(surface.ByDefault, cmp.Or(open[surface.Arch], AllowsByDefault))
	}
	add(s.ignoresArch(surfaces[0].Arch), NoArchCheck)
	if undecided && len(causes) == 0 {
		return []Cause{TooCostly}
	}
	return causes
}

// ignoresArch asks whether calls get through both from the 32-bit architecture,
// where the same numbers mean other syscalls, and from one that does not exist,
// by way of a filter that does not tell them from native calls.
func (s *solver) ignoresArch(native Arch) Reach {
	family := native.Family()
	result, compat := Sometimes, family[len(family)-1].Audit()
	for _, audit := range []uint32{0, compat} {
		q := from(audit)
		switch s.ask(q).reach() {
		case Never:
			return Never
		case Undecided:
			if passed, _ := s.sample(q); !passed {
				result = Undecided
			}
		}
	}
	for _, filter := range s.stack {
		if !s.tellsApart(filter, native.Audit(), compat) {
			return result
		}
	}
	return Never
}

// from asks about every call with the given audit value.
func from(audit uint32) question {
	return func(_ *machine, in *input) bdd.Node {
		in[wordArch] = constant(audit)
		return bdd.True
	}
}

// tellsApart reports whether a filter is shown to let different calls through on
// two architectures.
func (s *solver) tellsApart(filter program, one, other uint32) bool {
	defer func(whole []program) { s.stack = whole }(s.stack)
	s.stack = []program{filter} // on the whole stack's budget
	var theirs bdd.Node
	ours := s.ask(func(m *machine, in *input) bdd.Node {
		theirs = m.passes(s.stack, in, from(other)(m, in))
		return from(one)(m, in)
	})
	return ours.exact() && ours.pass != theirs
}
