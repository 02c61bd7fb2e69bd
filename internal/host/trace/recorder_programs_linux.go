package trace

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"
)

// A group is one of these, or else the id of the process that loaded a filter.
// Their table is an array of pages, each for 1<<pageBits process ids.
const (
	groupNone     = 0
	groupWorkload = maxPID
	groupStarter  = maxPID + 1

	pageBits = 12
)

// event is a key of the map that counts them. An entry to a syscall has no
// Errno, and a failure no Args.
type event struct {
	Group, Number, Errno uint32
	Args                 [3]uint32
}

const (
	eventSize = 24
	maxEvents = 1 << 16
)

// The programs' stack holds an event, a count of zero and the number of a page.
const (
	groupAt  = -eventSize
	numberAt = groupAt + 4
	errnoAt  = groupAt + 8
	argsAt   = groupAt + 12
	zeroAt   = groupAt - 8
	pageAt   = zeroAt - 8
)

// These programs run at the classic tracepoints, whose events hold the arguments:
// at the raw ones, only a program under the GPL may read them.
type recorderMaps struct{ groups, events, dropped *ebpf.Map }

func lookUp(m *ebpf.Map, keyAt int32) asm.Instructions {
	return asm.Instructions{
		asm.LoadMapPtr(asm.R1, m.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, keyAt),
		asm.FnMapLookupElem.Call(),
	}
}

// locate leaves in R8 the address of the group of the process whose id is in R7.
func (m recorderMaps) locate() asm.Instructions {
	return slices.Concat(asm.Instructions{
		asm.Mov.Reg(asm.R1, asm.R7),
		asm.RSh.Imm(asm.R1, pageBits),
		asm.StoreMem(asm.RFP, pageAt, asm.R1, asm.Word),
	}, lookUp(m.groups, pageAt), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "done"),
		asm.Mov.Reg(asm.R8, asm.R0),
		asm.Mov.Reg(asm.R1, asm.R7),
		asm.And.Imm(asm.R1, 1<<pageBits-1),
		asm.LSh.Imm(asm.R1, 2),
		asm.Add.Reg(asm.R8, asm.R1),
	})
}

// program puts body after code that leaves the tracepoint's data in R6, the
// calling process's id in R7, the address of its group in R8 and the group in R9.
func (m recorderMaps) program(body ...asm.Instructions) asm.Instructions {
	return slices.Concat(asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1),
		asm.FnGetCurrentPidTgid.Call(),
		asm.RSh.Imm(asm.R0, 32),
		asm.Mov.Reg(asm.R7, asm.R0),
	}, m.locate(), asm.Instructions{
		asm.LoadMem(asm.R9, asm.R8, 0, asm.Word),
	}, slices.Concat(body...), asm.Instructions{
		asm.Mov.Imm(asm.R0, 1).WithSymbol("done"), // 0 would hide the event from other users of perf
		asm.Return(),
	})
}

// newEvent starts an event of the group in R9 and the syscall in R2, unless the
// group is not recorded.
func newEvent() asm.Instructions {
	return asm.Instructions{
		asm.JEq.Imm(asm.R9, groupNone, "done").WithSymbol("event"),
		asm.JEq.Imm(asm.R9, groupStarter, "done"),
		asm.Mov.Imm(asm.R1, 0),
		asm.StoreMem(asm.RFP, zeroAt, asm.R1, asm.DWord),
		asm.StoreMem(asm.RFP, errnoAt, asm.R1, asm.DWord),
		asm.StoreMem(asm.RFP, errnoAt+8, asm.R1, asm.DWord),
		asm.StoreMem(asm.RFP, groupAt, asm.R9, asm.Word),
		asm.StoreMem(asm.RFP, numberAt, asm.R2, asm.Word),
	}
}

