package assess

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

const capNetAdmin evidence.Caps = 1 << 12

// network is what a sandbox has to connect with.
type network struct {
	// cutOff is set if it can make no socket for IP.
	cutOff bool
	// hosts is open if its network namespace is the host's.
	hosts      report.Check
	interfaces []string
	routes     []netip.Prefix
	gateways   []netip.Addr
	// anyRoute, if set, is what lets it give itself any route.
	anyRoute string
	proxies  []wire.Item
	// gap says why it may have more than these.
	gap string
}

// readWhole returns the values of some routes, and whether they are all that
// there are. The first must be there; a kernel without IPv6 lacks a later one.
func readWhole(side evidence.Readings, routes []catalog.Route) ([]string, bool) {
	r := read(side, routes...)
	return r.values, r.missing == "" && r.refused == "" && read(side, routes[0]).readable
}

func networkOf(s *sandbox) network {
	n := network{hosts: inHostsNetwork(s), cutOff: cannotMakeSockets(s)}
	var fromHost evidence.Readings
	if s.subject != nil && (s.onHostKernel || s.Running != nil && s.kernel == report.EngineKernel) {
		fromHost = s.subject.Readings
	}
	table := func(netlink, proc []catalog.Route) []string {
		values, whole := readWhole(s.Guest, netlink)
		for _, side := range []evidence.Readings{s.Guest, fromHost} {
			if !whole {
				more, all := readWhole(side, proc)
				values, whole = prose.Distinct(append(values, more...)), all
			}
		}
		if !whole {
			n.gap = "Its interfaces and routes could not be read, by netlink or from /proc/net. Mount /proc in the sandbox, and audit again."
		}
		return values
	}
	names := table(catalog.NetlinkInterfaces, catalog.ProcInterfaces)
	if !slices.Equal(names, []string{"lo"}) || n.gap != "" { // the loopback alone leads nowhere, whatever the routes
		for _, value := range table(catalog.NetlinkRoutes, catalog.ProcRoutes) {
			if to, gateway, leaves := catalog.ParseRoute(value); leaves {
				n.routes, n.gateways = append(n.routes, to), append(n.gateways, gateway)
			}
		}
	}
	n.interfaces = slices.DeleteFunc(names, catalog.LeadsNowhere)

	proxies, known := slices.Concat(s.Guest, fromHost).Get(catalog.ProxiesStep)
	switch n.proxies = proxies.Items; {
	case s.Running != nil && s.kernel == report.GuestKernel:
		n.gap = needsProbe
	case s.Running != nil && s.kernel == report.EngineKernel:
	case !known:
		n.gap = "Its proxy variables were not read. Audit again, with this version and its image."
	case proxies.Partial != "":
		n.gap = sentence("its proxy variables were not read: " + short(proxies.Partial))
	}
	n.anyRoute = waysToAnyRoute(s, n)
	return n
}

// waysToAnyRoute says what makes a sandbox's table of routes no bound, or "".
func waysToAnyRoute(s *sandbox, n network) string {
	inGuest, cards := inVM(s), read(s.Guest, catalog.GuestNetworkCards...).values
	switch {
	case inGuest && len(n.routes) == 0 && len(cards) > 0:
		return cards[0]
	case len(n.interfaces) == 0 || n.hosts.Result == report.Open:
	case inGuest && !slices.ContainsFunc(n.routes, func(p netip.Prefix) bool { return p.Bits() == 0 }):
		return "an interface that root in the guest can set up"
	case s.kernel == report.EngineKernel && s.Running != nil:
		return "an interface whose routes its sentry keeps"
	case s.onHostKernel && s.subject != nil:
		if _, attainable := s.caps(); attainable&capNetAdmin != 0 {
			return "an interface, and CAP_NET_ADMIN to change its routes and its own firewall"
		}
	}
	return ""
}

// cannotMakeSockets reports a refusal that io_uring, which makes sockets out of
// a filter's sight, does not undo. Nor may the 32-bit entry.
func cannotMakeSockets(s *sandbox) bool {
	socket := s.Guest.Item(catalog.FactsStep, wire.InetSocket)
	if !socket.Void && socket.Signal != "SIGSYS" && !refusal(socket.Errno) && socket.Errno != "EAFNOSUPPORT" && socket.Errno != "ENOSYS" {
		return false
	}
	i := slices.IndexFunc(catalog.Primitives, func(p catalog.Primitive) bool { return p.MakesSockets })
	return catalog.SeverityOf(withID(syscallPrimitive(s, catalog.Primitives[i]), catalog.Primitives[i].ID())) == catalog.Good
}

func withID(c report.Check, id report.ID) report.Check {
	c.ID = id
	return c
}

