package guest

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// allowedDevices are the only devices that the probe opens. Opening others can
// have effects: a watchdog arms, a tape rewinds, a serial line hangs up.
var allowedDevices = []string{
	"1:3", "1:5", "1:7", "1:8", "1:9", // null, zero, full, random, urandom
	"5:2", // ptmx
	wire.DeviceKVM, wire.DeviceFUSE, wire.DeviceTUN,
}

// maxNodes is how many nodes of one device are tried. A second may sit on a
// mount that allows what the first refuses.
const maxNodes = 8

type ioctl struct {
	name    string
	request uintptr
}

// ioctlCatalogue is the paper's ten commands. They read, or set a flag on the
// descriptor itself.
var ioctlCatalogue = []ioctl{
	{"FIONREAD", unix.TIOCINQ}, {"FIONBIO", 0x5421}, {"FIOCLEX", 0x5451}, {"FIONCLEX", 0x5450},
	{"FIOQSIZE", 0x5460}, {"TIOCGWINSZ", unix.TIOCGWINSZ}, {"TCGETS", unix.TCGETS},
	{"BLKGETSIZE", unix.BLKGETSIZE}, {"BLKSSZGET", unix.BLKSSZGET}, {"_IOC_NULL", 0},
}

func devices(chars []wire.Item, noKVM bool) []wire.Item {
	b := newBatch()
	defer b.free()
	scratch := address(&b.bytes(256)[0])

	type device struct {
		wire.Item
		open   *call
		names  []string
		ioctls []*call
	}
	var list []*device
	nodes := map[string]int{}
	for _, c := range chars {
		number := c.Node.Device
		if nodes[number]++; !slices.Contains(allowedDevices, number) || nodes[number] > maxNodes {
			continue
		}
		d := &device{Item: c}
		list = append(list, d)
		if number == wire.DeviceKVM && noKVM {
			d.Untried = "SANDGAUGE_NO_KVM forbids opening it"
			continue
		}
		cwd := unix.AT_FDCWD
		d.open = b.add(unix.SYS_OPENAT, uintptr(cwd), b.text(c.Name), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
		send := func(name string, request, arg uintptr) {
			d.names = append(d.names, name)
			d.ioctls = append(d.ioctls, b.on(d.open, unix.SYS_IOCTL, request, arg))
		}
		if number == wire.DeviceKVM {
			// These tell a live device from a stub. KVM_CREATE_VM is never sent.
			const capNrVCPUs = 9
			send("KVM_GET_API_VERSION", 0xae00, 0)
			send("KVM_GET_VCPU_MMAP_SIZE", 0xae04, 0)
			send("KVM_CAP_NR_VCPUS", 0xae03, capNrVCPUs)
		}
		for _, c := range ioctlCatalogue {
			send(c.name, c.request, scratch)
		}
		b.on(d.open, unix.SYS_CLOSE)
	}
	b.runHarmless()

	items := []wire.Item{{Name: wire.CharDevices, Value: int64(len(chars))}}
	for _, d := range list {
		item := d.Item
		if d.open != nil {
			item = b.outcome(d.Name, d.open)
			item.Node, item.Void = d.Node, item.OK() && d.open.ret == 0
		}
		if item.OK() {
			for i, c := range d.ioctls {
				answer := b.outcome(d.names[i], c)
				if answer.OK() {
					answer.Value = int64(c.ret)
				}
				item.Items = append(item.Items, answer)
			}
		}
		items = append(items, item)
	}
	return items
}
