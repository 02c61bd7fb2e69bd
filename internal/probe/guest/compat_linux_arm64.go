package guest

// A 64-bit Arm program cannot make 32-bit calls.

const compatMemory = 0

var compatNumbers map[uintptr]uintptr

//go:nosplit
func compatCall(uintptr, *[6]uintptr) int32 { return 0 }
