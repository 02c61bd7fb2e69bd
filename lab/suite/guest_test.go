//go:build lab

package suite

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/initramfs"
)

// vmlinux is the lab host's own kernel, unpacked for the products' guests.
const vmlinux = "/srv/vmlinux"

var needVmlinux = shared(func() error {
	kernel, err := initramfs.MicroVMKernel("", runtime.GOARCH)
	if err != nil {
		return err
	}
	elf, err := kernel.Unpack()
	return errors.Join(err, os.WriteFile(vmlinux, elf, 0o644))
})

// busyboxRoot fills the working folder with a small system that has one user.
const busyboxRoot = `mkdir -p usr/bin etc proc sys dev run tmp root home/user; chmod 755 .; chmod 1777 tmp; chown 1000:1000 home/user
ln -s usr/bin bin; cp /usr/bin/busybox usr/bin; busybox --install -s usr/bin
printf '#!/bin/sh\nexec sh "$@"\n' >usr/bin/bash; chmod 755 usr/bin/bash
printf 'root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n' >etc/passwd; printf 'root:x:0:\nuser:x:1000:\n' >etc/group; : >etc/resolv.conf
`

// guestImage returns an initramfs that holds the given programs, and whose init
// ends in the script. There, "load NAME..." loads modules.
func guestImage(t *testing.T, script string, programs ...string) string {
	t.Helper()
	dir := t.TempDir()
	start := `#!/bin/sh
export PATH=/usr/bin
load() { for name; do insmod /modules/$name.ko; done; }
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev; mount -t cgroup2 cgroup2 /sys/fs/cgroup; hostname guest
`
	if err := os.WriteFile(dir+"/init", []byte(start+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	build := "cd " + dir + "\n" + busyboxRoot + "mkdir modules\n"
	for _, program := range programs {
		build += "cp " + program + " usr/bin\n"
	}
	root.sh(t, build+`for name in $(sed -n 's/^load //p' init); do busybox xzcat $(modinfo -n $name) >modules/$name.ko; done
		find . | cpio --quiet -o -H newc >../initrd`)
	return dir + "/../initrd"
}
