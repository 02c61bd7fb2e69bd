package guest

import (
	"encoding/binary"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

func cpuid(leaf uint32) (eax, ebx, ecx, edx uint32)

func cpuFacts() []wire.Item {
	const (
		features, extended, extendedFeatures = 1, 0x80000000, 0x80000001
		firstBrand, lastBrand                = 0x80000002, 0x80000004
		vmx, svm                             = 1 << 5, 1 << 2
	)
	highest, _, _, _ := cpuid(extended)
	var brand []byte
	for leaf := uint32(firstBrand); leaf <= lastBrand && highest >= lastBrand; leaf++ {
		a, b, c, d := cpuid(leaf)
		for _, word := range []uint32{a, b, c, d} {
			brand = binary.LittleEndian.AppendUint32(brand, word)
		}
	}
	virtualization := ""
	if _, _, ecx, _ := cpuid(features); ecx&vmx != 0 {
		virtualization = "vmx"
	}
	if _, _, ecx, _ := cpuid(extendedFeatures); highest >= extendedFeatures && ecx&svm != 0 {
		virtualization = "svm"
	}
	return []wire.Item{
		{Name: "cpuid/brand", Data: []byte(strings.Trim(string(brand), " \x00"))},
		{Name: "cpuid/virtualization", Data: []byte(virtualization)},
	}
}
