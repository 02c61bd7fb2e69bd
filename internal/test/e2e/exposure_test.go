package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

func listen(t *testing.T, path string) string {
	t.Helper()
	l, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return path
}

func TestExposures(t *testing.T) {
	dir := tempDir(t)
	home := filepath.Dir(filepath.Dir(writeFile(t, dir+"/home/.ssh/key", "")))
	writeFile(t, home+"/project/main.go", "")
	writeFile(t, dir+"/account/token", "")
	writeFile(t, dir+"/account/ca.crt", "")
	writeFile(t, dir+"/run/containerd/keep", "")
	containerd, custom, harmless := listen(t, dir+"/run/containerd/containerd.sock"), listen(t, dir+"/d"), listen(t, dir+"/log.sock")

	for _, tc := range []struct {
		name, flags string
		want        []string
		grave       bool
	}{
		{"root", "--bind / /host", []string{"host-root=open", "home=open"}, true},
		{"root, deep and with /proc", "--proc /proc --remount-ro /proc --bind / /a/b/c/d", []string{"host-root=open"}, true},
		{"read-only root", "--ro-bind / /host", []string{"host-root=open", "host-disk=closed", "kernel-settings=closed"}, false},
		{"read-only /usr", "--ro-bind /usr /usr", []string{"host-root=closed", "home=closed"}, false},
		{"home", "--ro-bind " + home + " /h", []string{"home=open", "host-root=closed"}, false},
		{"keys alone", "--ro-bind " + home + "/.ssh /k", []string{"home=open"}, false},
		{"project in a home", "--bind " + home + "/project /work", []string{"home=closed"}, false},
		{"socket renamed and read-only", "--ro-bind " + containerd + " /x/innocent", []string{"runtime-socket=open"}, true},
		{"socket in a folder", "--ro-bind " + dir + "/run /mnt", []string{"runtime-socket=open"}, true},
		{"socket of DOCKER_HOST", "--bind " + custom + " /s", []string{"runtime-socket=open"}, true},
		{"another socket", "--bind " + harmless + " /s", []string{"runtime-socket=closed"}, false},
		{"token", "--ro-bind " + dir + "/account /t", []string{"cluster-token=open"}, false},
		{"network", "--share-net", []string{"host-net=open", "host-pid=closed"}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newShell(t).needNamespaces("bwrap").inNamespace("")
			s.env = append(s.env, "HOME="+home)
			if strings.Contains(tc.name, "DOCKER_HOST") {
				s.env = append(s.env, "DOCKER_HOST=unix://"+custom)
			}
			got := s.audit(bwrap(strings.Fields(tc.flags)...)...)
			for _, want := range tc.want {
				expect(t, got, "exposure/"+want)
			}
			first, _, _ := strings.Cut(tc.want[0], "=")
			if c := got.Checks.Get(report.ID("exposure/" + first)); c.Grave != tc.grave {
				t.Errorf("grave is %v: %s", c.Grave, c.Reason)
			}
		})
	}
}

func TestExposuresOfRoot(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap", "mknod").inNamespace("mkdir -p dev && mount -t tmpfs none dev && mknod dev/disk b 7 200")
	line := func(flags string) []string {
		return strings.Fields("-- bwrap " + flags + " --ro-bind {} /p /p")
	}
	expect(t, s.audit(line("--unshare-net")...), "exposure/host-pid=open", "exposure/dangerous-caps=open", "exposure/privileged=open", "layer/cap-drop=off")
	expect(t, s.audit(line("--unshare-pid --cap-drop ALL --cap-add CAP_SYS_MODULE")...), "exposure/dangerous-caps=open", "exposure/privileged=closed")
	expect(t, s.audit(line("--unshare-all --cap-drop ALL --proc /proc")...),
		"exposure/kernel-settings=open", "primitive/proc_sys_kernel_printk_w=reachable", "layer/user-ns=off")
	expect(t, s.audit(line("--unshare-all --ro-bind / /host --bind /etc /host/etc")...), "exposure/host-root=open", "matrix/escape=does-not-qualify")
	expect(t, s.audit(line("--unshare-pid --cap-drop ALL --ro-bind /proc /host/proc")...), "exposure/host-pid=open")
	expect(t, s.audit(line("--unshare-pid --cap-drop ALL --proc /proc --bind /etc/passwd /users")...), "exposure/host-pid=closed", "exposure/host-root=open")
	expect(t, s.audit(line("--unshare-all --dev-bind dev /d")...), "exposure/host-disk=open")
	expect(t, s.audit(line("--unshare-all --bind dev /d")...), "exposure/host-disk=closed") // mounted nodev
}

