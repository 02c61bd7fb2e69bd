package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// QEMU is the one engine whose advisories go by the devices of the VM.
const QEMU = "qemu"

// qemuDisplays maps the values of -vga to their devices.
var qemuDisplays = map[string]string{"std": "vga", "virtio": "virtio-vga", "cirrus": "cirrus-vga", "vmware": "vmware-svga", "qxl": "qxl-vga"}

// QEMUDevices returns the devices that a command line of QEMU gives its guest, by
// qemu(1). Beside those that it names, a machine has some of its own.
func QEMUDevices(args []string) *report.Devices {
	vm := &report.Devices{}
	add := func(name string) {
		if name != "" {
			vm.Names = append(vm.Names, strings.ToLower(name))
		}
	}
	if len(args) == 0 {
		return &report.Devices{Partial: true}
	}
	pc, machine := !strings.Contains(args[0], "aarch64"), ""
	card, bus := "e1000", "ide" // on q35 the card is an e1000e, which is a relative
	if !pc {
		card, bus = "virtio-net", "virtio"
	}
	defaults, ownVGA, ownNetwork := true, false, false
	for i, arg := range args {
		option, value := strings.TrimLeft(arg, "-"), ""
		if option == arg {
			continue
		} else if i+1 < len(args) {
			value = args[i+1]
		}
		switch option {
		case "nodefaults":
			defaults = false
		case "M", "machine":
			machine += "," + value
		case "device":
			add(qemuProperty(value, "driver", true))
		case "vga":
			add(qemuDisplays[value])
			ownVGA = true
		case "nic", "net":
			if ownNetwork = true; option == "nic" && value != "none" || strings.HasPrefix(value, "nic") {
				model := cmp.Or(qemuProperty(value, "model", false), card)
				add(cmp.Or(map[string]string{"virtio": "virtio-net"}[model], model))
			}
		case "netdev":
			ownNetwork = true
		case "drive":
			add(map[string]string{"virtio": "virtio-blk", "scsi": "lsi53c895a"}[cmp.Or(qemuProperty(value, "if", false), bus)])
		case "virtfs":
			add("virtio-9p")
		case "audio":
			add(strings.Replace(qemuProperty(value, "model", false), "virtio", "virtio-sound", 1))
		case "usb", "usbdevice":
			add("xhci") // or an older controller, by the machine
		case "readconfig", "qmp", "qmp-pretty", "mon", "monitor": // a file can add devices, and a monitor plug them in
			vm.Partial = vm.Partial || value != "none"
		}
	}
	micro := strings.Contains(machine, "microvm")
	if pc {
		add("kvmvapic")
	}
	if !pc || micro {
		add("virtio-mmio")
	}
	if defaults && !ownVGA && pc && !micro {
		add("vga")
	}
	if defaults && !ownNetwork && !micro {
		add(card)
	}
	slices.Sort(vm.Names)
	vm.Names = slices.Compact(vm.Names)
	return vm
}

// qemuProperty returns one property of an option's value, which is JSON or a list
// of KEY=VALUE. An implied one may come first, without its key.
func qemuProperty(value, key string, implied bool) string {
	if _, rest, ok := strings.Cut(value, `"`+key+`"`); ok && strings.HasPrefix(value, "{") {
		name, _, _ := strings.Cut(strings.TrimLeft(rest, `: "`), `"`)
		return name
	}
	for i, part := range strings.Split(value, ",") {
		if name, ok := strings.CutPrefix(part, key+"="); ok || implied && i == 0 && !strings.Contains(part, "=") {
			return name
		}
	}
	return ""
}
