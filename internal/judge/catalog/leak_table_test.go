package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

func leakNamed(name string) catalog.Leak {
	return catalog.Leaks()[slices.IndexFunc(catalog.Leaks(), func(l catalog.Leak) bool { return l.Name == name })]
}

func TestWhatEachRouteMakesOfItsFile(t *testing.T) {
	const mounts = "1 0 0:30 / / rw - overlay overlay rw,upperdir=/var/lib/up\n2 1 8:1 /home/a/src /src rw - ext4 /dev/sda1 rw\n" +
		"3 1 0:4 /sys /proc/sys ro - proc proc rw\n4 1 0:9 /null /proc/kcore rw - tmpfs tmpfs rw\n"
	for _, tc := range []struct{ leak, route, content, want string }{
		{"cpuinfo-model", "/proc/cpuinfo", "processor\t: 0\nmodel name\t: Some  CPU\nmodel name\t: Other\n", "Some CPU"},
		{"cpuinfo-model", "/proc/cpuinfo", "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n", "0x41 0xd0c"},
		{"meminfo-total", "/proc/meminfo", "MemTotal:  800 kB\nMemFree: 1 kB\n", "800"},
		{"meminfo-total", "/sys/devices/system/node", "Node 0 MemTotal:  800 kB\n", "800"},
		{"uptime", "/proc/uptime", "12.5 40.1\n", "12.5"},
		{"interrupts", "/proc/interrupts", "CPU0\n 4: 9 IO-APIC 4-edge ttyS0\nNMI: 0 Non-maskable interrupts\n", "ttyS0"},
		{"modules", "/sys/module", "", "sda"},
		{"iomem", "/proc/iomem", "00000000-00000000 : System RAM\n", "System RAM"},
		{"partitions", "/proc/partitions", "major minor  #blocks  name\n\n 8 0 512 sda\n", "sda 512"},
		{"partitions", "/sys/class/block/*/size", "1024\n", "sda 512"},
		{"disk-size", "/sys/block/*/size", "0\n", ""},
		{"machine-id", "/etc/machine-id", "\n", ""},
		{"date-tz", "/etc/localtime", "TZif2\x00\x01\nCET-1CEST\n", "CET-1CEST"},
		{"mac-address", "/sys/class/net/*/address", "02:00:00:00:00:01\n", "020000000001"},
		{"ip-addr", "/proc/net/fib_trie", "|-- 192.0.2.0\n /24 link UNICAST\n|-- 192.0.2.7\n /32 host LOCAL\n", "192.0.2.7"},
		{"ip-addr", "/proc/net/if_inet6", "20010db8000000000000000000000001 02 40 00 80 eth0\nnonsense\n", "2001:db8::1"},
		{"ip-route", "netlink", "default  via 192.0.2.1\n", "default via 192.0.2.1"},
		{
			"ip-route", "/proc/net/route", "Iface\neth0 00000000 010200C0 3 0 0 0 00000000\neth0 000200C0 00000000 1 0 0 0 00FFFFFF\nnonsense\n",
			"default via 192.0.2.1|192.0.2.0/24",
		},
		{"arp-table", "/proc/net/arp", "IP\n192.0.2.1 0x1 0x2 02:00:00:00:00:01 * eth0\n192.0.2.9 0x1 0x0 00:00:00:00:00:00 * eth0\n", "192.0.2.1 020000000001"},
		{"self-mountinfo", "/proc/self/mountinfo", mounts, "0:30 / / overlay overlay|8:1 /home/a/src /src ext4 /dev/sda1"},
		{"host-paths", "/proc/self/mountinfo", mounts, "options /var/lib/up|8:1 /home/a/src"},
	} {
		routes := leakNamed(tc.leak).Routes
		route := routes[slices.IndexFunc(routes, func(r catalog.Route) bool { return r.Label == tc.route })]
		if got := strings.Join(route.Values(wire.Item{Name: "/sys/block/sda/size", Data: []byte(tc.content)}), "|"); got != tc.want {
			t.Errorf("%s through %s: got %q, want %q", tc.leak, tc.route, got, tc.want)
		}
	}
}

