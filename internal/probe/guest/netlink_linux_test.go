package guest

import (
	"encoding/binary"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Under gVisor or in a VM, the answer comes from a kernel that may be hostile.
func FuzzNetlink(f *testing.F) {
	for _, request := range []int{syscall.RTM_GETLINK, syscall.RTM_GETADDR, syscall.RTM_GETROUTE} {
		if answer, err := syscall.NetlinkRIB(request, syscall.AF_UNSPEC); err == nil {
			f.Add(answer)
		}
	}
	f.Add([]byte("\x20\x00\x00\x00\x1c\x00\x00\x00" + strings.Repeat("\xff", 24)))
	b := mapBatch(batchMemory+netlinkMemory, 0)
	defer b.free()
	tables := addNetlink(b)
	f.Fuzz(func(t *testing.T, answer []byte) {
		for _, table := range tables {
			table.socket.progress, table.socket.ret, table.send.progress = returned, 3, returned
			table.receives[0].progress, table.receives[0].ret = returned, uintptr(copy(table.buffers[:netlinkBuffer], answer))
			if item := table.item(b); len(item.Data) > 4*len(answer) {
				t.Errorf("%d bytes gave %+v", len(answer), item)
			}
		}
	})
}

func TestOnlyAFinishedDumpIsOK(t *testing.T) {
	message := func(kind uint16, body ...byte) []byte {
		header := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint32(nil, uint32(16+len(body))), kind)
		return slices.Concat(header, make([]byte, 10), body)
	}
	link := message(syscall.RTM_NEWLINK, append(make([]byte, syscall.SizeofIfInfomsg), 8, 0, syscall.IFLA_IFNAME, 0, 'e', '0', 0, 0)...)
	done, refused := message(syscall.NLMSG_DONE, 0, 0, 0, 0), message(syscall.NLMSG_ERROR, 0xf3, 0xff, 0xff, 0xff)
	for name, c := range map[string]struct {
		answer []byte
		errno  string
		ok     bool
	}{
		"whole": {slices.Concat(link, done), "", true}, "empty": {done, "", true}, "refused": {refused, "EACCES", false},
		"no answer": {nil, "", false}, "cut": {link, "", false}, "failed midway": {slices.Concat(link, refused), "", false},
	} {
		b := mapBatch(batchMemory+netlinkMemory, 0)
		links := addNetlink(b)[0]
		links.socket.progress, links.socket.ret, links.send.progress = returned, 3, returned
		links.receives[0].progress, links.receives[0].ret = returned, uintptr(copy(links.buffers, c.answer))
		if item := links.item(b); item.OK() != c.ok || item.Errno != c.errno {
			t.Errorf("%s: %+v", name, item)
		}
		b.free()
	}
}
