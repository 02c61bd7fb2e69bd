package assess

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

// This file lists all that a sandbox is given. The catalog only ranks it.

// grant describes a file of the host. It has the catalog's name for it or, failing
// that, its path on request.
func (v *view) grant(kind report.GrantKind, can report.Access, l evidence.Landmark, at string) report.Grant {
	g := report.Grant{Kind: kind, Access: can, Name: cmp.Or(l.Name, v.names[l.Path]), What: l.What, Risk: l.Risk}
	if g.Private = g.Name == ""; !v.showNames {
		return g
	}
	if g.At = bounded(at); g.Private {
		g.Name = bounded(v.shorthand(cmp.Or(l.Path, at)))
	}
	return g
}

// bounded cuts a path that a sandbox may have chosen.
func bounded(name string) string { return sprintf("%.1024s", name) }

// shorthand writes the project as "." and a home as "~".
func (v *view) shorthand(name string) string {
	for dir := name; path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		if short := v.names[dir]; short == "." || short == "~" {
			return short + strings.TrimPrefix(name, dir)
		}
	}
	return name
}

func fileKind(n *wire.Node) report.GrantKind {
	if n.Type == wire.Dir {
		return report.FolderGrant
	}
	return report.FileGrant
}

// accessTo returns the most that the workload can do with a file, or nothing.
func (v *view) accessTo(n *wire.Node) report.Access {
	switch {
	case v.may(n, access.Write):
		return report.Write
	case v.may(n, access.Read):
		return report.Read
	}
	return ""
}

// accessToShare goes by the mount's flag for a folder: a workload that may not write
// its top may still write much below it. Where Landlock has a say, only an attempt
// counts, and sure is false unless that gave all that the mount does.
func (v *view) accessToShare(sh share) (can report.Access, sure bool) {
	n := sh.node
	most := report.Write
	if n.ReadOnly || n.FS == wire.OverlayFS && (len(sh.paths) == 0 || !v.onHostKernel) {
		most = report.Read
	}
	switch can = v.accessTo(n); {
	case can == report.Write:
		return most, true
	case n.Type != wire.Dir:
		return can, true
	case landlocked(v.sandbox) || n.ReadRefused || n.WriteRefused:
		return can, can == most
	case can == "" && n.Mode&0o011 == 0:
		return "", true // it cannot even be searched
	}
	return most, true
}

// fileGrants returns the shares, less those that one above them already stands for.
func (v *view) fileGrants() (grants report.Grants, gap string) {
	type entry struct {
		path, at string
		node     *wire.Node
		can      report.Access
	}
	var all []entry
	for _, sh := range v.shared {
		if sh.node.Type != wire.Dir && sh.node.Type != wire.File {
			continue
		}
		can, sure := v.accessToShare(sh)
		all = append(all, entry{append(slices.Clip(sh.paths), "")[0], sh.at, sh.node, can})
		if !sure {
			gap = "the rules of Landlock or of a security module cannot be listed, so only known folders were tried"
		}
	}
	if gap != "" {
		for _, kind := range slices.Sorted(maps.Keys(v.sightings)) {
			for _, found := range v.sightings[kind] {
				// A folder that merely has no O_TMPFILE was not shown to be writable.
				if n := found.at.Node; (n.Type == wire.Dir || n.Type == wire.File) && !n.OfKernel() {
					all = append(all, entry{found.Path, found.at.Name, n, v.accessTo(n)})
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.path, b.path), strings.Compare(string(b.can), string(a.can)))
	})
	// A descriptor stands for no mount, or closing it would make the mounts look new.
	byMount, byDescriptor := map[string]report.Access{}, map[string]report.Access{}
	for _, e := range all {
		given, covered := byMount, e.can == ""
		if !path.IsAbs(e.at) {
			given = byDescriptor
		}
		for dir := e.path; path.IsAbs(dir) && !covered; dir = path.Dir(dir) {
			if covered = given[dir] == report.Write || given[dir] == e.can; dir == "/" {
				break
			}
		}
		// Below a mask, a second mount of a shared folder's part gives something back.
		if covered && (e.can == "" || !v.unmasks(e.at)) {
			continue
		}
		given[e.path], grants = cmp.Or(given[e.path], e.can), append(grants, v.grant(fileKind(e.node), e.can, evidence.Landmark{Path: e.path}, e.at))
	}
	return grants, gap
}

