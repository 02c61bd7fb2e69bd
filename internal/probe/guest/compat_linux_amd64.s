#include "textflag.h"

// func compatCall(number uintptr, args *[6]uintptr) int32
TEXT ·compatCall(SB), NOSPLIT, $0-20
	MOVQ number+0(FP), AX
	MOVQ args+8(FP), R8
	MOVL 0(R8), BX
	MOVL 8(R8), CX
	MOVL 16(R8), DX
	MOVL 24(R8), SI
	MOVL 32(R8), DI
	INT  $0x80
	MOVL AX, ret+16(FP)
	RET
