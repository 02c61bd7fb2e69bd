package seccomp

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"golang.org/x/net/bpf"
)

// interpret is a plain interpreter. It shares no code with the analysis: even
// the opcodes are decoded by x/net/bpf.
func interpret(stack Stack, data [16]uint32) Action {
	result := uint32(0x7fff0000)
	for _, raw := range slices.Backward(stack) {
		if ret := interpretFilter(raw, data); int32(ret&0xffff0000) < int32(result&0xffff0000) {
			result = ret
		}
	}
	return Action(result)
}

func getsThrough(a Action) bool {
	return slices.Contains([]Action{0x7fc0, 0x7ff0, 0x7ffc, 0x7fff}, a>>16)
}

func interpretFilter(raw []byte, data [16]uint32) uint32 {
	var a, x uint32
	var scratch [16]uint32
	reg := map[bpf.Register]*uint32{bpf.RegA: &a, bpf.RegX: &x}
	alu := func(op bpf.ALUOp, b uint32) uint32 {
		if op == bpf.ALUOpDiv {
			return a / b
		}
		return map[bpf.ALUOp]uint32{
			bpf.ALUOpAdd: a + b, bpf.ALUOpSub: a - b, bpf.ALUOpMul: a * b,
			bpf.ALUOpOr: a | b, bpf.ALUOpAnd: a & b, bpf.ALUOpXor: a ^ b,
			bpf.ALUOpShiftLeft: a << (b % 32), bpf.ALUOpShiftRight: a >> (b % 32),
		}[op]
	}
	skip := func(test bpf.JumpTest, b uint32, yes, no uint8) int {
		if [...]bool{
			bpf.JumpEqual: a == b, bpf.JumpNotEqual: a != b, bpf.JumpGreaterThan: a > b, bpf.JumpLessThan: a < b,
			bpf.JumpGreaterOrEqual: a >= b, bpf.JumpLessOrEqual: a <= b, bpf.JumpBitsSet: a&b != 0, bpf.JumpBitsNotSet: a&b == 0,
		}[test] {
			return int(yes)
		}
		return int(no)
	}
	for pc := 0; ; pc++ {
		b := raw[8*pc:]
		next := bpf.RawInstruction{Op: binary.NativeEndian.Uint16(b), Jt: b[2], Jf: b[3], K: binary.NativeEndian.Uint32(b[4:])}
		switch next.Op { // x/net/bpf knows neither as it is used here
		case 0x80:
			a = 64
			continue
		case 0x81:
			x = 64
			continue
		}
		switch in := next.Disassemble().(type) {
		case bpf.LoadAbsolute:
			a = data[in.Off/4]
		case bpf.LoadConstant:
			*reg[in.Dst] = in.Val
		case bpf.LoadScratch:
			*reg[in.Dst] = scratch[in.N]
		case bpf.StoreScratch:
			scratch[in.N] = *reg[in.Src]
		case bpf.TAX:
			x = a
		case bpf.TXA:
			a = x
		case bpf.NegateA:
			a = -a
		case bpf.ALUOpConstant:
			a = alu(in.Op, in.Val)
		case bpf.ALUOpX:
			if in.Op == bpf.ALUOpDiv && x == 0 {
				return 0
			}
			a = alu(in.Op, x)
		case bpf.Jump:
			pc += int(in.Skip)
		case bpf.JumpIf:
			pc += skip(in.Cond, in.Val, in.SkipTrue, in.SkipFalse)
		case bpf.JumpIfX:
			pc += skip(in.Cond, x, in.SkipTrue, in.SkipFalse)
		case bpf.RetA:
			return a
		case bpf.RetConstant:
			return in.Val
		default:
			panic(in)
		}
	}
}

// generator makes valid filters, and inputs that share their constants.
type generator struct {
	*rand.Rand
	// loads lists the words of the input that a filter may read.
	loads []uint32
	// mask, if not 0, is applied to each argument as it is loaded.
	mask uint32
}

func newGenerator(seed int, mask uint32, loads ...uint32) generator {
	return generator{rand.New(rand.NewPCG(uint64(seed), 1)), loads, mask}
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) action() uint32 {
	return pick[uint32](g, 0x7fff0000, 0x7fff0000, 0x7fff0000, 0x7fff0001, 0x7ffc0000, 0x7ff00000, 0x7fc00000,
		0x50001, 0x5000d, 0x50000, 0x30000, 0, 0x80000000, 0x7ffe0000, 0x7fd00000, 0xffff0000)
}

func (g generator) value() uint32 {
	return pick(g, 0, 1, g.Uint32N(4), g.Uint32N(8), 39, 110, 1<<g.IntN(32), 0xffffffff, g.Uint32(), g.action(), 0xc000003e)
}

func (g generator) input() (data [16]uint32) {
	for i := range data {
		data[i] = g.value()
	}
	return data
}

func (g generator) stack() Stack {
	stack := make(Stack, pick(g, 1, 1, 2, 3))
	for i := range stack {
		stack[i] = Encode(g.filter())
	}
	return stack
}

func (g generator) filter() []bpf.RawInstruction {
	type raw = bpf.RawInstruction
	// Every step is two instructions, so that no jump parts a load from its mask.
	steps := 3 + g.IntN(12)
	code := []raw{{Op: 0x02, K: 0}, {Op: 0x03, K: 15}}
	nothing := raw{Op: 0x05}
	for left := steps - 1; left >= 0; left-- {
		skip := func() uint8 { return uint8(2 * g.IntN(min(left+2, 6))) }
		in := raw{K: g.value()}
		switch kind := g.IntN(12); {
		case kind < 3 || left == steps-1:
			load, mask := raw{Op: 0x20, K: 4 * pick(g, g.loads...)}, nothing
			if g.mask != 0 && load.K >= 8 {
				mask = raw{Op: 0x54, K: g.mask}
			}
			code = append(code, load, mask)
			continue
		case kind < 6:
			in.Op, in.Jt, in.Jf = pick[uint16](g, 0x15, 0x25, 0x35, 0x45)|pick[uint16](g, 0, 0, 8), skip(), skip()
		case kind < 8:
			in.Op = pick[uint16](g, 0x04, 0x14, 0x24, 0x34, 0x44, 0x54, 0x64, 0x74, 0xa4) | pick[uint16](g, 0, 8)
			switch in.Op {
			case 0x64, 0x74:
				in.K %= 32
			case 0x34:
				in.K = max(in.K, 1)
			}
		case kind < 9:
			in = raw{Op: pick[uint16](g, 0x02, 0x03, 0x60, 0x61), K: pick[uint32](g, 0, 15)}
		case kind < 11:
			in = pick(g, raw{Op: 0x07}, raw{Op: 0x07}, raw{Op: 0x07}, raw{Op: 0x87}, raw{Op: 0x84}, raw{Op: 0x80}, raw{Op: 0x81},
				raw{Op: 0x00, K: in.K}, raw{Op: 0x01, K: in.K}, raw{Op: 0x05, K: uint32(skip())})
		default:
			in = raw{Op: pick[uint16](g, 0x06, 0x06, 0x16), K: g.action()}
		}
		code = append(code, nothing, in)
	}
	return append(code, nothing, raw{Op: 0x06, K: 0x7fff0000}, nothing, raw{Op: 0x06, K: g.action()})
}