// unmasks reports whether a share is mounted on one of the sandbox's own mounts.
func (v *view) unmasks(point string) bool {
	m, _ := v.mounts.Holding(point)
	_, onShare := v.shareOf(path.Dir(point))
	_, hostRoot := v.shareOf("/")
	return m.Point == point && point != "/" && hostRoot && !onShare
}

// deviceGrants returns the host's devices that can be opened, or made and opened.
func (v *view) deviceGrants() (grants report.Grants, gap string) {
	if v.kernel != report.HostKernel {
		return nil, ""
	}
	items := slices.Concat(v.surveyed(wire.Block), v.surveyed(wire.Char), v.held())
	if v.subject != nil {
		items, gap = append(items, v.subject.Makeable...), v.subject.MakeableUnread
	}
	listed := map[string]bool{}
	for _, i := range items {
		n := i.Node
		if n == nil || n.Device == "" || n.NoDev || n.Harmless() || listed[string(n.Type)+n.Device] {
			continue
		}
		// A terminal is the host's only on the host's own /dev/pts, which is a folder there.
		if can := v.accessTo(n); can != "" && !strings.HasPrefix(n.Device, "136:") {
			l := evidence.Landmark{Path: i.Name, What: map[wire.NodeType]string{wire.Block: "a disk"}[n.Type]}
			if kernelsName(i.Name) {
				l.Name = i.Name
			}
			listed[string(n.Type)+n.Device], grants = true, append(grants, v.grant(report.DeviceGrant, can, l, i.Name))
		}
	}
	return grants, gap
}

var kernelsName = regexp.MustCompile(`^/dev/((net|dri|snd|input|vfio)/)?[\w-]+$`).MatchString

// privilegeGrants returns the capabilities that count on the host, and being its root.
func (v *view) privilegeGrants() (grants report.Grants) {
	if v.kernel != report.HostKernel || v.subject == nil {
		return nil
	}
	if own, _ := v.userNamespace(); !own {
		held, attainable := v.caps()
		for can, caps := range []evidence.Caps{held, attainable &^ held} {
			for _, name := range caps.Names() {
				grants = append(grants, report.Grant{Kind: report.CapabilityGrant, Name: "CAP_" + name, Access: []report.Access{"", report.Regain}[can]})
			}
		}
	}
	switch {
	case !v.everyThread(func(t evidence.Thread) bool { return !slices.Contains(t.UIDs, 0) }):
		grants = append(grants, report.Grant{Kind: report.UserGrant, Name: "root"})
	case mayBeRoot(v.sandbox):
		grants = append(grants, report.Grant{Kind: report.UserGrant, Name: "root", Access: report.Regain})
	}
	return grants
}

// namespaceGrants returns those that are shared, and the kernel's files that an engine
// would mask.
func (v *view) namespaceGrants() (grants report.Grants, gap string) {
	if v.kernel != report.HostKernel {
		return nil, ""
	}
	for _, kind := range slices.Sorted(maps.Keys(v.Self.Namespaces)) {
		if shared, known := v.shares(kind); !known {
			gap = "this user may not read the workload's namespaces; run as root"
		} else if shared {
			grants = append(grants, report.Grant{Kind: report.NamespaceGrant, Name: kind})
		}
	}
	for _, name := range catalog.MaskedFiles {
		if n := v.nodes[name]; n != nil && n.OfKernel() && v.may(n, access.Read) {
			grants = append(grants, report.Grant{Kind: report.NamespaceGrant, Name: name, Access: report.Read})
		}
	}
	return grants, gap
}

