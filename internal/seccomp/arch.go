package seccomp

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Arch is a syscall convention. One kernel answers to several.
type Arch string

// The conventions. AMD64 and ARM64 are native; a process on them can also call
// through the others.
const (
	AMD64 Arch = "x86_64"
	X32   Arch = "x32"
	I386  Arch = "i386"
	ARM64 Arch = "aarch64"
	ARM   Arch = "arm"
)

// X32Bit marks an x32 syscall number. x32 shares AMD64's audit value.
const X32Bit = 0x40000000

// ParseArch returns the native architecture that Go, uname or libseccomp calls
// name.
func ParseArch(name string) (Arch, error) {
	switch strings.TrimPrefix(strings.ToLower(name), "scmp_arch_") {
	case "amd64", "x86_64", "x86-64":
		return AMD64, nil
	case "arm64", "aarch64":
		return ARM64, nil
	}
	return "", fmt.Errorf("architecture %q is not supported; use x86_64 (which covers x32 and i386) or aarch64 (which covers arm)", name)
}

// Family returns a, followed by the other conventions that its kernel may accept.
func (a Arch) Family() []Arch {
	switch a {
	case AMD64:
		return []Arch{AMD64, X32, I386}
	case ARM64:
		return []Arch{ARM64, ARM}
	}
	return []Arch{a}
}

// Audit returns the AUDIT_ARCH value that a filter sees in seccomp_data.arch.
func (a Arch) Audit() uint32 { return a.table().audit }

// Name returns the name of a syscall, or "syscall_N" for a number that this
// build does not know. An x32 number includes X32Bit.
func (a Arch) Name(number uint32) string {
	t := a.table()
	if name, ok := t.names[number]; ok {
		return name
	}
	return "syscall_" + strconv.Itoa(int(int32(number-t.base)))
}

// Number returns the number of a syscall, if a has it.
func (a Arch) Number(name string) (uint32, bool) {
	number, ok := a.table().numbers[name]
	return number, ok
}

// Syscalls returns how many syscalls this build knows on a.
func (a Arch) Syscalls() int { return len(a.table().sorted) }

type table struct {
	audit, base uint32
	sorted      []uint32
	names       map[uint32]string
	numbers     map[string]uint32
}

var tables = map[Arch]func() *table{
	AMD64: lazyTable(0xc000003e, 0, namesAMD64),
	X32:   lazyTable(0xc000003e, X32Bit, namesX32),
	I386:  lazyTable(0x40000003, 0, namesI386),
	ARM64: lazyTable(0xc00000b7, 0, namesARM64),
	ARM:   lazyTable(0x40000028, 0, namesARM),
}

func (a Arch) table() *table {
	if t, ok := tables[a]; ok {
		return t()
	}
	return &table{}
}

func lazyTable(audit, base uint32, list string) func() *table {
	return sync.OnceValue(func() *table {
		words := strings.Fields(list)
		t := &table{
			audit: audit, base: base,
			names:   make(map[uint32]string, len(words)),
			numbers: make(map[string]uint32, len(words)),
		}
		next := base
		for _, word := range words {
			if word[0] <= '9' {
				skip, _ := strconv.ParseUint(word, 10, 32)
				next = base + uint32(skip)
				continue
			}
			t.sorted = append(t.sorted, next)
			t.names[next], t.numbers[word] = word, next
			next++
		}
		return t
	})
}
