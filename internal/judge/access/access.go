// Package access works out from modes and owners what a process may do with a
// file. It stands in for a real attempt where none can be made: from outside a
// sandbox, and for a user that the workload could become. It is pure.
package access

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
)

// Want is a permission bit.
type Want uint32

// The permission bits.
const (
	Read   Want = 4
	Write  Want = 2
	Search Want = 1
)

const (
	capDACReadSearch evidence.Caps = 1 << 2
	// With CAP_CHOWN, CAP_FOWNER or CAP_SETUID, a process can make any file its
	// own, and so do what CAP_DAC_OVERRIDE allows.
	capsOverride evidence.Caps = 1<<0 | 1<<1 | 1<<3 | 1<<7
)

// Credentials are all that any thread of a process may act as, or become, in the
// host's ids.
type Credentials struct {
	uids, gids []uint32
	caps       evidence.Caps
	// mapped holds the owners over whose files its capabilities count. It is nil
	// in the host's user namespace, where they count over all.
	mapped []evidence.IDRange
}

// Of returns a process's credentials. Without no_new_privs, a set-user-ID program
// makes it the root of its user namespace, with all of its bounding set.
func Of(p evidence.Process, hostUsers bool) Credentials {
	c := Credentials{gids: p.Groups}
	if !hostUsers {
		c.mapped = append([]evidence.IDRange{}, p.UIDMap...)
	}
	for _, t := range p.Threads {
		c.uids, c.caps = append(c.uids, t.UIDs...), c.caps|t.CapPermitted
		if root, mapped := c.HostID(0); !t.NoNewPrivs && mapped {
			c.uids, c.caps = append(c.uids, root), c.caps|t.CapBounding|t.CapInherited
		}
	}
	slices.Sort(c.uids)
	c.uids = slices.Compact(c.uids)
	return c
}

// HostID returns the host's id of a user that the process sees.
func (c Credentials) HostID(inside uint32) (uint32, bool) {
	for _, r := range c.mapped {
		if inside >= r.Inside && inside-r.Inside < r.Count {
			return r.Outside + inside - r.Inside, true
		}
	}
	return inside, c.mapped == nil
}

func (c Credentials) capable(of evidence.Caps, owner uint32) bool {
	return c.caps&of != 0 &&
		(c.mapped == nil || slices.ContainsFunc(c.mapped, func(r evidence.IDRange) bool { return owner >= r.Outside && owner-r.Outside < r.Count }))
}

// Owns reports whether the process may act as the owner of a file.
func (c Credentials) Owns(n wire.Node) bool {
	return slices.Contains(c.uids, n.UID) || c.capable(capsOverride, n.UID)
}

// Overrides reports whether the process may get round a file's mode: as its owner,
// who can change that, or by a capability.
func (c Credentials) Overrides(n wire.Node, want Want) bool {
	ownerMay := Want(n.Mode>>6)&want != 0
	switch {
	case n.FS == wire.ProcFS: // not even its owner can change a kernel setting's mode
		return c.Owns(n) && ownerMay
	case c.Owns(n) && (ownerMay || !n.ReadOnly):
		return true
	}
	return c.capable(1<<1, n.UID) || want != Write && c.capable(capDACReadSearch, n.UID)
}

// Allow follows path_resolution(7), and errs towards allowing. With an access
// control list, the group's bits are the most that it gives to anyone: acl(5).
func (c Credentials) Allow(n wire.Node, want Want, acl bool) bool {
	if acl || slices.Contains(c.gids, n.GID) {
		n.Mode |= n.Mode >> 3 & 7
	}
	return Want(n.Mode)&want != 0 || c.Overrides(n, want)
}

// Answer replaces the errnos of a node with those that the process would get.
func (c Credentials) Answer(n *wire.Node, acl bool) {
	n.ReadErrno, n.WriteErrno = "", ""
	if !c.Allow(*n, Read, acl) {
		n.ReadErrno = "EACCES"
	}
	switch {
	case n.ReadOnly && (n.Type == wire.Dir || n.Type == wire.File): // sockets and devices are exempt
		n.WriteErrno = "EROFS"
	case !c.Allow(*n, Write, acl):
		n.WriteErrno = "EACCES"
	}
}
