package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/text/suggest"
)

const (
	podmanCaps = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"
	dockerCaps = podmanCaps + " AUDIT_WRITE MKNOD NET_RAW"
	allCaps    = dockerCaps + ` AUDIT_CONTROL AUDIT_READ BLOCK_SUSPEND BPF CHECKPOINT_RESTORE DAC_READ_SEARCH
		IPC_LOCK IPC_OWNER LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE NET_ADMIN NET_BROADCAST PERFMON
		SYSLOG SYS_ADMIN SYS_BOOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME
		SYS_TTY_CONFIG WAKE_ALARM`
)

// capabilities applies Options.Caps to an engine's defaults. The result is
// spelled as in a profile.
func capabilities(defaults, asked []string) (map[string]bool, error) {
	all := strings.Fields(allCaps)
	var added []string
	for _, word := range asked {
		switch name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(word)), "CAP_"); {
		case name == "NONE":
			defaults = nil
		case name == "ALL":
			added = append(added, all...)
		case slices.Contains(all, name):
			added = append(added, name)
		default:
			if meant := suggest.Nearest(name, all); meant != "" {
				return nil, fmt.Errorf("unknown capability %q; did you mean CAP_%s?", word, meant)
			}
			return nil, fmt.Errorf("unknown capability %q; capabilities(7) lists them", word)
		}
	}
	held := map[string]bool{}
	for _, name := range slices.Concat(defaults, added) {
		held["CAP_"+name] = true
	}
	return held, nil
}
