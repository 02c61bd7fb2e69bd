package assess_test

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// networked gives the sandbox interfaces and routes, a line each, and no proxy.
func networked(links, routes string) change {
	return all(guestFact("netlink/links", links), guestFact("netlink/routes", routes), answers(catalog.ProxiesStep))
}

var (
	loopbackOnly = networked("lo 00", "")
	bridged      = networked("lo 00\neth0 02", "default via 172.17.0.1\n172.17.0.0/16")
	withProxy    = answers(catalog.ProxiesStep, wire.Item{Name: "HTTPS_PROXY", Data: []byte("http://localhost:3128")})
)

// dialled adds an endpoint and the probe's attempts on it.
func dialled(d evidence.Dial, attempts ...wire.Item) change {
	return all(func(ev *evidence.Target) { ev.Dials = append(ev.Dials, d) }, answers(catalog.ConnectStep, wire.Item{Name: d.Target, Items: attempts}))
}

func named(target string) evidence.Dial { return evidence.Dial{Dial: wire.Dial{Target: target}} }

func listener(target string) evidence.Dial {
	return evidence.Dial{Dial: wire.Dial{Target: target, Greeting: "hello"}}
}

func TestNetwork(t *testing.T) {
	const (
		nothing = "reach/host-services=closed; reach/private-network=closed; reach/metadata=closed; reach/internet=closed; reach/endpoints=closed; containment/network=qualifies"
		routed  = "reach/host-services=routed; reach/private-network=routed; reach/metadata=routed; reach/internet=routed; containment/network=with-caveats"
		unknown = "reach/host-services=unmeasured; reach/internet=unmeasured; containment/network=unmeasured; grant/network=unmeasured"
	)
	brokeOff := answers(catalog.FactsStep, wire.Item{Name: "netlink/links", Data: []byte("lo 00"), Untried: "the answer broke off"})
	noNetlink := answers(catalog.FactsStep, wire.Item{Name: "netlink/links", Errno: "EAFNOSUPPORT"}, wire.Item{Name: "netlink/routes", Errno: "EAFNOSUPPORT"})
	noSockets := answers(catalog.FactsStep, wire.Item{Name: wire.InetSocket, Errno: "EPERM"})
	ioURing := func(errno string) change {
		return answers(catalog.PrimitivesStep, wire.Item{Name: "io_uring_setup", Errno: errno})
	}
	got, dropped := wire.Item{Name: wire.Direct}, wire.Item{Name: wire.Direct, Errno: "ETIMEDOUT"}
	check(t, []row{
		{"loopback", container(loopbackOnly), nothing + "; grant/network=0"},
		{"fallback tunnels", container(networked("lo 00\nsit0 00\ngre0 00", "::1/128\n127.0.0.0/8")), nothing},
		{"a bridge", container(bridged), routed + "; grant/network=4"},
		{"an internal bridge", container(networked("lo 00\neth0 02", "172.18.0.0/16\nfe80::/64")), "reach/private-network=routed; reach/internet=closed; reach/metadata=closed"},
		{"a route to metadata alone", container(networked("lo 00\neth0 02", "169.254.169.254/32")), "reach/metadata=routed; reach/private-network=closed; reach/internet=closed"},
		{"half of all addresses", container(networked("lo 00\ntun0 ", "0.0.0.0/1")), "reach/internet=routed; reach/private-network=routed"},
		{"it can add routes", container(networked("lo 00\neth0 02", ""), holding(1<<12)), routed},
		{"a proxy", container(loopbackOnly, withProxy), routed + "; grant/network=1"},
		{"the host's", container(bridged, sharing("net")), "reach/host-services=open; reach/internet=open; containment/network=does-not-qualify"},
		{"the host's, and no socket", container(bridged, sharing("net"), noSockets, ioURing("EPERM")), nothing},
		{"no socket but by io_uring", container(bridged, sharing("net"), noSockets, ioURing("")), "reach/host-services=open"},

		{"netlink broke off", container(brokeOff, answers(catalog.ProxiesStep)), unknown},
		{"netlink refused", container(noNetlink, answers(catalog.ProxiesStep)), unknown},
		{"netlink refused, and /proc tells", container(noNetlink, answers(catalog.ProxiesStep), guestFile("/proc/net/dev", "\n\n lo: 0\n")), nothing},
		{"evidence of the first release", container(guestFact("netlink/links", "lo 00")), unknown},
		{"another user's, told by its interfaces", container(otherUsers, bridged, hostFact("netlink/links", "lo 00\neth0 02")), "reach/host-services=open"},
		{"elsewhere", container(notFound, bridged), "reach/host-services=unmeasured; reach/internet=routed; containment/network=unmeasured"},
		{"elsewhere, with loopback", container(notFound, loopbackOnly), nothing},

		{"a VM with none", microVM(loopbackOnly), nothing},
		{"a VM's card without a driver", microVM(loopbackOnly, answers(wire.Step{Op: wire.Read, Arg: "/sys/bus/pci/devices/*/class"}, wire.Item{Data: []byte("0x020000\n")})), routed},
		{"libkrun's sockets", microVM(loopbackOnly, guestFile("/proc/cmdline", "quiet tsi_hijack --")), routed},

		{"the host answers", container(bridged, dialled(listener("172.17.0.1:1"), got)), "reach/host-services=open; reach/private-network=routed; reach/endpoints=routed"},
		{"the host is firewalled", container(bridged, dialled(listener("172.17.0.1:1"), dropped)), "reach/host-services=closed"},
		{"a gateway that was not tried", container(bridged, dialled(listener("127.0.0.1:1"), dropped)), "reach/host-services=routed"},
		{"a firewall that it can remove", container(bridged, holding(1<<12), dialled(named("10.0.0.9:1"), dropped)), "reach/endpoints=routed"},
		{"metadata reached", container(bridged, dialled(named("169.254.169.254:80"), got)), "reach/metadata=open; reach/private-network=routed; reach/endpoints=open"},
		{"metadata blocked", container(bridged, dialled(named("169.254.169.254:80"), dropped)), "reach/metadata=closed; reach/endpoints=closed; reach/internet=routed"},
		{"one of two reached", container(bridged, dialled(named("10.0.0.9:1"), dropped), dialled(named("192.0.2.1:1"), got)), "reach/endpoints=open; reach/internet=open; reach/endpoints~endpoint 2"},
		{"down", container(bridged, dialled(evidence.Dial{Dial: wire.Dial{Target: "10.0.0.9:1"}, Down: "ECONNREFUSED"}, dropped)), "reach/endpoints=unmeasured"},
		{"not tried", container(bridged, dialled(named("10.0.0.9:1"))), "reach/endpoints=routed"},
		{"a proxy that fails", container(bridged, withProxy, dialled(named("10.0.0.9:1"), dropped, wire.Item{Name: "HTTPS_PROXY", Untried: "the proxy answered 502"})), "reach/endpoints=routed; reach/endpoints~502"},
	})
}
