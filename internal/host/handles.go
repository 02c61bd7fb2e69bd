package host

import (
	"os"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// handles returns what a VMM has open of KVM and of TAP devices, or nil if we may
// not look.
func handles(pid int) *evidence.Handles {
	var h *evidence.Handles
	for _, fd := range numberedEntries(procPath(pid, "fd")) {
		target, err := os.Readlink(procPath(pid, "fd/"+strconv.Itoa(fd)))
		if err != nil {
			continue
		}
		if h == nil {
			h = &evidence.Handles{}
		}
		h.KVM = h.KVM || strings.HasPrefix(target, "anon_inode:kvm-v") // kvm-vm, or kvm-vcpu:N
		// A jail's nodes show under its own folder. /dev/tapN is a macvtap.
		h.TAP = h.TAP || strings.Contains(target, "/dev/net/tun") || strings.Contains(target, "/dev/tap")
	}
	return h
}
