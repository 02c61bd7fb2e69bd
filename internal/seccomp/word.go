package seccomp

import "github.com/sandgauge/sandgauge/internal/seccomp/bdd"

// bits holds one function of the input for each bit of a word, lowest first.
type bits [32]bdd.Node

// word is a 32-bit value: a constant, a function of the input, or opaque.
type word struct {
	bits     *bits
	constant uint32
	// opaque marks a value that a rough run has stopped following.
	opaque bool
}

func constant(k uint32) word { return word{constant: k} }

func (w word) known() bool { return w.bits == nil && !w.opaque }

func (w word) bit(i int) bdd.Node {
	if w.bits != nil {
		return w.bits[i]
	}
	return truth(w.constant>>i&1 != 0)
}

func truth(b bool) bdd.Node {
	if b {
		return bdd.True
	}
	return bdd.False
}

// circuit does arithmetic on words.
type circuit struct{ *bdd.Table }

// build makes a word from its bits, which it asks for lowest first.
func (c circuit) build(bit func(i int) bdd.Node) word {
	c.Spend(8)
	var b bits
	var k uint32
	known := true
	for i := range b {
		b[i] = bit(i)
		known = known && b[i] <= bdd.True
		k |= uint32(b[i]&1) << i
	}
	if known {
		return constant(k)
	}
	return word{bits: new(b)}
}

func (c circuit) choose(when bdd.Node, a, b word) word {
	return c.build(func(i int) bdd.Node { return c.If(when, a.bit(i), b.bit(i)) })
}

// compute applies an ALU operator. The caller deals with division by zero.
func (c circuit) compute(operator uint16, a, b word) word {
	if a.known() && b.known() {
		return constant(computeConstant(operator, a.constant, b.constant))
	}
	switch operator {
	case aluAnd:
		return c.build(func(i int) bdd.Node { return c.And(a.bit(i), b.bit(i)) })
	case aluOr:
		return c.build(func(i int) bdd.Node { return c.Or(a.bit(i), b.bit(i)) })
	case aluXor:
		return c.build(func(i int) bdd.Node { return c.Xor(a.bit(i), b.bit(i)) })
	case aluAdd, aluSub:
		return c.add(a, b, truth(operator == aluSub))
	case aluMul:
		var product word
		for i := range 32 {
			if b.bit(i) != bdd.False {
				product = c.choose(b.bit(i), c.add(product, c.shift(a, i), bdd.False), product)
			}
		}
		return product
	case aluDiv:
		return c.divide(a, b)
	}
	// A shift by X uses its low five bits, in the interpreter and in both JITs.
	for i := range 5 {
		by := 1 << i
		if operator == aluRight {
			by = -by
		}
		a = c.choose(b.bit(i), c.shift(a, by), a)
	}
	return a
}

func computeConstant(operator uint16, a, b uint32) uint32 {
	switch operator {
	case aluAdd:
		return a + b
	case aluSub:
		return a - b
	case aluMul:
		return a * b
	case aluDiv:
		return a / b
	case aluAnd:
		return a & b
	case aluOr:
		return a | b
	case aluXor:
		return a ^ b
	case aluLeft:
		return a << (b & 31)
	}
	return a >> (b & 31)
}

// shift moves a to the left, or to the right if by is negative.
func (c circuit) shift(a word, by int) word {
	return c.build(func(i int) bdd.Node {
		if from := i - by; from >= 0 && from < 32 {
			return a.bit(from)
		}
		return bdd.False
	})
}

// add returns a+b, or a-b where subtract holds.
func (c circuit) add(a, b word, subtract bdd.Node) word {
	carry := subtract
	return c.build(func(i int) bdd.Node {
		differ := c.Xor(a.bit(i), c.Xor(b.bit(i), subtract))
		sum := c.Xor(differ, carry)
		carry = c.If(differ, carry, a.bit(i))
		return sum
	})
}

// divide is long division. After n steps the remainder has at most n bits, so
// shifting it loses none.
func (c circuit) divide(a, b word) word {
	var quotient bits
	var rest word
	for i := 31; i >= 0; i-- {
		rest = c.build(func(j int) bdd.Node {
			if j == 0 {
				return a.bit(i)
			}
			return rest.bit(j - 1)
		})
		quotient[i] = c.test(jumpAtLeast, rest, b)
		rest = c.choose(quotient[i], c.add(rest, b, bdd.True), rest)
	}
	return c.build(func(i int) bdd.Node { return quotient[i] })
}

// test returns the inputs for which a conditional jump is taken.
func (c circuit) test(operator uint16, a, b word) bdd.Node {
	if a.known() && b.known() {
		switch x, y := a.constant, b.constant; operator {
		case jumpEqual:
			return truth(x == y)
		case jumpAbove:
			return truth(x > y)
		case jumpAtLeast:
			return truth(x >= y)
		default:
			return truth(x&y != 0)
		}
	}
	holds := truth(operator == jumpEqual || operator == jumpAtLeast)
	for i := range 32 {
		x, y := a.bit(i), b.bit(i)
		if operator == jumpAnyBit {
			holds = c.Or(c.And(x, y), holds)
			continue
		}
		holds = c.If(x, c.If(y, holds, truth(operator != jumpEqual)), c.If(y, bdd.False, holds))
	}
	return holds
}
