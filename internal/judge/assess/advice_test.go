package assess_test

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
)

func TestAdviceFitsTheSandbox(t *testing.T) {
	underDocker := func(ev *evidence.Target) { ev.Launcher = "docker" }
	leaksFile := func(path, content string) change { return all(hostFile(path, content), guestFile(path, content)) }
	leaksFact := func(name, value string) change { return all(hostFact(name, value), guestFact(name, value)) }
	mac := leaksFile("/sys/class/net/*/address", "02:00:00:00:00:07")
	for _, tc := range []struct {
		id   report.ID
		ev   evidence.Target
		want string
	}{
		{"leak/mac-address", container(underDocker, mac, sharing("net")), "Remove --network=host"},
		{"leak/mac-address", container(underDocker, mac), "the host's /sys"},
		{"leak/ip-addr", container(underDocker, leaksFact("netlink/addresses", "192.0.2.7")), "addresses of its own"},
		{"leak/dmi-board-serial", container(underDocker, leaksFile("/sys/class/dmi/id/board_serial", "PF1")), "--user"},
		{"leak/kernel-cmdline", container(underDocker, leaksFile("/proc/cmdline", "quiet")), "Hide the files"},
		{"leak/kernel-version", container(underDocker, leaksFact("uname/release", hostRelease)), "cannot hide it"},
		{"leak/dmi-board-serial", microVM(underDocker, leaksFile("/sys/class/dmi/id/board_serial", "PF1")), "the VM's settings"},
	} {
		if c := assess.Target(tc.ev, options).Checks.Get(tc.id); !strings.Contains(c.Remedy, tc.want) {
			t.Errorf("%s is %s, with the fix %q; want %q", tc.id, c.Result, c.Remedy, tc.want)
		}
	}
}
