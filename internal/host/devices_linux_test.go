package host

import (
	"testing"

	"github.com/cilium/ebpf/asm"
)

// Both forms allow making any disk, and reading 8:0.
func TestDeviceRules(t *testing.T) {
	jump := func(i asm.Instruction, offset int16) asm.Instruction { i.Offset = offset; return i }
	program := asm.Instructions{
		asm.LoadMem(asm.R2, asm.R1, 0, asm.Half),
		asm.LoadMem(asm.R3, asm.R1, 0, asm.Word),
		asm.RSh.Imm32(asm.R3, 16),
		asm.LoadMem(asm.R4, asm.R1, 4, asm.Word),
		asm.LoadMem(asm.R5, asm.R1, 8, asm.Word),
		asm.Mov.Imm(asm.R0, 0),
		jump(asm.JNE.Imm(asm.R2, blockDevice, ""), 5),
		jump(asm.JEq.Imm(asm.R3, mayMake, ""), 3),
		jump(asm.JNE.Imm(asm.R3, mayRead, ""), 3),
		jump(asm.JNE.Imm(asm.R4, 8, ""), 2),
		jump(asm.JNE.Imm(asm.R5, 0, ""), 1),
		asm.Mov.Imm(asm.R0, 1),
		asm.Return(),
	}
	for _, tc := range []struct {
		kind, major, minor, access uint32
		want                       bool
	}{
		{blockDevice, 8, 0, mayRead, true},
		{blockDevice, 254, 3, mayMake, true},
		{blockDevice, 8, 0, mayWrite, false},
		{blockDevice, 8, 1, mayRead, false},
		{charDevice, 8, 0, mayRead, false},
	} {
		listed, _ := listedRules("b *:* m\nb 8:0 r\n")(tc.kind, tc.major, tc.minor, tc.access)
		run, err := runDeviceProgram(program, [3]uint32{tc.access<<16 | tc.kind, tc.major, tc.minor})
		if listed != tc.want || run != tc.want || err != nil {
			t.Errorf("%+v: the list gives %v, and the program %v, %v", tc, listed, run, err)
		}
	}
	if _, err := runDeviceProgram(asm.Instructions{asm.Add.Imm(asm.R0, 1), asm.Return()}, [3]uint32{}); err == nil {
		t.Error("an unknown instruction gave an answer")
	}
}
