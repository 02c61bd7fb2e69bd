package seccomp

import (
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/net/bpf"
)

// The kernel's limits on one filter and on a stack, in instructions.
const (
	MaxInstructions      = 4096
	MaxStackInstructions = 32768
)

const instructionSize = 8

// CheckLength returns a *Fault if the kernel would refuse a filter as too long.
func CheckLength(filter []byte) error {
	if n := len(filter) / instructionSize; n > MaxInstructions {
		return &Fault{Instruction: MaxInstructions, Problem: fmt.Sprintf("the filter has %d instructions, and the kernel's limit is %d", n, MaxInstructions)}
	}
	return nil
}

// Stack holds the filters of one thread, oldest first. Each is an array of
// struct sock_filter in native byte order. An empty Stack filters nothing.
type Stack [][]byte

// Equal reports whether two stacks hold the same filters.
func (s Stack) Equal(other Stack) bool { return slices.EqualFunc(s, other, slices.Equal) }

// Encode returns a filter in the form that a Stack holds.
func Encode(instructions []bpf.RawInstruction) []byte {
	raw := make([]byte, 0, len(instructions)*instructionSize)
	for _, in := range instructions {
		raw = append(binary.NativeEndian.AppendUint16(raw, in.Op), in.Jt, in.Jf)
		raw = binary.NativeEndian.AppendUint32(raw, in.K)
	}
	return raw
}

// Strict returns a stack that lets through what SECCOMP_MODE_STRICT does.
func Strict(native Arch) Stack {
	var code []bpf.RawInstruction
	for _, arch := range native.Family() {
		sigreturn := "rt_sigreturn"
		if arch == I386 || arch == ARM {
			sigreturn = "sigreturn"
		}
		if arch == X32 {
			continue // the kernel compares x32 numbers with i386's list, and none matches
		}
		for _, name := range []string{"read", "write", "exit", sigreturn} {
			number, _ := arch.Number(name)
			code = append(code,
				bpf.RawInstruction{Op: opLoadInput, K: 4 * wordArch},
				bpf.RawInstruction{Op: classJump | jumpEqual, K: arch.Audit(), Jf: 3},
				bpf.RawInstruction{Op: opLoadInput, K: 4 * wordNumber},
				bpf.RawInstruction{Op: classJump | jumpEqual, K: number, Jf: 1},
				bpf.RawInstruction{Op: opReturn, K: uint32(Allow)})
		}
	}
	return Stack{Encode(append(code, bpf.RawInstruction{Op: opReturn, K: uint32(KillThread)}))}
}

// Fault is a reason for which the kernel would reject a filter, and its place.
type Fault struct {
	// Filter counts from 1, and is 0 in a stack of one.
	Filter int
	// Instruction counts from 0.
	Instruction int
	Problem     string
}

func (f *Fault) Error() string {
	place := fmt.Sprintf("instruction %d (byte %d)", f.Instruction, f.Instruction*instructionSize)
	if f.Filter > 0 {
		place = fmt.Sprintf("filter %d, %s", f.Filter, place)
	}
	return place + ": " + f.Problem
}

// The opcodes that seccomp_check_filter accepts. Modulo is not among them.
const (
	opLoadConstant  = 0x00
	opLoadXConstant = 0x01
	opStore         = 0x02
	opStoreX        = 0x03
	opJump          = 0x05
	opReturn        = 0x06
	opCopyToX       = 0x07
	opReturnA       = 0x16
	opLoadInput     = 0x20
	opLoadScratch   = 0x60
	opLoadXScratch  = 0x61
	opLoadLength    = 0x80
	opLoadXLength   = 0x81
	opNegate        = 0x84
	opCopyToA       = 0x87

	classMask, classALU, classJump = 0x07, 0x04, 0x05
	operandX                       = 0x08
	operatorMask                   = 0xf0

	aluAdd, aluSub, aluMul, aluDiv = 0x00, 0x10, 0x20, 0x30
	aluOr, aluAnd, aluXor          = 0x40, 0x50, 0xa0
	aluLeft, aluRight              = 0x60, 0x70

	jumpEqual, jumpAbove, jumpAtLeast, jumpAnyBit = 0x10, 0x20, 0x30, 0x40
)

// The 32-bit words of struct seccomp_data. Both architectures put the low half
// of a 64-bit field first.
const (
	wordNumber = 0
	wordArch   = 1
	wordIP     = 2
	wordArgs   = 4
	inputWords = 16
)

// The registers are the 16 scratch cells, then A and X.
const (
	scratchCells = 16
	regA         = 16
	regX         = 17
	registers    = 18
)

type instruction struct {
	bpf.RawInstruction
	// live has a bit for each register that is read later before it is written.
	live uint32
}

type program []instruction

func decodeStack(stack Stack) ([]program, error) {
	programs := make([]program, len(stack))
	total := 0
	for i, raw := range stack {
		p, fault := decode(raw)
		if total += len(p); total > MaxStackInstructions {
			fault = &Fault{
				Instruction: len(p) - (total - MaxStackInstructions),
				Problem:     fmt.Sprintf("the stack exceeds the kernel's limit of %d instructions", MaxStackInstructions),
			}
		}
		if fault != nil {
			if len(stack) > 1 {
				fault.Filter = i + 1
			}
			return nil, fault
		}
		programs[i] = p
	}
	return programs, nil
}

