package e2e

import "testing"

// Firecracker's jailer leaves its VMM an orphan in this way.
func TestAnOrphanIsNotADaemonsSandbox(t *testing.T) {
	const line = "exec 3<&0; (bwrap --unshare-all --ro-bind {} /p --proc /proc /p <&3 3<&- &) | cat"
	target := newShell(t).needNamespaces("bwrap").report(0, "audit", "--", "sh", "-c", line).Targets[0]
	expect(t, target, "layer/seccomp=stackable")
}
