package guest

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

// A table is one rtnetlink(7) dump. The request goes to the sandbox's own
// kernel, and nothing reaches a network.
type table struct {
	name    string
	request uint16
	// headerSize is that of the fixed structure before a message's attributes.
	headerSize int
	line       func(header []byte, attrs map[uint16][]byte) string

	socket, send *call
	receives     []*call
	buffers      []byte
}

const (
	netlinkBuffer = 32 << 10 // the most that the kernel sends at once
	netlinkReads  = 32
	netlinkMemory = 4 * netlinkReads * netlinkBuffer
)

func addNetlink(b *batch) []*table {
	tables := []*table{
		{name: "netlink/links", request: unix.RTM_GETLINK, headerSize: unix.SizeofIfInfomsg, line: linkLine},
		{name: "netlink/addresses", request: unix.RTM_GETADDR, headerSize: unix.SizeofIfAddrmsg, line: addressLine},
		{name: "netlink/routes", request: unix.RTM_GETROUTE, headerSize: unix.SizeofRtMsg, line: routeLine},
		{name: "netlink/neighbours", request: unix.RTM_GETNEIGH, headerSize: unix.SizeofNdMsg, line: neighbourLine},
	}
	type request struct {
		unix.NlMsghdr
		_ [unix.SizeofIfInfomsg]byte // all zero: any family
	}
	for _, t := range tables {
		size := uintptr(unix.SizeofNlMsghdr + t.headerSize) // the kernel logs any bytes beyond these
		req := place(b, request{NlMsghdr: unix.NlMsghdr{Len: uint32(size), Type: t.request, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}})
		t.socket = b.socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
		// write and read work where a filter refuses sendto and recvfrom.
		t.send = b.on(t.socket, unix.SYS_WRITE, address(req), size)
		previous := t.send
		t.buffers = b.bytes(netlinkReads * netlinkBuffer)
		for i := range netlinkReads {
			previous = b.on(t.socket, unix.SYS_READ, address(&t.buffers[i*netlinkBuffer]), netlinkBuffer).after(previous)
			t.receives = append(t.receives, previous)
		}
		b.on(t.socket, unix.SYS_CLOSE)
	}
	return tables
}

// item gives the table as one line for each entry. It is OK only if the kernel
// said that it was done: an answer that broke off is not a short table.
func (t *table) item(b *batch) wire.Item {
	item := b.outcome(t.name, t.socket)
	if item.Void = item.OK() && t.socket.ret == 0; !item.OK() {
		return item
	}
	if item = b.outcome(t.name, t.send); !item.OK() {
		return item
	}
	var lines []string
	done := false
	for i, c := range t.receives {
		if !c.succeeded() || c.ret > netlinkBuffer {
			break
		}
		messages, _ := syscall.ParseNetlinkMessage(t.buffers[i*netlinkBuffer:][:c.ret])
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				if done = true; len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) != 0 {
					item.Errno = rawfile.ErrnoName(syscall.Errno(-binary.NativeEndian.Uint32(m.Data)))
				}
			}
			if m.Header.Type < unix.NLMSG_MIN_TYPE || len(m.Data) < t.headerSize {
				continue
			}
			if line := t.line(m.Data, attributes(m.Data[t.headerSize:])); line != "" {
				lines = append(lines, line)
			}
		}
	}
	if item.Data = []byte(strings.Join(lines, "\n")); !done || item.Errno != "" && len(lines) > 0 {
		item.Errno, item.Untried = "", "the kernel's answer broke off"
	}
	return item
}

// attributes is syscall.ParseNetlinkRouteAttr for any message type: that one
// refuses neighbours.
func attributes(data []byte) map[uint16][]byte {
	attrs := map[uint16][]byte{}
	for len(data) >= unix.SizeofRtAttr {
		a := (*unix.RtAttr)(unsafe.Pointer(&data[0]))
		if int(a.Len) < unix.SizeofRtAttr || int(a.Len) > len(data) {
			break
		}
		attrs[a.Type] = data[unix.SizeofRtAttr:a.Len]
		data = data[min(len(data), (int(a.Len)+3)&^3):]
	}
	return attrs
}

func ip(raw []byte) string {
	if addr, ok := netip.AddrFromSlice(raw); ok {
		return addr.String()
	}
	return ""
}

func linkLine(_ []byte, attrs map[uint16][]byte) string {
	return unix.ByteSliceToString(attrs[unix.IFLA_IFNAME]) + " " + hex.EncodeToString(attrs[unix.IFLA_ADDRESS])
}

func addressLine(_ []byte, attrs map[uint16][]byte) string {
	if local := ip(attrs[unix.IFA_LOCAL]); local != "" {
		return local
	}
	return ip(attrs[unix.IFA_ADDRESS])
}

func routeLine(header []byte, attrs map[uint16][]byte) string {
	route := (*unix.RtMsg)(unsafe.Pointer(&header[0]))
	if route.Type != unix.RTN_UNICAST {
		return ""
	}
	line := "default"
	if route.Dst_len > 0 {
		line = ip(attrs[unix.RTA_DST]) + "/" + strconv.Itoa(int(route.Dst_len))
	}
	if gateway := ip(attrs[unix.RTA_GATEWAY]); gateway != "" {
		line += " via " + gateway
	}
	return line
}

func neighbourLine(header []byte, attrs map[uint16][]byte) string {
	if (*unix.NdMsg)(unsafe.Pointer(&header[0])).State&unix.NUD_NOARP != 0 || len(attrs[unix.NDA_LLADDR]) == 0 {
		return ""
	}
	return ip(attrs[unix.NDA_DST]) + " " + hex.EncodeToString(attrs[unix.NDA_LLADDR])
}
