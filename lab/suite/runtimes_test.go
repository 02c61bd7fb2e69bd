//go:build lab

package suite

import "testing"

// crun refuses a host with hybrid cgroups, so it may start nowhere else.
func TestCrun(t *testing.T) {
	t.Parallel()
	root.audit(t, "--quick", "crun").expect(t, want{
		"engine/name": "crun", "engine/class": "container", "engine/kernel": "host",
		"leak/dmi-product-name": "leak", "leak/dmi-board-serial": "leak", "leak/disk-serial": "leak", "leak/hostname-cmd": "virtualized",
		"layer/seccomp": "off", "layer/apparmor": "off", "layer/selinux": "skipped", "layer/no-new-privs": "applied",
	})
}
