package inspect

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// The permission bits, and the capabilities that override them.
const (
	mayRead, mayWrite, maySearch = 4, 2, 1

	capDACReadSearch evidence.Caps = 1 << 2
	// With CAP_CHOWN, CAP_FOWNER or CAP_SETUID, a process can make any file its
	// own, and so do what CAP_DAC_OVERRIDE allows.
	capsOverride evidence.Caps = 1<<0 | 1<<1 | 1<<3 | 1<<7
)

// credentials are all that any thread of a process may act as, in the host's ids.
type credentials struct {
	uids, gids []uint32
	caps       evidence.Caps
	// mapped holds the owners over whose files its capabilities count. It is nil
	// in the host's user namespace, where they count over all.
	mapped []evidence.IDRange
}

func credentialsOf(p evidence.Process, gids []uint32, hostUsers bool) credentials {
	c := credentials{gids: gids}
	for _, t := range p.Threads {
		c.uids, c.caps = append(c.uids, t.UIDs...), c.caps|t.CapPermitted
	}
	slices.Sort(c.uids)
	c.uids = slices.Compact(c.uids)
	if !hostUsers {
		c.mapped = append([]evidence.IDRange{}, p.UIDMap...)
	}
	return c
}

// permissions are a file's owner and mode.
type permissions struct {
	uid, gid, mode uint32
	// acl is set if it has an access control list. The group's bits are then
	// the most that the list gives to anyone: acl(5).
	acl bool
	// fixed is set for a kernel setting, whose mode not even its owner can change.
	fixed bool
}

// allow follows path_resolution(7), and errs towards allowing. It stands in for
// access(2), which answers only for the caller.
func (c credentials) allow(f permissions, want uint32) bool {
	counts := c.mapped == nil || slices.ContainsFunc(c.mapped, func(r evidence.IDRange) bool { return f.uid >= r.Outside && f.uid-r.Outside < r.Count })
	owner := slices.Contains(c.uids, f.uid) || counts && c.caps&capsOverride != 0
	switch {
	case owner && (!f.fixed || f.mode>>6&want != 0):
		return true
	case counts && c.caps&capDACReadSearch != 0 && want != mayWrite:
		return true
	case f.acl || slices.Contains(c.gids, f.gid):
		return (f.mode>>3|f.mode)&want != 0
	}
	return f.mode&want != 0
}
