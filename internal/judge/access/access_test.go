package access

import (
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

func TestAllow(t *testing.T) {
	user := func(thread evidence.Thread, mapped ...evidence.IDRange) Credentials {
		thread.UIDs = []uint32{1000}
		return Of(evidence.Process{Threads: []evidence.Thread{thread}, Groups: []uint32{6}, UIDMap: mapped}, mapped == nil)
	}
	with := func(caps evidence.Caps) evidence.Thread { return evidence.Thread{NoNewPrivs: true, CapPermitted: caps} }
	plain := user(with(0))
	for name, c := range map[string]struct {
		as   Credentials
		file wire.Node
		want Want
		acl  bool
		ok   bool
	}{
		"another's":                       {plain, wire.Node{Mode: 0o660}, Read, false, false},
		"by its group":                    {plain, wire.Node{GID: 6, Mode: 0o660}, Write, false, true},
		"by a list":                       {plain, wire.Node{Mode: 0o660}, Write, true, true},
		"its own, after chmod":            {plain, wire.Node{UID: 1000}, Write, false, true},
		"its own, on a read-only mount":   {plain, wire.Node{UID: 1000, ReadOnly: true}, Read, false, false},
		"its own read-only setting":       {plain, wire.Node{UID: 1000, Mode: 0o444, FS: wire.ProcFS}, Write, false, false},
		"by a capability":                 {user(with(2)), wire.Node{}, Write, false, true},
		"a capability that only reads":    {user(with(capDACReadSearch)), wire.Node{}, Write, false, false},
		"a capability, owner unmapped":    {user(with(2), evidence.IDRange{Outside: 1000, Count: 1}), wire.Node{}, Read, false, false},
		"a capability, owner is mapped":   {user(with(2), evidence.IDRange{Outside: 5, Count: 2}), wire.Node{UID: 6}, Read, false, true},
		"root's, by a set-user-ID":        {user(evidence.Thread{}), wire.Node{Mode: 0o600}, Read, false, true},
		"a third's, with nothing to gain": {user(evidence.Thread{}), wire.Node{UID: 7, Mode: 0o600}, Read, false, false},
		"a third's, by the bounding set":  {user(evidence.Thread{CapBounding: 2}), wire.Node{UID: 7, Mode: 0o600}, Read, false, true},
		"root's, from a user namespace":   {user(evidence.Thread{CapBounding: 2}, evidence.IDRange{Outside: 1000, Count: 1}), wire.Node{Mode: 0o600}, Read, false, false},
	} {
		if got := c.as.Allow(c.file, c.want, c.acl); got != c.ok {
			t.Errorf("%s: allowed is %v", name, got)
		}
	}
}
