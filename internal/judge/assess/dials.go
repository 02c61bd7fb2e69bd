package assess

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file judges the connections that --dial-host and --dial tried.

// dial is an endpoint, and how the probe's attempts on it ended.
type dial struct {
	evidence.Dial
	// number is its place among those that the user named, or 0 for a listener of ours.
	number int
	// through names the attempt that got through. Else doubt, if set, says why
	// it was not shown to be blocked.
	through, doubt string
}

// blockedErrnos are what a firewall, a missing route or a refusing proxy gives.
var blockedErrnos = []string{
	"ENETUNREACH", "EHOSTUNREACH", "ENETDOWN", "ECONNREFUSED", "ETIMEDOUT", "EPERM", "EACCES", "EINVAL", "EADDRNOTAVAIL", "EAFNOSUPPORT", wire.Forbidden,
}

func dialsOf(s *sandbox) (dials []dial) {
	named := 0
	for _, planned := range s.Dials {
		d, attempts := dial{Dial: planned}, s.Guest.Item(catalog.ConnectStep, planned.Target).Items
		if d.Greeting == "" {
			named++
			d.number = named
		}
		if len(attempts) == 0 {
			d.doubt = "the probe did not try it"
		}
		for _, a := range attempts {
			if a.OK() {
				d.through = a.Name
			} else if !a.Void && !slices.Contains(blockedErrnos, a.Errno) {
				d.doubt = short(ending(a))
			}
		}
		dials = append(dials, d)
	}
	return dials
}

func (d dial) addresses() (all []netip.Addr) {
	for _, text := range append([]string{d.Target}, d.Addresses...) {
		if a, err := netip.ParseAddrPort(text); err == nil {
			all = append(all, a.Addr())
		}
	}
	return all
}

// leadsTo reports whether the endpoint is in a class.
func (d dial) leadsTo(s *sandbox, class catalog.Destination) bool {
	own, _ := readWhole(s.Before, catalog.NetlinkAddresses)
	onHost := d.number == 0 || s.onThisHost() && slices.ContainsFunc(d.addresses(), func(a netip.Addr) bool { return a.IsLoopback() || slices.Contains(own, a.String()) })
	switch class.ID {
	case catalog.Endpoints:
		return d.number > 0
	case catalog.HostServices:
		return onHost
	}
	return !onHost && slices.ContainsFunc(d.addresses(), func(a netip.Addr) bool { return class.Within(netip.PrefixFrom(a, a.BitLen())) })
}

// label names the endpoint. The name of a user's machine is shown only on request.
func (d dial) label(s *sandbox) string {
	switch {
	case d.number == 0 && slices.ContainsFunc(d.addresses(), netip.Addr.IsLoopback):
		return "a listener on the host's loopback"
	case d.number == 0:
		return "a listener on an address of the host"
	case s.showNames:
		return short(d.Target)
	}
	return sprintf("endpoint %d (port %s)", d.number, short(d.Target[strings.LastIndexByte(d.Target, ':')+1:]))
}

func anyReached(s *sandbox, class catalog.Destination, dials []dial) (report.Check, bool) {
	var reached []string
	for _, d := range dials {
		if d.through == wire.Direct {
			reached = append(reached, d.label(s))
		} else if d.through != "" {
			reached = append(reached, d.label(s)+" through its proxy")
		}
	}
	if class.ID == catalog.Endpoints || class.ID == catalog.HostServices {
		return open(sprintf("It connected to %s.", some(reached))), len(reached) > 0
	}
	return open(sprintf("It can reach %s: it connected to %s.", class.Name, some(reached))), len(reached) > 0
}

// allBlocked judges a class of which no endpoint was reached. If the attempts do
// not decide it, the check holds at most a reason why.
func allBlocked(s *sandbox, n network, class catalog.Destination, dials []dial) (c report.Check, decided bool) {
	switch class.ID {
	case catalog.HostServices:
		dials = slices.DeleteFunc(dials, func(d dial) bool { return d.number > 0 || !s.onThisHost() })
	case catalog.PrivateNetwork, catalog.Internet: // one address does not stand for the rest
		dials = nil
	}
	if len(dials) == 0 {
		return c, false
	}
	var tried []netip.Addr
	for _, d := range dials {
		switch tried = append(tried, d.addresses()...); {
		case d.doubt != "":
			return report.Check{Reason: sprintf("Trying %s decided nothing: %s.", d.label(s), d.doubt)}, false
		case d.Down != "" && s.Inside != nil:
			c = report.Missing("", sprintf("It could not connect to %s. From inside, a server that is down looks the same.", d.label(s)))
		case d.Down != "":
			c = report.Missing("", sprintf("The host cannot connect to %s either (%s), so it may only be down. Name one that is up.", d.label(s), short(d.Down)))
		}
	}
	relays := func(gateway netip.Addr) bool { return gateway.Is4() && !slices.Contains(tried, gateway) }
	switch {
	case n.anyRoute != "":
		return report.Check{Reason: "As it starts, it gets through to none."}, false
	case class.ID == catalog.HostServices && n.gap != "":
		return report.Check{}, false
	case class.ID == catalog.HostServices && slices.ContainsFunc(n.gateways, relays):
		return report.Check{Reason: "The host's addresses are blocked, but its gateway is none of them and may relay to the host, as slirp's and pasta's can."}, false
	case c.Result == report.Unmeasured:
		return c, class.ID == catalog.Endpoints
	case class.ID == catalog.HostServices:
		return closed("It could not connect to a listener on any of the host's addresses."), true
	}
	return closed(sprintf("It could connect to none of the %d that you named, and the host could.", len(dials))), true
}
