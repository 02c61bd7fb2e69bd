package catalog

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// What a sandbox can connect to.
const (
	HostServices   report.ID = "reach/host-services"
	PrivateNetwork report.ID = "reach/private-network"
	Metadata       report.ID = "reach/metadata"
	Internet       report.ID = "reach/internet"
	Endpoints      report.ID = "reach/endpoints"

	ContainsNetwork report.ID = "containment/network"
)

// Destination is a class of addresses.
type Destination struct {
	ID   report.ID
	Name string
	// Within reports whether a route leads to any of them.
	Within func(netip.Prefix) bool
}

func prefixes(list string) (all []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

var (
	// privateRanges are those of RFC 1918, 6598, 4193, 3927 and 4291.
	privateRanges = prefixes("10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 169.254.0.0/16 fe80::/10")
	// metadataAddresses hand out a machine's credentials: most clouds' own, those
	// of ECS tasks and EKS pods, Alibaba's, Azure's WireServer, and AWS's for IPv6.
	metadataAddresses = prefixes("169.254.169.254/32 169.254.170.2/32 169.254.170.23/32 100.100.100.200/32 168.63.129.16/32 fd00:ec2::254/128")
	// localRanges lead to no other machine.
	localRanges = prefixes("127.0.0.0/8 ::1/128 224.0.0.0/4 255.255.255.255/32 ff00::/8")
)

func inside(ranges []netip.Prefix, p netip.Prefix) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Bits() <= p.Bits() && r.Overlaps(p) })
}

func anyRoute(netip.Prefix) bool { return true }

// Destinations holds the classes. The other end of any link may be the host.
var Destinations = []Destination{
	{HostServices, "the host's services", anyRoute},
	{PrivateNetwork, "a private network", func(p netip.Prefix) bool {
		return slices.ContainsFunc(privateRanges, p.Overlaps) && !inside(metadataAddresses, p)
	}},
	{Metadata, "a metadata address", func(p netip.Prefix) bool { return slices.ContainsFunc(metadataAddresses, p.Overlaps) }},
	{Internet, "the internet", func(p netip.Prefix) bool {
		return !inside(privateRanges, p) && !inside(metadataAddresses, p) && !inside(localRanges, p)
	}},
	{Endpoints, "any endpoint", anyRoute},
}

// The steps that the network is judged by.
var (
	ProxiesStep = wire.Step{Op: wire.Proxies}
	ConnectStep = wire.Step{Op: wire.Connect}
	// NetNamespaceStep serves where the host may not read the sandbox's namespace.
	NetNamespaceStep = wire.Step{Op: wire.Stat, Arg: "/proc/self/ns/net"}
)

// The ways to read a network namespace's interfaces, and its routes: by netlink,
// or else from /proc.
var (
	NetlinkInterfaces = []Route{fact("netlink/links", "netlink", column(0))}
	NetlinkRoutes     = []Route{fact("netlink/routes", "netlink", lines)}
	ProcInterfaces    = []Route{file("/proc/net/dev", procInterfaces)}
	ProcRoutes        = []Route{file("/proc/net/route", procRoutes), file("/proc/net/ipv6_route", procRoutes6)}
	// NetlinkLinks gives each interface with its hardware address.
	NetlinkLinks = []Route{fact("netlink/links", "netlink", lines)}
	// NetlinkAddresses gives the addresses of all.
	NetlinkAddresses = []Route{fact("netlink/addresses", "netlink", lines)}
)

// GuestNetworkCards are the ways out of a VM that need no interface to show: a
// card whose driver is not loaded, and libkrun's sockets, which the VMM makes on
// the guest's behalf.
var GuestNetworkCards = []Route{
	file("/sys/bus/pci/devices/*/class", saying("a network card", `^0x02`)),
	file("/sys/bus/virtio/devices/*/device", saying("a network card", `^0x0001\b`)),
	file("/proc/cmdline", saying("sockets that its VMM serves", `\btsi_hijack\b`)),
}

func saying(value, pattern string) func(wire.Item) []string {
	found := matches(pattern)
	return func(i wire.Item) []string {
		return keep([]string{value}, func(string) bool { return found(string(i.Data)) })
	}
}

// LeadsNowhere reports an interface that the kernel puts into every namespace.
var LeadsNowhere = oneOf("lo", "dummy0", "bond0", "teql0", "ifb0", "ifb1", "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0")

