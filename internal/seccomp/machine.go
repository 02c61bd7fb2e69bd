package seccomp

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/seccomp/bdd"
)

// mode says how a machine represents the arguments of a syscall.
type mode int

const (
	// byField orders the variables field by field. Comparisons with constants
	// are cheap, and the result can be put in words.
	byField mode = iota
	// byBit interleaves the fields, which makes it cheap to compare or add two.
	byBit
	// rough does not follow arguments: a jump on one goes both ways. What it
	// finds to get through is an upper bound.
	rough
	modes
)

// In every mode the architecture and the number are the top 64 variables. Under
// byField, the six arguments and the instruction pointer follow.
const (
	levelNumber = 32
	levelFields = 64
	fieldIP     = 6
)

// machine runs filters on all inputs at once.
type machine struct {
	circuit
	mode mode
	// free is the input about which nothing is known.
	free input
	// paths is kept between runs to save allocations.
	paths []path
}

// input is struct seccomp_data.
type input [inputWords]word

func newMachine(mode mode) *machine {
	m := &machine{circuit: circuit{bdd.New()}, mode: mode}
	for w := range m.free {
		if mode == rough && w >= wordIP {
			m.free[w].opaque = true
			continue
		}
		m.free[w] = m.build(func(i int) bdd.Node { return m.Branch(m.level(w, i), bdd.False, bdd.True) })
	}
	return m
}

// level places a bit of the input in the order of variables, high bits first.
func (m *machine) level(w, bit int) int {
	place, depth := w^1, 31-bit
	switch {
	case w < wordIP:
	case m.mode == byBit:
		return levelFields + depth*inputWords + w
	case w < wordArgs:
		place += 2 * fieldIP
	default:
		place -= wordArgs - wordIP
	}
	return 32*place + depth
}

// path is the state of a filter for the inputs that reach one instruction.
type path struct {
	pc   int
	when bdd.Node
	regs [registers]word
}

// returns holds, for each passing action, the inputs on which a filter returns
// it, and those on which it returns nothing that takes precedence over it.
type returns [len(passing)]struct{ exactly, atBest bdd.Node }

// passes returns those of the inputs in domain that get through a stack.
//
// That is not where each filter passes: an unknown action kills, but ranks by
// its number, and so can lose to another filter's LOG.
func (m *machine) passes(stack []program, in *input, domain bdd.Node) bdd.Node {
	var all returns
	for i := range all {
		all[i].atBest = domain
	}
	all[len(all)-1].exactly = domain // the kernel starts from ALLOW
	for _, p := range stack {
		var one returns
		m.run(p, in, domain, func(when bdd.Node, action word) { m.record(&one, when, action) })
		for i := range all {
			all[i].exactly = m.Or(all[i].exactly, one[i].exactly)
			all[i].atBest = m.And(all[i].atBest, one[i].atBest)
		}
	}
	result := bdd.False
	for _, r := range all {
		result = m.Or(result, m.And(r.exactly, r.atBest))
	}
	return result
}

func (m *machine) record(r *returns, when bdd.Node, action word) {
	const sign = 1 << 31 // flipping it turns the signed order into the unsigned
	var rank word
	if !action.opaque {
		rank = m.compute(aluXor, m.compute(aluAnd, action, constant(kindMask)), constant(sign))
	}
	for i, kind := range passing {
		exactly, atBest := bdd.True, bdd.True
		if !action.opaque {
			exactly = m.test(jumpEqual, rank, constant(uint32(kind)^sign))
			atBest = m.test(jumpAtLeast, rank, constant(uint32(kind)^sign))
		}
		r[i].exactly = m.Or(r[i].exactly, m.And(when, exactly))
		r[i].atBest = m.Or(r[i].atBest, m.And(when, atBest))
	}
}

