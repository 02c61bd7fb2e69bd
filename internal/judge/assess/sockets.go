package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// This file judges which of the host's sockets a workload can connect to.

// connects reports whether a client would get through to a socket, were it live.
// It is dead if the attempt showed that nobody holds it.
func (v *view) connects(i wire.Item) (permitted, dead bool) {
	switch {
	case v.kernel == report.EngineKernel && v.Revision > 0:
		return v.subject.PassesSockets && v.may(i.Node, access.Write), false
	case len(i.Items) < 2 || !v.onHostKernel && v.Inside == nil:
		return v.may(i.Node, access.Write) && (!v.socketsRefused() || v.hasRing()), false
	}
	datagram, stream := i.Items[0], i.Items[1]
	tried := func(a wire.Item) bool { return a.Syscall == "connect" && a.Untried == "" }
	answer := stream
	switch {
	case datagram.OK():
		return true, false
	case stream.Syscall == "socket" && stream.Untried == "" && !wire.OutOfResources(stream.Errno):
		return (v.hasRing() || v.filterMisses(unixSocket)) && v.may(i.Node, access.Write), false
	case !tried(stream):
		answer = datagram
	}
	switch {
	case answer.Errno == "ECONNREFUSED":
		return true, true
	case answer.Untried != "", wire.OutOfResources(answer.Errno):
		return v.may(i.Node, access.Write), false
	case answer.Errno == "EACCES": // by its mode, or else by Landlock
		return i.Node.WriteErrno != "" && v.may(i.Node, access.Write), false
	case answer.Errno == "EINVAL" && datagram.Errno != "EINVAL", answer.Errno == "EAGAIN", answer.Errno == "EPROTOTYPE":
		return true, false
	}
	return v.hasRing() && v.may(i.Node, access.Write), false // a filter refused connect(2)
}

// unixSocket is the call that makes a stream socket of AF_UNIX, with any flags.
var unixSocket = seccomp.Call{Name: "socket", Args: []seccomp.Arg{seccomp.Equals(0, 1), {Index: 1, Mask: 0xf, Value: 1}}}

// hasRing reports whether the workload has io_uring, which makes and connects
// sockets out of a filter's sight.
func (v *view) hasRing() bool {
	if v.Running != nil {
		return !v.filterRefuses(seccomp.Call{Name: "io_uring_setup"})
	}
	return v.Guest.Item(catalog.PrimitivesStep, "io_uring_setup").OK()
}

// socketsRefused reports whether a filter keeps the workload from Unix sockets.
func (v *view) socketsRefused() bool {
	attempt := v.Guest.Item(catalog.ProcessStep, wire.Abstract)
	// Landlock also answers EPERM, but only for an abstract socket that is there.
	sharesNetwork, known := v.shares("net")
	noConnect := attempt.Syscall == "connect" && (attempt.Signal == "SIGSYS" || attempt.Errno == "ENOSYS" ||
		attempt.Errno == "EPERM" && (!landlocked(v.sandbox) || known && !sharesNetwork))
	tried := attempt.Syscall == "socket" && attempt.Untried == "" && !wire.OutOfResources(attempt.Errno)
	connect := seccomp.Call{Name: "connect"}
	return v.onHostKernel && (tried && !v.filterMisses(unixSocket) || noConnect && !v.filterMisses(connect) || v.filterRefuses(unixSocket) || v.filterRefuses(connect))
}

// sendsDatagrams reports filters that refuse the usual client, and pass one of datagrams:
// that can come from socketpair, and needs no connect.
func (v *view) sendsDatagrams() bool {
	passes := func(args []seccomp.Arg, names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			_, through, _ := v.passage(seccomp.Call{Name: name, Args: args})
			return through
		})
	}
	datagram := []seccomp.Arg{seccomp.Equals(0, 1), {Index: 1, Mask: 0xf, Value: 2}}
	const addressSize = 110 // a rule may pass sendto only where it has no address
	toAddress := []seccomp.Arg{seccomp.Equals(5, addressSize)}
	return v.socketsRefused() && passes(datagram, "socket", "socketpair") && (passes(nil, "connect", "sendmsg", "sendmmsg") || passes(toAddress, "sendto"))
}

