package wire

// Features is the step that asks for each of Sockets, and for the calls and the
// namespace behind other features of the kernel, in ways that load no module.
const Features Op = "features"

// SocketKind is a kind of socket, by the arguments of socket(2).
type SocketKind struct {
	Name string
	// Protocol is AnyProtocol where it chooses no other code of the kernel, and
	// AnyType says the same of Type.
	Family, Type, Protocol int
	AnyType                bool
	// Listed is its name in /proc/net/protocols. While it is there, making one
	// loads nothing.
	Listed string
}

// AnyProtocol is the Protocol of a SocketKind for which it does not matter.
const AnyProtocol = -1

// The numbers of socket(2), which are the same on every architecture that has a
// probe.
const (
	afInet, afInet6, afKey, afNetlink, afPacket, afRDS, afRxRPC, afAlg, afVsock = 2, 10, 15, 16, 17, 21, 33, 38, 40

	sockStream, sockDgram, sockRaw, sockSeqpacket, sockPacket = 1, 2, 3, 5, 10

	netlinkRoute, netlinkXFRM, netlinkNetfilter, protocolSCTP = 0, 6, 12, 132
)

// Sockets lists the kinds that the Features step asks for. Each gives its name
// to an item.
var Sockets = []SocketKind{
	{"alg", afAlg, sockSeqpacket, 0, false, "ALG"},
	{"vsock", afVsock, sockStream, AnyProtocol, true, "AF_VSOCK"},
	{"rxrpc", afRxRPC, sockDgram, afInet, false, "RXRPC"},
	{"rds", afRDS, sockSeqpacket, 0, false, "RDS"},
	{"sctp", afInet, sockStream, protocolSCTP, true, "SCTP"},
	{"sctp6", afInet6, sockStream, protocolSCTP, true, ""},
	// Closing a packet socket takes many milliseconds, so none is ever made.
	{"packet", afPacket, sockRaw, AnyProtocol, true, ""},
	// The kernel turns this obsolete form into AF_PACKET.
	{"inet-packet", afInet, sockPacket, AnyProtocol, false, ""},
	{"inet", afInet, sockStream, AnyProtocol, true, ""},
	{"inet6", afInet6, sockStream, AnyProtocol, true, ""},
	{"key", afKey, sockRaw, AnyProtocol, false, ""},
	{"netlink-route", afNetlink, sockRaw, netlinkRoute, true, ""},
	{"netlink-xfrm", afNetlink, sockRaw, netlinkXFRM, true, ""},
	{"netlink-netfilter", afNetlink, sockRaw, netlinkNetfilter, true, ""},
}

// The other items of a Features record.
const (
	// Made is the real attempt, under an item of Sockets that is Listed.
	Made = "made"
	// NetworkNamespace is the attempt to make one inside a new user namespace, and
	// Capable, under it, that to use a capability there.
	NetworkNamespace = "network namespace"
	Capable          = "capable"
)