// decode accepts what bpf_check_classic and seccomp_check_filter accept, at any
// length: a profile's model is longer than the filter that a runtime makes of it.
func decode(raw []byte) (program, *Fault) {
	n := len(raw) / instructionSize
	switch rest := len(raw) % instructionSize; {
	case len(raw) == 0:
		return nil, &Fault{Problem: "the filter is empty"}
	case rest != 0:
		return nil, &Fault{Instruction: n, Problem: fmt.Sprintf("truncated after %d of its %d bytes", rest, instructionSize)}
	}
	p := make(program, n)
	for pc := range p {
		b := raw[pc*instructionSize:]
		p[pc].RawInstruction = bpf.RawInstruction{Op: binary.NativeEndian.Uint16(b), Jt: b[2], Jf: b[3], K: binary.NativeEndian.Uint32(b[4:])}
		if problem := p[pc].check(pc, n); problem != "" {
			return nil, &Fault{Instruction: pc, Problem: problem}
		}
	}
	if !p[n-1].returns() {
		return nil, &Fault{Instruction: n - 1, Problem: "the last instruction is not a return; is the filter truncated?"}
	}
	if fault := p.checkScratch(); fault != nil {
		return nil, fault
	}
	p.markLive()
	return p, nil
}

func (in *instruction) returns() bool { return in.Op == opReturn || in.Op == opReturnA }

// targets returns the instructions that may follow the one at pc.
func (in *instruction) targets(pc int) (taken, other int) {
	switch {
	case in.Op == opJump:
		return pc + 1 + int(in.K), pc + 1 + int(in.K)
	case in.Op&classMask == classJump:
		return pc + 1 + int(in.Jt), pc + 1 + int(in.Jf)
	}
	return pc + 1, pc + 1
}

func (in *instruction) check(pc, length int) (problem string) {
	switch in.Op {
	case opLoadInput:
		if in.K >= 4*inputWords || in.K%4 != 0 {
			return fmt.Sprintf("loads from offset %d, which is not a word of the 64-byte seccomp_data", in.K)
		}
	case opLoadScratch, opLoadXScratch, opStore, opStoreX:
		if in.K >= scratchCells {
			return fmt.Sprintf("uses scratch cell %d, and the last is %d", in.K, scratchCells-1)
		}
	case classALU | aluDiv:
		if in.K == 0 {
			return "divides by zero"
		}
	case classALU | aluLeft, classALU | aluRight:
		if in.K >= 32 {
			return fmt.Sprintf("shifts by %d bits, and the most is 31", in.K)
		}
	case opJump:
		return checkTarget(pc, in.K, length)
	case opLoadConstant, opLoadXConstant, opLoadLength, opLoadXLength, opCopyToX, opCopyToA, opNegate, opReturn, opReturnA:
	default:
		switch op := in.Op &^ operandX; op {
		case classALU | aluAdd, classALU | aluSub, classALU | aluMul, classALU | aluDiv, classALU | aluOr,
			classALU | aluAnd, classALU | aluXor, classALU | aluLeft, classALU | aluRight:
		case classJump | jumpEqual, classJump | jumpAbove, classJump | jumpAtLeast, classJump | jumpAnyBit:
			return checkTarget(pc, uint32(max(in.Jt, in.Jf)), length)
		default:
			return fmt.Sprintf("opcode %#04x is not one that seccomp accepts", in.Op)
		}
	}
	return ""
}

func checkTarget(pc int, skip uint32, length int) (problem string) {
	if target := int64(pc) + 1 + int64(skip); target >= int64(length) {
		return fmt.Sprintf("jumps past the end, to instruction %d; the last is %d", target, length-1)
	}
	return ""
}

// checkScratch follows check_load_and_stores, which also lets a return fall
// through to the next instruction.
func (p program) checkScratch() *Fault {
	unsetAt := make([]uint32, len(p))
	unset := uint32(1<<scratchCells - 1)
	for pc := range p {
		in := &p[pc]
		unset |= unsetAt[pc]
		reads, writes := in.uses()
		if reads&unset != 0 {
			return &Fault{Instruction: pc, Problem: fmt.Sprintf("reads scratch cell %d, which may not have been written", in.K)}
		}
		unset &^= writes
		if in.Op&classMask == classJump {
			taken, other := in.targets(pc)
			unsetAt[taken] |= unset
			unsetAt[other] |= unset
			unset = 0
		}
	}
	return nil
}

// uses returns the registers that an instruction reads and writes, as bits.
func (in *instruction) uses() (reads, writes uint32) {
	const a, x = 1 << regA, 1 << regX
	switch in.Op {
	case opLoadConstant, opLoadInput, opLoadLength:
		return 0, a
	case opLoadXConstant, opLoadXLength:
		return 0, x
	case opLoadScratch:
		return 1 << in.K, a
	case opLoadXScratch:
		return 1 << in.K, x
	case opStore:
		return a, 1 << in.K
	case opStoreX:
		return x, 1 << in.K
	case opCopyToX:
		return a, x
	case opCopyToA:
		return x, a
	case opJump, opReturn:
		return 0, 0
	}
	if in.Op&operandX != 0 {
		return a | x, 0
	}
	return a, 0
}

func (p program) markLive() {
	for pc := len(p) - 1; pc >= 0; pc-- {
		in := &p[pc]
		reads, writes := in.uses()
		in.live = reads
		if !in.returns() {
			taken, other := in.targets(pc)
			in.live |= (p[taken].live | p[other].live) &^ writes
		}
	}
}
