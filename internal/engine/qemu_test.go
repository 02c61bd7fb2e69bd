package engine

import (
	"strings"
	"testing"
)

func TestQEMUDevices(t *testing.T) {
	for line, want := range map[string]string{
		"":                                 "e1000 kvmvapic vga",
		"-nodefaults -nic none":            "kvmvapic",
		"-vga none -nic user,model=virtio": "kvmvapic virtio-net",
		"-vga virtio -netdev user,id=n":    "kvmvapic virtio-vga",
		"-M microvm -drive file=a,if=virtio --device virtio-9p-device,fsdev=f": "kvmvapic virtio-9p-device virtio-blk virtio-mmio",
		`-nodefaults -device {"driver":"qemu-xhci","id":"u"} -mon chardev=m`:   "kvmvapic qemu-xhci ...",
		"-nodefaults -device id=x,driver=VGA -virtfs local,path=/":             "kvmvapic vga virtio-9p",
		"-nodefaults -monitor none":                                            "kvmvapic",
		"-nodefaults -readconfig cfg":                                          "kvmvapic ...",
	} {
		vm := QEMUDevices(strings.Fields("qemu-system-x86_64 " + line))
		got := strings.Join(vm.Names, " ")
		if vm.Partial {
			got += " ..."
		}
		if got != want {
			t.Errorf("%s: %s, want %s", line, got, want)
		}
	}
}
