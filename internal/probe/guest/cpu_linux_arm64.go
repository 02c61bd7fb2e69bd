package guest

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

func midr() uint64

// cpuFacts reads MIDR_EL1, which names the processor as CPUID does on x86. The
// kernel emulates the instruction, and says so with HWCAP_CPUID.
func cpuFacts() []wire.Item {
	brand := wire.Item{Name: "cpuid/brand", Errno: "ENOSYS"}
	const atHWCAP, hwcapCPUID = 16, 1 << 11
	auxv, _ := unix.Auxv()
	for _, entry := range auxv {
		if entry[0] == atHWCAP && entry[1]&hwcapCPUID != 0 {
			brand = wire.Item{Name: brand.Name, Data: fmt.Appendf(nil, "MIDR %#x", midr())}
		}
	}
	return []wire.Item{brand, {Name: "cpuid/virtualization"}}
}