// variableGrants returns the variables that look like secrets.
func (v *view) variableGrants() (grants report.Grants, gap string) {
	own := v.Guest.Item(catalog.ProcessStep, wire.Variables)
	names := strings.Fields(string(own.Data))
	switch {
	case v.Running != nil && v.onHostKernel && v.subject.Root != nil:
		names = v.subject.Variables
	case v.Running != nil:
		gap = "only a probe sees the variables of a guest, and only root those of another user"
	case !own.OK():
		gap = short(cmp.Or(own.Untried, "the probe did not report its variables"))
	}
	earlier := strings.Fields(string(v.Guest.Item(catalog.ProcessStep, wire.EarlierVariables).Data))
	for _, name := range prose.Distinct(slices.Concat(names, earlier)) {
		if g := (report.Grant{Kind: report.VariableGrant, Name: short(name)}); catalog.LooksSecret(name) {
			if !slices.Contains(names, name) {
				g.What = "kept by the sandbox's first process"
			}
			grants = append(grants, g)
		}
	}
	return grants, gap
}

func grantID(kind report.GrantKind) report.ID { return catalog.GrantFamily.ID(string(kind)) }

// grantChecks counts the grants of each kind. Each check carries its own as items,
// until gatherGrants moves them to the target.
func grantChecks(s *sandbox) (checks report.Checks) {
	v := viewOf(s)
	add := func(id report.ID, grants report.Grants, whole report.Check) {
		c := report.Measure(id, len(grants), "")
		if whole.Result == report.Unmeasured {
			c, c.ID = whole, id
		}
		c.Items = grants
		checks = append(checks, c)
	}
	kind := func(kind report.GrantKind, grants report.Grants, whole report.Check) {
		add(grantID(kind), grants.OfKind(kind), whole)
	}
	files, gap := v.fileGrants()
	allFiles := v.unlessGap(v.closedIfCompared(""), v.sharesGap)
	if gap != "" && allFiles.Result != report.Unmeasured {
		allFiles = report.Missing("", sentence(gap))
		allFiles.Cause = catalog.CauseUnlistedRules
	}
	kind(report.FolderGrant, files, allFiles)
	kind(report.FileGrant, files, allFiles)
	sockets, gap := v.socketGrants()
	kind(report.SocketGrant, sockets, v.unlessGap(v.closedIfSearched("", access.Read, evidence.LiveSocket), gap))
	devices, gap := v.deviceGrants()
	kind(report.DeviceGrant, devices, v.unlessGap(v.closedIfHostKernelSurveyed(""), gap))
	privileges := v.privilegeGrants()
	kind(report.CapabilityGrant, privileges, v.closedIfSeen(""))
	kind(report.UserGrant, privileges, v.closedIfSeen(""))
	namespaces, gap := v.namespaceGrants()
	kind(report.NamespaceGrant, namespaces, v.unlessGap(v.closedIfHostKernelSurveyed(""), gap))
	variables, gap := v.variableGrants()
	kind(report.VariableGrant, variables, v.unlessGap(closed(""), gap))
	add(catalog.WritableGrants, files.Where(func(g report.Grant) bool { return g.Access == report.Write }), allFiles)
	return checks
}

// gatherGrants moves the items of the grant/* checks to the target's own list, and
// words each count.
func gatherGrants(t *report.Target) {
	for i := range t.Checks {
		c := &t.Checks[i]
		if !c.ID.In(catalog.GrantFamily) {
			continue
		}
		switch n := len(c.Items); {
		case c.Result == report.Measured:
			c.Value, c.Reason = n, "None."
			if n > 0 {
				c.Reason = labels(c.Items) + "."
			}
		case n > 0:
			c.Min = &n
		}
		if c.ID != catalog.WritableGrants {
			t.Grants, c.Items = append(t.Grants, c.Items...), nil
		} else if len(c.Items) > 0 {
			reason := "It can write " + labels(c.Items) + "."
			if c.Result == report.Unmeasured {
				reason += " " + c.Reason
			}
			c.Reason, c.Remedy = reason, "Share read-only what the workload need not change."
		}
	}
}

// labels names the first few grants, and counts the rest.
func labels(grants report.Grants) string {
	var words []string
	for _, g := range grants {
		g.Name = cmp.Or(map[string]string{".": "the project's folder", "~": "a home folder", "/": "the host's root"}[g.Name], g.Name)
		words = append(words, g.Label())
	}
	if words = prose.Distinct(words); len(words) > 2 {
		return prose.AndMore(words[0], len(grants)-1)
	}
	return strings.Join(words, " and ")
}
