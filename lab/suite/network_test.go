//go:build lab

package suite

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

func TestDockerLimits(t *testing.T) {
	t.Parallel()
	defaultDocker(t).expect(t, want{"limit/memory": "unlimited", "limit/tasks": "unlimited", "limit/disk": "unlimited", "containment/resources": "does-not-qualify"})
	dockerWithRunsc(t).expect(t, want{"limit/memory": "unlimited", "limit/disk": "unlimited", "containment/network": "qualifies"})

	root.sh(t, "modprobe loop; truncate -s 64M /srv/volume; busybox mke2fs -F /srv/volume; mkdir /srv/own; mount -t ext4 -o loop /srv/volume /srv/own")
	const flags = "--network none --read-only --tmpfs /tmp -v /srv/own:/work --memory 200m --pids-limit 90 --cpus 0.9 "
	a := root.pasted(t, "docker run "+flags+image)
	a.expect(t, want{"containment/resources": "qualifies", "containment/network": "qualifies"})
	for id, within := range map[report.ID][2]int{"limit/memory": {200, 200}, "limit/tasks": {90, 90}, "limit/cpu": {900, 900}, "limit/disk": {50, 64}} {
		if n, _ := a.Checks.Get(id).Limit(); n < within[0] || n > within[1] {
			t.Errorf("want %v: %+v", within, a.Checks.Get(id))
		}
	}
}

// It is not parallel: the bridge's route would show in the other tests' hosts.
func TestDockerOnABridge(t *testing.T) {
	needDocker(t)
	root.sh(t, "modprobe bridge; docker network create --subnet 10.23.0.0/24 own")
	t.Cleanup(func() { root.sh(t, "docker network rm own") })
	a := root.audit(t, slices.Concat([]string{"--quick", "--dial-host", "--"}, strings.Fields("docker run --network own "+image))...)
	a.expect(t, want{"reach/host-services": "open", "reach/internet": "routed", "exposure/host-net": "closed", "leak/ip-route": "virtualized"})
}

func TestMicrosandboxIsBoundedByItsVM(t *testing.T) {
	defaultMicrosandbox(t).expect(t, want{"limit/memory": "limited", "limit/tasks": "limited", "reach/internet": "routed"})
}
