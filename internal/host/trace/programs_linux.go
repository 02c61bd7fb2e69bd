package trace

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// The owners map has one byte for each possible process id, which says in which
// row of counters its calls go. A table that large cannot fill up, and since
// every fork overwrites the child's byte, a recycled id inherits nothing.
//
// Given process i has row 2i+2, and its descendants the row after it.
const (
	maxPID = 1 << 22 // PID_MAX_LIMIT

	rowNone       = 0
	rowDescendant = 1
	firstRow      = 2
	rows          = firstRow + 2*MaxProcesses
	// rowLaunching is for a launched command until its execve, while it still
	// runs our code.
	rowLaunching = 1
)

// The counters map holds rows of stripes of 64-bit counters, one for each syscall
// number. Threads use different stripes, so that they seldom share a cache line.
const (
	stripes      = 2
	numbers      = 512 // the last stands for all that are higher
	countersSize = rows * stripes * numbers * 8

	// Nothing is counted in rowNone, which holds two words instead: the thread that
	// is in Launch, and the row that its child gets.
	launcherAt  = 0
	launchRowAt = 4
)

// Both programs use only helpers that are open to any licence, and read no
// kernel structure, so they need no BTF.

// loadRow leaves the calling thread's id in R7, the address of its process's
// byte in R8, and that byte in R9.
func loadRow(owners *ebpf.Map) asm.Instructions {
	return asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.FnGetCurrentPidTgid.Call(),
		asm.Mov.Reg32(asm.R7, asm.R0),
		asm.RSh.Imm(asm.R0, 32),
		asm.And.Imm(asm.R0, maxPID-1),
		asm.LoadMapValue(asm.R8, owners.FD(), 0),
		asm.Add.Reg(asm.R8, asm.R0),
		asm.LoadMem(asm.R9, asm.R8, 0, asm.Byte),
	}
}

// countProgram runs at the raw tracepoint sys_enter(regs, number).
func countProgram(owners, counters *ebpf.Map) asm.Instructions {
	return append(loadRow(owners),
		asm.JEq.Imm(asm.R9, rowNone, "done"),
		asm.LoadMem(asm.R1, asm.R6, 8, asm.DWord),
		asm.JNE.Imm(asm.R9, rowLaunching, "count"),

		asm.JNE.Imm(asm.R1, unix.SYS_EXECVE, "done"),
		asm.LoadMapValue(asm.R2, counters.FD(), launchRowAt),
		asm.LoadMem(asm.R9, asm.R2, 0, asm.Word),
		asm.StoreMem(asm.R8, 0, asm.R9, asm.Byte),

		asm.JGE.Imm(asm.R9, rows, "done").WithSymbol("count"),
		asm.JLT.Imm(asm.R1, numbers, "add"),
		asm.Mov.Imm(asm.R1, numbers-1),
		asm.Mul.Imm(asm.R9, stripes).WithSymbol("add"),
		asm.And.Imm(asm.R7, stripes-1),
		asm.Add.Reg(asm.R9, asm.R7),
		asm.Mul.Imm(asm.R9, numbers),
		asm.Add.Reg(asm.R9, asm.R1),
		asm.LSh.Imm(asm.R9, 3),
		asm.LoadMapValue(asm.R2, counters.FD(), 0),
		asm.Add.Reg(asm.R2, asm.R9),
		asm.Mov.Imm(asm.R1, 1),
		asm.StoreXAdd(asm.R2, asm.R1, asm.DWord),

		asm.Mov.Imm(asm.R0, 0).WithSymbol("done"),
		asm.Return(),
	)
}

// forkProgram runs at task/task_newtask, in the parent and before the child can
// run. The child's id is at childAt in the event. A new thread's byte is set too,
// and never read.
func forkProgram(owners, counters *ebpf.Map, childAt int16) asm.Instructions {
	return append(loadRow(owners),
		asm.JEq.Imm(asm.R9, rowNone, "launcher"),
		asm.Or.Imm(asm.R9, rowDescendant),

		asm.LoadMapValue(asm.R1, counters.FD(), launcherAt).WithSymbol("launcher"),
		asm.LoadMem(asm.R1, asm.R1, 0, asm.Word),
		asm.JNE.Reg(asm.R1, asm.R7, "store"),
		asm.Mov.Imm(asm.R9, rowLaunching),

		asm.LoadMem(asm.R1, asm.R6, childAt, asm.Word).WithSymbol("store"),
		asm.And.Imm(asm.R1, maxPID-1),
		asm.LoadMapValue(asm.R2, owners.FD(), 0),
		asm.Add.Reg(asm.R2, asm.R1),
		asm.StoreMem(asm.R2, 0, asm.R9, asm.Byte),

		asm.Mov.Imm(asm.R0, 1), // 0 would hide the event from other users of perf
		asm.Return(),
	)
}
