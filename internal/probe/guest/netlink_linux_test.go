package guest

import (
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
	b := newBatch()
	defer b.free()
	tables := addNetlink(b)
	f.Fuzz(func(t *testing.T, answer []byte) {
		for _, table := range tables {
			table.socket.progress, table.socket.ret, table.send.progress = returned, 3, returned
			table.receives[0].progress, table.receives[0].ret = returned, uintptr(copy(table.buffers[0], answer))
			if item := table.item(b); !item.OK() || len(item.Data) > 4*len(answer) {
				t.Errorf("%d bytes gave %+v", len(answer), item)
			}
		}
	})
}