func TestSocketsOfSystemd(t *testing.T) {
	needRoot(t)
	run := tempDir(t)
	for _, name := range []string{"user/1000/bus", "dbus/system_bus_socket", "other/bus"} {
		writeFile(t, filepath.Dir(run+"/"+name)+"/keep", "")
		if err := os.Chmod(listen(t, run+"/"+name), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	s := newShell(t).needNamespaces("bwrap", "setpriv").inNamespace("mount --bind " + run + " /run")
	expect(t, s.audit(bwrap("--ro-bind", "/run/dbus", "/d")...), "exposure/runtime-socket=open")

	s.prefix = append(s.prefix, "setpriv", "--reuid=61000", "--regid=61000", "--clear-groups")
	for mounted, want := range map[string]string{"/": "open", "/run/user/1000/bus": "open", "/run/dbus": "closed", "/run/other": "closed"} {
		expect(t, s.audit(bwrap("--ro-bind", mounted, "/x")...), "exposure/runtime-socket="+want)
	}

	// The system bus obeys a workload that can become root.
	s = newShell(t).inNamespace("mount -t tmpfs none /run; mkdir /run/dbus; mount --bind " + run + "/dbus /run/dbus")
	plain := strings.Fields("-- setpriv --reuid=61000 --regid=61000 --clear-groups")
	expect(t, s.audit(plain...), "exposure/runtime-socket=open")
	expect(t, s.audit(append(plain, "--no-new-privs")...), "exposure/runtime-socket=closed")
}

func TestLeakedDescriptorOfTheRoot(t *testing.T) {
	s := newShell(t).needNamespaces("bwrap")
	root, err := os.Open("/")
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	s.files = []*os.File{root}
	expect(t, s.audit(bwrap()...), "exposure/host-root=open")
}

// The node has KVM's numbers on a nodev mount, so nothing could open the device.
func TestNoKVMIsHonoured(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap", "mknod").inNamespace("mkdir dev && mount -t tmpfs -o nodev none dev && mknod dev/kvm c 10 232")
	got := s.audit(bwrap("--bind", "dev", "/dev")...)
	expect(t, got, "primitive/dev_kvm=unmeasured", "exposure/nested-kvm=unmeasured")
	if count := got.Checks.Get("surface/primitives"); count.Value != nil || *count.Max != *count.Min+1 {
		t.Errorf("the count is no interval: %+v", count)
	}
}

// The test's namespaces are the host, so its identifiers can be planted.
func TestPlantedIdentifiers(t *testing.T) {
	const plant = `
hostname planted-host-name
ip link add planted0 type veth peer name planted1
ip link set planted0 address 02:aa:bb:cc:dd:ee up
ip link set planted1 up
ip address add 192.0.2.7/24 dev planted0
ip route add default via 192.0.2.1
ip neighbour add 192.0.2.1 lladdr 02:11:22:33:44:55 dev planted0
mount -t sysfs none /sys
mkdir -p class/dmi/id block/vdz/device
echo Planted Product > class/dmi/id/product_name
echo PLANTED-BOARD > class/dmi/id/board_serial
echo 5a5a5a5a-planted > class/dmi/id/product_uuid
echo PLANTED-VIRTIO > block/vdz/serial
echo PLANTED-DISK > block/vdz/device/serial
echo Planted Model > block/vdz/device/model
echo 12345 > block/vdz/size
mount --bind class /sys/class
mount --bind block /sys/block
mkdir -p etc
echo 0123456789planted > etc/machine-id
echo planted-host-name > etc/hostname
echo Europe/Planted > etc/timezone
mount --bind etc /etc`
	need(t, "bwrap", "ip", "hostname")
	s := newShell(t).inNamespace(plant)
	planted := []string{
		"dmi-product-name", "dmi-board-serial", "dmi-product-uuid", "virtio-serial", "disk-serial", "disk-model", "disk-size", "machine-id",
		"etc-hostname", "hostname-cmd", "date-tz", "ip-addr", "ip-route", "arp-table", "mac-address",
	}
	open := bwrap("--share-net", "--ro-bind", "/sys", "/sys", "--ro-bind", "/etc", "/etc")
	leaky, tight := s.audit(open...), s.audit(bwrap("--hostname", "other")...)
	for _, name := range planted {
		expect(t, leaky, "leak/"+name+"=leak")
		expect(t, tight, "leak/"+name+"=unreadable|virtualized|inconclusive")
	}

	for _, format := range []string{"text", "json"} {
		r := s.run(append([]string{"audit", "--quick", "--verbose", "--format", format, "--evidence", "raw.json"}, open...)...)
		for _, value := range []string{"planted", "192.0.2", "aabbcc", "aa:bb"} {
			if strings.Contains(strings.ToLower(r.stdout), value) {
				t.Errorf("the %s report holds %q", format, value)
			}
		}
	}
	if st, err := os.Stat(s.dir + "/raw.json"); err != nil || st.Mode().Perm() != 0o600 {
		t.Errorf("evidence: %v, %v", st, err)
	}
	if r := s.run("report", "raw.json", "--show-values", "--verbose"); !r.says("PLANTED-BOARD") {
		t.Errorf("--show-values shows none:\n%v", r)
	}
}
