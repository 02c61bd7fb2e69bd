package guest

import (
	"fmt"

	"golang.org/x/sys/cpu"

	"github.com/sandgauge/sandgauge/internal/wire"
)

func midr() uint64

// cpuFacts reads MIDR_EL1, which names the processor as CPUID does on x86. The
// kernel emulates the instruction, and says so with HWCAP_CPUID.
func cpuFacts() []wire.Item {
	brand := wire.Item{Name: "cpuid/brand", Errno: "ENOSYS"}
	if cpu.ARM64.HasCPUID {
		brand = wire.Item{Name: brand.Name, Data: fmt.Appendf(nil, "MIDR %#x", midr())}
	}
	return []wire.Item{brand, {Name: "cpuid/virtualization"}}
}