// run calls done for each return that p reaches. Jumps only go forward, so by
// always advancing the earliest path it visits each instruction at most once.
func (m *machine) run(p program, in *input, domain bdd.Node, done func(when bdd.Node, action word)) {
	m.paths = m.paths[:0]
	at := path{when: domain}
	for m.Budget >= 0 {
		if m.step(p, &at, in, done); at.when != bdd.False {
			if len(m.paths) == 0 || at.pc < m.paths[len(m.paths)-1].pc {
				continue
			}
			m.postpone(p, &at)
		}
		last := len(m.paths) - 1
		if last < 0 {
			return
		}
		at, m.paths = m.paths[last], m.paths[:last]
	}
}

// postpone adds to m.paths, which is sorted with the earliest last.
func (m *machine) postpone(p program, at *path) {
	i := len(m.paths)
	for i > 0 && m.paths[i-1].pc < at.pc {
		i--
	}
	m.Spend(1 + len(m.paths) - i)
	if i == 0 || m.paths[i-1].pc != at.pc {
		m.paths = slices.Insert(m.paths, i, *at)
		return
	}
	met := &m.paths[i-1]
	for r := range registers {
		switch {
		case p[at.pc].live>>r&1 == 0 || met.regs[r] == at.regs[r]:
		case m.mode == rough:
			met.regs[r] = word{opaque: true}
		default:
			met.regs[r] = m.choose(at.when, at.regs[r], met.regs[r])
		}
	}
	met.when = m.Or(met.when, at.when)
}

// step executes one instruction. A path that has ended holds for no input.
func (m *machine) step(p program, at *path, data *input, done func(bdd.Node, word)) {
	in := &p[at.pc]
	a, x := &at.regs[regA], &at.regs[regX]
	operand := constant(in.K)
	if in.Op&operandX != 0 {
		operand = *x
	}
	taken, other := in.targets(at.pc)
	at.pc = other
	switch in.Op {
	case opLoadInput:
		*a = data[in.K/4]
	case opLoadConstant:
		*a = operand
	case opLoadXConstant:
		*x = operand
	case opLoadLength:
		*a = constant(4 * inputWords)
	case opLoadXLength:
		*x = constant(4 * inputWords)
	case opLoadScratch:
		*a = at.regs[in.K]
	case opLoadXScratch:
		*x = at.regs[in.K]
	case opStore:
		at.regs[in.K] = *a
	case opStoreX:
		at.regs[in.K] = *x
	case opCopyToX:
		*x = *a
	case opCopyToA:
		*a = *x
	case opJump:
	case opReturn:
		done(at.when, operand)
		at.when = bdd.False
	case opReturnA:
		done(at.when, *a)
		at.when = bdd.False
	case opNegate:
		*a = m.alu(aluSub, constant(0), *a)
	default:
		operator := in.Op & operatorMask
		if in.Op&classMask == classJump {
			m.jump(p, at, taken, operator, operand)
			return
		}
		if operator == aluDiv { // a filter that divides by zero returns 0
			var zero bdd.Node
			if zero, at.when = m.split(at.when, jumpEqual, operand, constant(0)); zero != bdd.False {
				done(zero, constant(0))
			}
		}
		if at.when != bdd.False {
			*a = m.alu(operator, *a, operand)
		}
	}
}

func (m *machine) jump(p program, at *path, taken int, operator uint16, operand word) {
	yes, no := m.split(at.when, operator, at.regs[regA], operand)
	switch {
	case yes == bdd.False:
	case no == bdd.False:
		at.pc = taken
	default:
		m.postpone(p, &path{pc: taken, when: yes, regs: at.regs})
		at.when = no
	}
}

func (m *machine) split(when bdd.Node, operator uint16, a, b word) (yes, no bdd.Node) {
	if a.opaque || b.opaque {
		return when, when
	}
	holds := m.test(operator, a, b)
	return m.And(holds, when), m.If(holds, bdd.False, when)
}

func (m *machine) alu(operator uint16, a, b word) word {
	if m.mode == rough && (a.opaque || !b.known() || !a.known() && operator != aluAnd) {
		return word{opaque: true}
	}
	return m.compute(operator, a, b)
}