func TestWhichValuesAreTheHosts(t *testing.T) {
	const hostKernel, otherKernel = true, false
	for _, tc := range []struct {
		leak              string
		sameKernel        bool
		guest, host, want string
	}{
		{"machine-id", otherKernel, "a|b", "b|c", "b"},
		{"uptime", otherKernel, "98|101|105|x", "100|103", "101"},
		{"loadavg", hostKernel, "0 0 0.00 1/5 9", "0 0 0.01 1/500 9", "0 0 0.00 1/5 9"},
		{"loadavg", otherKernel, "0 0 0.00 1/5 9", "0 0 0.01 1/500 9", ""},
		{"loadavg", otherKernel, "0 0 3.00 1/5 9|0 0 2.00 1/5 9", "0 0 3.01 1/500 9", "0 0 3.00 1/5 9"},
		{"ip-route", hostKernel, "10.0.0.0/24", "10.0.0.0/24|default via 192.0.2.1", ""},
		{"ip-route", hostKernel, "10.0.0.0/24", "10.0.0.0/24", "10.0.0.0/24"},
		{"host-paths", hostKernel, "8:1 /home/a|0:77 /own", "8:1", "8:1 /home/a"},
		{"host-paths", otherKernel, "8:1 /home/a|8:1 /tmp/sandgauge-abcdefghijklmnop/p", "8:1", "8:1 /tmp/sandgauge-abcdefghijklmnop/p"},
	} {
		sides := catalog.Sides{Guest: strings.Split(tc.guest, "|"), Before: strings.Split(tc.host, "|"), HostKernel: tc.sameKernel}
		if got := strings.Join(leakNamed(tc.leak).Matches(sides), "|"); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestValuesThatProveNothing(t *testing.T) {
	for _, tc := range []struct{ leak, trivial, telling string }{
		{"dmi-board-serial", "To Be Filled By O.E.M.", "PF1ABCDE"},
		{"hostname-cmd", "localhost", "build-7"},
		{"ip-addr", "127.0.0.1", "192.0.2.7"},
		{"date-tz", "Etc/UTC", "Europe/Oslo"},
	} {
		if l := leakNamed(tc.leak); !l.Trivial(tc.trivial) || l.Trivial(tc.telling) {
			t.Errorf("%+v", tc)
		}
	}
}

func TestWhyAFactLeaks(t *testing.T) {
	for _, tc := range []struct {
		leak   string
		kernel report.Kernel
		want   string
	}{
		{"uptime", report.HostKernel, "shared-kernel"},
		{"uptime", report.EngineKernel, "emulation-gap"},
		{"machine-id", report.HostKernel, "sandbox-configuration"},
		{"machine-id", report.GuestKernel, "vmm-configuration"},
	} {
		if cause, fix := leakNamed(tc.leak).Cause(tc.kernel); cause != tc.want || fix == "" {
			t.Errorf("%+v: got %q, %q", tc, cause, fix)
		}
	}
}

func TestEveryRouteIsRead(t *testing.T) {
	guest, host := catalog.GuestSteps(), catalog.HostSteps()
	for _, l := range catalog.Leaks() {
		if slices.ContainsFunc(l.Routes, func(r catalog.Route) bool { return !slices.Contains(guest, r.Step) }) ||
			slices.ContainsFunc(l.HostRoutes(), func(r catalog.Route) bool { return !slices.Contains(host, r.Step) }) {
			t.Errorf("%s has a route that no step reads", l.Name)
		}
	}
}

func TestEveryCheckIsDescribedOnce(t *testing.T) {
	for _, e := range catalog.All() {
		found, ok := catalog.Lookup(e.ID)
		if !ok || found.What != e.What || e.What == "" || e.Why == "" {
			t.Errorf("%s: %+v", e.ID, found)
		}
		if _, ranked := e.Scale.Rank(report.Unmeasured); ranked {
			t.Errorf("%s gives unmeasured a place on its scale", e.ID)
		}
	}
	if e, ok := catalog.Lookup("cve/CVE-2026-1"); !ok || e.ID != "cve/*" {
		t.Errorf("a member of a family of data: got %q", e.ID)
	}
	if _, ok := catalog.Lookup("leak/uptiem"); ok {
		t.Error("a typing error is a check")
	}
}

// A guest's value that the host gained during the launch would else read as the guest's own.
func TestWhatMovesIsReadTwice(t *testing.T) {
	later := catalog.LaterHostSteps()
	for _, name := range []string{
		"uptime", "loadavg", "meminfo-total", "modules", "self-mountinfo", "host-paths", "partitions", "diskstats", "ip-addr", "ip-route", "arp-table", "mac-address",
	} {
		if !slices.ContainsFunc(leakNamed(name).HostRoutes(), func(r catalog.Route) bool { return slices.Contains(later, r.Step) }) {
			t.Errorf("%s is read only before the launch", name)
		}
	}
}