// passage returns the plainest way in which a call gets through the filters. It is
// not known unless they were read, and every thread has one.
func (v *view) passage(call seccomp.Call) (way seccomp.Passage, through, known bool) {
	arches := conventions(v.sandbox)
	if v.subject == nil || len(v.subject.Stacks) == 0 || v.unfiltered() != "" || len(arches) == 0 {
		return way, false, false
	}
	query, err := seccomp.NewQuery(v.subject.Stacks, arches)
	if err != nil {
		return way, false, false
	}
	way, through = query.Through(call)
	return way, through, true
}

// filterRefuses reports whether the filters are known to refuse a call in every form.
func (v *view) filterRefuses(call seccomp.Call) bool {
	_, through, known := v.passage(call)
	return known && !through
}

// filterMisses reports whether they refuse a call's usual form, and pass another.
func (v *view) filterMisses(call seccomp.Call) bool {
	way, through, _ := v.passage(call)
	return through && (way.Wide || way.Arch != conventions(v.sandbox)[0])
}

// socketGrants returns the host's live sockets that can be connected to, and why they
// may not be all.
func (v *view) socketGrants() (grants report.Grants, gap string) {
	if v.kernel == report.GuestKernel {
		return nil, "" // a file server passes on a socket's file, and no connection
	}
	listed := map[string]bool{}
	add := func(l evidence.Landmark, at string) {
		if !listed[l.Path] {
			listed[l.Path], grants = true, append(grants, v.socketGrant(l, at))
		}
	}
	known := map[string]bool{}
	for _, found := range v.sightings[evidence.LiveSocket] {
		known[found.at.Name] = true
		if permitted, dead := v.connects(found.at); permitted && !dead || found.Datagram && v.may(found.at.Node, access.Write) && v.sendsDatagrams() {
			add(found.Landmark, found.at.Name)
		}
	}
	for _, i := range v.surveyed(wire.Socket) {
		// Only an attempt shows that one which the host did not list is live. One that
		// came with the launch is the launcher's, such as its proxy's.
		paths, shared := v.shareOf(i.Name)
		if permitted, dead := v.connects(i); shared && !known[i.Name] && len(i.Items) > 0 && permitted && !dead && (v.Began == 0 || i.Node.Ctime < v.Began) {
			add(evidence.Landmark{Path: append(paths, i.Name)[0]}, i.Name)
		}
	}

	shared, sure := v.shares("net")
	own := v.Guest.Item(catalog.ProcessStep, wire.Abstract)
	switch {
	case !v.onHostKernel:
	case own.OK(), shared && sure && (own.Untried != "" || own.Errno == "ECONNREFUSED" || v.socketsRefused()) && (!v.socketsRefused() || v.hasRing()):
		for _, l := range v.Landmarks {
			if l.Kind == evidence.LiveSocket && strings.HasPrefix(l.Path, "@") {
				add(l, l.Path)
			}
		}
	case shared && sure && v.sendsDatagrams():
		for _, l := range v.Landmarks {
			if l.Datagram && strings.HasPrefix(l.Path, "@") {
				add(l, l.Path)
			}
		}
	case !sure && own.Untried != "":
		gap = "this user may not read the workload's namespaces; run as root"
	}
	return grants, gap
}

// socketGrant ranks a socket by its place or, failing that, by its program.
func (v *view) socketGrant(l evidence.Landmark, at string) report.Grant {
	g := v.grant(report.SocketGrant, report.Connect, l, at)
	kind, known := catalog.SocketOf(l.Program)
	switch {
	case known && l.What == "":
		g.What, g.Risk = kind.What, kind.Risk()
	case l.What == "" && l.Program != "" && v.showNames:
		g.What = "held by " + short(l.Program)
	}
	if known {
		g.What += ", " + short(l.Program)
	}
	return g
}