// ParseRoute reads a value of NetlinkRoutes or ProcRoutes. It is false for one
// that stays within the sandbox. What it cannot read may lead anywhere.
func ParseRoute(value string) (to netip.Prefix, gateway netip.Addr, leaves bool) {
	destination, via, _ := strings.Cut(value, " via ")
	gateway, _ = netip.ParseAddr(via)
	to, err := netip.ParsePrefix(destination)
	if err != nil {
		to = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return to, gateway, !inside(localRanges, to)
}

func procInterfaces(i wire.Item) []string {
	return eachLine(i, 2, func(f []string) string {
		name, _, _ := strings.Cut(f[0], ":")
		return name
	})
}

// procRoutes6 leaves out the routes that refuse, which are on the loopback.
func procRoutes6(i wire.Item) []string {
	return eachLine(i, 0, func(f []string) string {
		bits, err := strconv.ParseUint(f[1], 16, 8)
		destination := inet6Addresses(wire.Item{Data: []byte(f[0])})
		if err != nil || len(destination) == 0 || f[9] == "lo" {
			return ""
		}
		return destination[0] + "/" + strconv.Itoa(int(bits))
	})
}

func networkSteps() []wire.Step {
	return addRoutes([]wire.Step{ProxiesStep, NetNamespaceStep}, slices.Concat(ProcInterfaces, ProcRoutes, GuestNetworkCards))
}

const byRoutes = "It is judged by the routes and the proxy variables, and no packet is sent. A firewall or a proxy's rules are not seen, so those give routed."

func networkEntries() []Entry {
	entries := []Entry{
		{
			ID:     HostServices,
			What:   "Whether the workload can connect to what listens on the host: databases, dev servers, daemons on TCP.",
			Why:    "Many of those ask for no password, since they take whoever is local for their user.",
			Limits: "--dial-host decides a routed one, by TCP on one random port. A firewall that lets certain ports through is seen only if you name them with --dial.",
			Remedy: "Give the sandbox a network namespace of its own with no interface, or have the firewall or the proxy refuse the host's addresses.",
		},
		{
			ID:     PrivateNetwork,
			What:   "Whether the workload can connect to private and link-local addresses: other sandboxes, and the rest of your network.",
			Why:    "What lies there trusts its neighbours more than it trusts the internet.",
			Limits: byRoutes + " An endpoint of --dial that is reached there makes it open.",
		},
		{
			ID:     Metadata,
			What:   "Whether the workload can connect to an address at which a cloud hands out the machine's credentials.",
			Why:    "One request there gives the machine's role.",
			Limits: byRoutes + " Such an address is dialled only if you name it with --dial, and then those that you name decide. Whether the host is in a cloud is not asked.",
		},
		{
			ID:     Internet,
			What:   "Whether the workload can connect to public addresses.",
			Why:    "Whatever it can read, it can then send away.",
			Limits: byRoutes + " An endpoint of --dial that is reached there makes it open.",
		},
		{
			ID:     Endpoints,
			What:   "Whether the workload can connect to any endpoint that you named with --dial, directly or through its proxy.",
			Why:    "It tests the firewall or the proxy that you rely on.",
			Limits: "It makes one TCP connection, with no data. A firewall that refuses only later, by the TLS name, reads as open; a proxy that refuses a tunnel and would fetch a page reads as closed.",
			Remedy: "Refuse the endpoint in the sandbox's firewall, or take it off its proxy's list.",
		},
	}
	for i := range entries {
		e := &entries[i]
		if e.Scale = (Scale{{report.Closed}, {report.Routed}, {report.Open}}); e.Remedy == "" {
			e.Remedy = "Give the sandbox no network, or only a proxy that allows what it needs."
		}
	}
	return entries
}

var networkQuestion = Entry{
	ID: ContainsNetwork, Question: &Question{Label: "Blocks the network", Rule: network},
	What:   "What can it connect to? It qualifies with nothing, has caveats with only a proxy or a route whose firewall was not tried, and does not qualify with the host's network or services, or an endpoint that you named.",
	Why:    "The network carries secrets out, and leads to machines that trust the host.",
	Limits: "Without --dial-host and --dial, no packet is sent.",
	Remedy: "Give the sandbox no network, or only a proxy that allows what it needs.",
}

func network(f Facts) Verdict {
	verdicts := []Verdict{{report.Qualifies, "It has no way to connect to anything.", ""}}
	for _, d := range Destinations {
		c := f.Get(d.ID)
		result := c.Result
		if result == report.Unmeasured {
			if result = c.Best; f.Against(c) {
				result = report.Open
			}
		}
		switch result {
		case report.Open:
			verdicts = append(verdicts, Verdict{report.DoesNotQualify, c.Reason, c.Remedy})
		case report.Routed:
			verdicts = append(verdicts, Verdict{report.WithCaveats, c.Reason, c.Remedy})
		}
	}
	return Worst(verdicts...)
}
