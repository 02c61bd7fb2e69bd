package evidence

import (
	"strconv"
	"strings"
)

// capNames are in the order of their bits, as in linux/capability.h.
var capNames = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
	NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN
	SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
	WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// Names returns the capabilities without their CAP_, and the number of one that
// is newer than this build.
func (c Caps) Names() (names []string) {
	for bit := range 64 {
		switch {
		case c>>bit&1 == 0:
		case bit < len(capNames):
			names = append(names, capNames[bit])
		default:
			names = append(names, strconv.Itoa(bit))
		}
	}
	return names
}
