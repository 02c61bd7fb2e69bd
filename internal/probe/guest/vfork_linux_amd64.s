#include "textflag.h"

// The child's calls write over the return address, so a register keeps it.
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ flags+0(FP), DI
	XORL SI, SI
	XORL DX, DX
	XORL R10, R10
	XORL R8, R8
	MOVL $56, AX // SYS_CLONE
	POPQ R9
	SYSCALL
	PUSHQ R9
	MOVQ AX, pid+8(FP)
	RET
