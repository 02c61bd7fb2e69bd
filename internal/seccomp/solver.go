package seccomp

import "github.com/sandgauge/sandgauge/internal/seccomp/bdd"

// The limits of an analysis, in steps on decision diagrams. A step makes at most
// one node.
const (
	stepsPerQuestion = 1 << 19
	stepsPerMode     = 1 << 22
	nodesKept        = 1 << 17
)

// Reach says for which arguments a syscall gets through.
type Reach string

// The answers. Undecided is for a filter that is too costly to analyse.
const (
	Never     Reach = "never"
	Undecided Reach = "undecided"
	Sometimes Reach = "sometimes"
	Always    Reach = "always"
)

// solver answers questions about one stack, within a budget.
type solver struct {
	stack    []program
	machines [modes]*machine
	spent    [modes]int
	// described counts the steps spent on putting conditions in words.
	described int
}

func newSolver(stack Stack) (*solver, error) {
	programs, err := decodeStack(stack)
	return &solver{stack: programs}, err
}

// question fixes parts of an input that starts out free, and returns the
// condition that the rest must meet.
type question func(m *machine, in *input) bdd.Node

// answer holds the inputs of a question that get through. It is valid until the
// next question.
type answer struct {
	// m is nil if even a rough run was too costly.
	m            *machine
	pass, domain bdd.Node
}

func (a answer) exact() bool { return a.m != nil && a.m.mode != rough }

func (a answer) reach() Reach {
	switch {
	case a.m != nil && a.pass == bdd.False:
		return Never
	case !a.exact():
		return Undecided
	case a.pass == a.domain:
		return Always
	}
	return Sometimes
}

// ask tries each mode in turn. A mode that has used up its budget still answers
// the questions that take no steps: those on which no argument is tested.
func (s *solver) ask(q question) answer {
	for mode := range modes {
		m := s.machine(mode)
		budget := max(0, min(stepsPerQuestion, stepsPerMode-s.spent[mode]))
		m.Budget = budget
		in := m.free
		domain := q(m, &in)
		pass := m.passes(s.stack, &in, domain)
		s.spent[mode] += budget - m.Budget
		if m.Budget >= 0 {
			return answer{m, pass, domain}
		}
	}
	return answer{}
}

func (s *solver) machine(mode mode) *machine {
	if m := s.machines[mode]; m == nil || m.Len() > nodesKept {
		s.machines[mode] = newMachine(mode)
	}
	return s.machines[mode]
}

// syscall asks about one syscall with any arguments.
func syscall(arch Arch, number uint32) question {
	audit := arch.Audit()
	return func(_ *machine, in *input) bdd.Node {
		in[wordArch], in[wordNumber] = constant(audit), constant(number)
		return bdd.True
	}
}

// try returns the stack's action on one input of q: the one with filler in each
// word that q leaves free. It ignores q's condition.
func (s *solver) try(q question, filler uint32) Action {
	m := s.machine(rough)
	m.Budget = stepsPerQuestion
	var in input
	for w := range in {
		in[w] = constant(filler)
	}
	q(m, &in)
	// Among equals the newest filter wins, and supplies the data.
	result := Allow
	for i := len(s.stack) - 1; i >= 0; i-- {
		m.run(s.stack[i], &in, bdd.True, func(_ bdd.Node, action word) {
			if a := Action(action.constant); a.precedes(result) {
				result = a
			}
		})
	}
	return result
}

// sample reports whether a few inputs of q include one that gets through, and
// one that does not.
func (s *solver) sample(q question) (passed, refused bool) {
	for _, filler := range []uint32{0, 1, 0xffffffff} {
		passes := s.try(q, filler).Passes()
		passed, refused = passed || passes, refused || !passes
	}
	return passed, refused
}
