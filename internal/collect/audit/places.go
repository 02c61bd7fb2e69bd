package audit

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host/places"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// askAbout puts the host's landmarks into a plan.
func askAbout(plan *wire.Plan, landmarks []evidence.Landmark, host evidence.Readings) {
	const mostDisks = 16
	plan.Landmarks, plan.Linked, plan.HostDevices = places.Paths(landmarks), places.Linked(landmarks), places.Devices(landmarks)
	plan.Scans, plan.Disks = catalog.ImageScans(), nil
	for line := range strings.Lines(string(host.Item(catalog.DisksStep, catalog.DisksStep.Arg).Data)) {
		var major, minor uint32
		if _, err := fmt.Sscan(line, &major, &minor); err == nil && len(plan.Disks) < mostDisks {
			plan.Disks = append(plan.Disks, unix.Mkdev(major, minor))
		}
	}
}

// listenAbstract gives the probe an abstract socket of our own to connect to. Without
// one, the judge goes by the namespaces alone.
func (l *launch) listenAbstract() (stop func()) {
	listener, err := net.Listen("unix", "@"+l.plan.ProcessName())
	if err != nil {
		return func() {}
	}
	return func() { listener.Close() }
}

// addShares notes what a mediator's or a gofer's arguments say of what it serves.
func addShares(p *evidence.Process, m driver.Member, args []string) {
	if p.Name == "runsc-gofer" {
		p.MountInfo = m.MountTable()
	}
	for _, arg := range args {
		if p.PassesSockets = p.PassesSockets || hostSockets.MatchString(arg); strings.Contains(arg, "vhost-user-fs") || arg == "--fs" {
			p.SharesUnread = "a share is served by a virtiofsd, which was not read; inspect that process"
		}
		for _, held := range p.Held {
			// QEMU opens a share's folder alike, and refuses the writes itself.
			if options := strings.Split(arg, ","); slices.Contains(options, "path="+string(held.Data)) {
				held.Node.ReadOnly = held.Node.ReadOnly || slices.Contains(options, "readonly") || slices.Contains(options, "readonly=on")
			}
		}
	}
}

var hostSockets = regexp.MustCompile(`^--?(fsgofer-host-uds(=true)?|host-uds=(open|all))$`)