// count adds one to the event on the stack, or else to those dropped.
func (m recorderMaps) count() asm.Instructions {
	find := lookUp(m.events, groupAt)
	find[0] = find[0].WithSymbol("count")
	return slices.Concat(find, asm.Instructions{
		asm.JNE.Imm(asm.R0, 0, "add"),
		asm.LoadMapPtr(asm.R1, m.events.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, groupAt),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, zeroAt),
		asm.Mov.Imm(asm.R4, unix.BPF_NOEXIST), // another processor may be first
		asm.FnMapUpdateElem.Call(),
	}, lookUp(m.events, groupAt), asm.Instructions{
		asm.JNE.Imm(asm.R0, 0, "add"),
		asm.LoadMapValue(asm.R0, m.dropped.FD(), 0),
		asm.Mov.Imm(asm.R1, 1).WithSymbol("add"),
		asm.StoreXAdd(asm.R0, asm.R1, asm.DWord),
	})
}

// onFork gives a child its parent's group, so a recycled id inherits nothing.
func (m recorderMaps) onFork(childAt int16) asm.Instructions {
	return m.program(asm.Instructions{
		asm.JNE.Imm(asm.R9, groupStarter, "inherit"),
		asm.Mov.Imm(asm.R9, groupWorkload),
		asm.LoadMem(asm.R7, asm.R6, childAt, asm.Word).WithSymbol("inherit"),
	}, m.locate(), asm.Instructions{
		asm.StoreMem(asm.R8, 0, asm.R9, asm.Word),
	})
}

// onEnter notes a call. One that loads a filter starts a group instead, unless
// the workload makes it.
func (m recorderMaps) onEnter(numberField, argsField int16) asm.Instructions {
	return m.program(asm.Instructions{
		asm.LoadMem(asm.R2, asm.R6, numberField, asm.DWord),
		asm.LoadMem(asm.R3, asm.R6, argsField, asm.DWord),
		asm.LoadMem(asm.R4, asm.R6, argsField+8, asm.DWord),
		asm.LoadMem(asm.R5, asm.R6, argsField+16, asm.DWord),
		asm.JGE.Imm(asm.R9, groupWorkload, "event"),
		asm.JEq.Imm(asm.R5, 0, "event"), // libseccomp tests for flags with no program
		asm.JNE.Imm(asm.R2, unix.SYS_SECCOMP, "prctl"),
		asm.JEq.Imm(asm.R3, unix.SECCOMP_SET_MODE_FILTER, "loads"),
		asm.JNE.Imm(asm.R2, unix.SYS_PRCTL, "event").WithSymbol("prctl"),
		asm.JNE.Imm(asm.R3, unix.PR_SET_SECCOMP, "event"),
		asm.StoreMem(asm.R8, 0, asm.R7, asm.Word).WithSymbol("loads"),
		asm.Ja.Label("done"),
	}, newEvent(), asm.Instructions{
		asm.JEq.Imm(asm.R2, unix.SYS_CLONE, "flags"),
		asm.JEq.Imm(asm.R2, unix.SYS_UNSHARE, "flags"),
		asm.JEq.Imm(asm.R2, unix.SYS_SOCKET, "socket"),
		asm.JNE.Imm(asm.R2, unix.SYS_SOCKETPAIR, "count"),
		asm.And.Imm(asm.R4, SocketTypeMask).WithSymbol("socket"),
		asm.StoreMem(asm.RFP, argsAt+4, asm.R4, asm.Word),
		asm.StoreMem(asm.RFP, argsAt+8, asm.R5, asm.Word),
		asm.StoreMem(asm.RFP, argsAt, asm.R3, asm.Word).WithSymbol("flags"),
	}, m.count())
}

// onExit notes a failure. Unlike sys_enter, it also runs for a call that a
// filter has refused.
func (m recorderMaps) onExit(numberField, resultField int16) asm.Instructions {
	const maxErrno = 4095
	return m.program(asm.Instructions{
		asm.LoadMem(asm.R2, asm.R6, numberField, asm.DWord),
		asm.LoadMem(asm.R3, asm.R6, resultField, asm.DWord),
		asm.JSGE.Imm(asm.R3, 0, "done"),
		asm.JSLT.Imm(asm.R3, -maxErrno, "done"),
		asm.Neg.Imm(asm.R3, 0),
	}, newEvent(), asm.Instructions{
		asm.StoreMem(asm.RFP, errnoAt, asm.R3, asm.Word),
	}, m.count())
}