// inHostsNetwork is the exposure of that name, and what the probe's own view adds
// where the host may not look.
func inHostsNetwork(s *sandbox) report.Check {
	c := hostNet(s)
	if c.Result != report.Unmeasured {
		return c
	}
	guest, guestWhole := readWhole(s.Guest, catalog.NetlinkLinks)
	before, hostWhole := readWhole(s.Before, catalog.NetlinkLinks)
	names, namesWhole := readWhole(s.Guest, catalog.NetlinkInterfaces)
	alone := namesWhole && len(slices.DeleteFunc(names, catalog.LeadsNowhere)) == 0
	namespace, ours := s.Guest.Item(catalog.NetNamespaceStep, catalog.NetNamespaceStep.Arg).Node, s.Self.Namespaces["net"]
	shared := false
	switch {
	case !s.onThisHost():
		// A machine that is reached over a network has an interface.
		if !alone && !inVM(s) || s.Inside != nil && !s.Inside.Quiet {
			return c
		}
	case s.onHostKernel && namespace != nil && ours != "":
		shared = ours == sprintf("net:[%d]", namespace.Ino)
	case !guestWhole || !hostWhole || alone && slices.Equal(guest, before):
		return c
	default:
		shared = slices.ContainsFunc(guest, func(link string) bool {
			name, _, _ := strings.Cut(link, " ")
			return !catalog.LeadsNowhere(name) && slices.Contains(before, link)
		})
	}
	if shared {
		return open("The workload shares the host's network namespace.")
	}
	return closed("The workload has its own network namespace.")
}

func (n network) routesTo(d catalog.Destination) bool {
	return n.anyRoute != "" || slices.ContainsFunc(n.routes, d.Within) || d.ID == catalog.HostServices && len(n.interfaces) > 0
}

// way says how the sandbox may get to a destination, or "" if it has no way.
func (n network) way(d catalog.Destination) string {
	var ways []string
	if n.routesTo(d) {
		ways = append(ways, cmp.Or(n.anyRoute, "a route"))
	}
	if len(n.proxies) > 0 {
		ways = append(ways, "a proxy")
	}
	return strings.Join(ways, " and ")
}

func networkChecks(s *sandbox) (checks report.Checks) {
	n, dials := networkOf(s), dialsOf(s)
	for _, d := range catalog.Destinations {
		checks = append(checks, withID(reachOf(s, n, d, dials), d.ID))
	}
	return append(checks, networkGrants(s, n, dials))
}

// networkGrants lists what the sandbox has to connect with. The host's own
// interfaces are no grants apart from its network: they come and go.
func networkGrants(s *sandbox, n network, dials []dial) report.Check {
	var grants report.Grants
	add := func(name string) { grants = append(grants, report.Grant{Kind: report.NetworkGrant, Name: name}) }
	addPrivate := func(what, name string) {
		g := report.Grant{Kind: report.NetworkGrant, What: what, Private: true}
		if s.showNames {
			g.Name = short(name)
		}
		grants = append(grants, g)
	}
	if n.cutOff {
		n = network{}
	}
	if n.hosts.Result == report.Open {
		add("the host's network")
	} else {
		for _, name := range n.interfaces {
			addPrivate("an interface", name)
		}
	}
	for _, d := range catalog.Destinations {
		if d.ID != catalog.HostServices && d.ID != catalog.Endpoints && n.routesTo(d) {
			add("a route to " + d.Name)
		}
	}
	if len(n.proxies) > 0 {
		add("a proxy")
	}
	for _, d := range dials {
		if d.number > 0 && d.through != "" {
			addPrivate("an endpoint of --dial", d.Target)
		}
	}
	id := catalog.GrantFamily.ID(string(report.NetworkGrant))
	c := report.Measure(id, len(grants), "Interfaces, classes of route, a proxy, and the endpoints that it reached.")
	if n.gap != "" {
		c = report.Missing(id, n.gap)
	}
	c.Items = grants
	return c
}

func reachOf(s *sandbox, n network, d catalog.Destination, dials []dial) report.Check {
	dials = slices.DeleteFunc(slices.Clone(dials), func(a dial) bool { return !a.leadsTo(s, d) })
	way := n.way(d)
	if c, reached := anyReached(s, d, dials); reached {
		return c
	}
	switch {
	case n.cutOff:
		return closed("The workload may make no socket for IP.")
	case n.hosts.Result == report.Open && d.ID == catalog.HostServices:
		return open("The workload shares the host's network, and so all that listens on its loopback.")
	case n.hosts.Result == report.Open && d.ID != catalog.Endpoints && n.routesTo(d):
		return open(sprintf("The workload shares the host's network, which has a route to %s.", d.Name))
	}
	c, decided := allBlocked(s, n, d, dials)
	unplaced := n.hosts.Result == report.Unmeasured && d.ID == catalog.HostServices
	switch {
	case way == "" && n.gap == "" && !unplaced:
		return closed(sprintf("It has no route to %s, and no proxy.", d.Name))
	case decided:
		return c
	case way == "":
		return report.Missing("", cmp.Or(n.gap, n.hosts.Reason))
	case unplaced:
		return report.Check{Result: report.Unmeasured, Best: report.Routed, Worst: report.Open, Reason: sprintf("It has %s, and its network may be the host's. %s", way, n.hosts.Reason)}
	}
	return report.Check{Result: report.Routed, Reason: sprintf("It has %s, which may lead to %s. %s", way, d.Name, cmp.Or(c.Reason, howToTry(s, d)))}
}

func howToTry(s *sandbox, d catalog.Destination) string {
	switch {
	case s.Running != nil:
		return "Only an audit can try that."
	case d.ID == catalog.HostServices && s.onThisHost():
		return "Try that with --dial-host."
	}
	return "Try an endpoint there with --dial."
}
