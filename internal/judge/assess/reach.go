package assess

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/access"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// This file ranks what is within reach.

func reachChecks(s *sandbox) (checks report.Checks) {
	v := viewOf(s)
	add := func(id report.ID, c report.Check) {
		c.ID = id
		checks = append(checks, c)
	}
	credentials := v.collect()
	credentials.addReadable(evidence.Credential)
	add(catalog.ReachCredentials, found("It can read %s.", credentials.grants,
		v.closedIfSearched("No known key, token or password store of the host can be read.", access.Read, evidence.Credential)))
	add(catalog.ReachProjectSecrets, v.projectSecrets())
	variables, gap := v.variableGrants()
	add(catalog.ReachEnvironment, found("It is given what looks like a secret in %s.", variables, v.unlessGap(closed("No variable looks like a secret."), gap)))

	startup := found("It can change %s, which the host runs or trusts.", v.changeable(evidence.StartupFile, evidence.StartupFolder),
		v.closedIfSearched("Nothing that the host is known to run can be changed.", access.Write, evidence.StartupFile))
	startup.Grave = startup.Result == report.Open
	add(catalog.ReachStartupFiles, startup)
	otherHooks := v.collect()
	otherHooks.addInOtherProjects(catalog.ProjectHooks, access.Write)
	add(catalog.ReachProjectHooks, found("It can change what the host runs unasked: %s.",
		slices.Concat(v.changeable(evidence.ProjectHook, evidence.HookFolder), otherHooks.grants),
		v.closedIfSearched("No hook of the project can be changed.", access.Write, evidence.ProjectHook)))

	add(catalog.ReachSockets, v.sockets())
	add(catalog.ReachTerminal, terminal(s))
	add(catalog.ReachHostIPC, inHostNamespace(s, "ipc", "IPC", func() report.Check {
		return found("The workload shares the host's %s namespace.", report.Grants{{Kind: report.NamespaceGrant, Name: "ipc"}}, report.Check{})
	}))
	add(catalog.ReachKernelFiles, v.kernelFiles())
	return checks
}

func (v *view) projectSecrets() report.Check {
	c := v.collect()
	c.addReadable(evidence.ProjectSecret)
	c.addInOtherProjects(catalog.ProjectSecrets, access.Read)
	c.addHandedSecrets()
	c.addImageSecrets()
	none := v.closedIfSearched("No known secret of the project can be read.", access.Read, evidence.ProjectSecret)
	if v.Guest.Item(catalog.SurveyStep, wire.HomeSearch).Errno != "" {
		none = v.unlessGap(none, "the sandbox has too many homes to search")
	}
	return found("It can read %s.", c.grants, none)
}

// found is open if there are items, which the sentence then names.
func found(format string, items report.Grants, otherwise report.Check) report.Check {
	if len(items) == 0 {
		return otherwise
	}
	c := open(sprintf(format, labels(items)))
	c.Items = items
	return c
}

// unlessGap returns a good result only if none of the gaps is set.
func (v *view) unlessGap(good report.Check, gaps ...string) report.Check {
	if gap := cmp.Or(gaps...); gap != "" && good.Result != report.Unmeasured {
		return report.Missing("", sentence(gap))
	}
	return good
}

func (v *view) closedIfSeen(reason string) report.Check {
	if v.subject == nil {
		return report.Missing("", v.unseen())
	}
	return closed(reason)
}

func (v *view) closedIfHostKernelSurveyed(reason string) report.Check {
	if v.kernel != report.HostKernel {
		return closed("The workload has a kernel of its own.")
	}
	return v.closedIfCompared(reason)
}

// closedIfSearched returns closed only if the host found all its landmarks of a kind
// wherever the workload could read or write them.
func (v *view) closedIfSearched(reason string, want access.Want, kind evidence.LandmarkKind) report.Check {
	var gaps []string
	if kind == evidence.LiveSocket && v.kernel == report.GuestKernel {
		return closed("The workload has a kernel of its own.")
	}
	if v.kernel == report.GuestKernel {
		gaps = append(gaps, v.sharesGap)
	}
	if !slices.ContainsFunc(v.Landmarks, func(l evidence.Landmark) bool { return l.Kind == evidence.Folder }) {
		gaps = append(gaps, "the host was read by an earlier release of sandgauge; read it again")
	}
	for _, found := range v.sightings[evidence.Unsearched] {
		if v.may(found.at.Node, want) || found.Path == "/" {
			gaps = append(gaps, found.What)
		}
	}
	for _, l := range v.Landmarks {
		switch {
		case l.Kind == kind && l.HasOtherNames() && v.Guest.Item(catalog.SurveyStep, wire.LinkSearch).Errno != "":
			gaps = append(gaps, "one of these has a hard link, and the shared folders are too large to search")
		case l.Kind == evidence.Unsearched:
			for _, sh := range v.shared {
				if slices.ContainsFunc(sh.paths, func(p string) bool { return p != l.Path && mountinfo.Within(p, l.Path) && v.byPath[p] == nil }) && (want == access.Read || !sh.node.ReadOnly) {
					gaps = append(gaps, l.What)
				}
			}
		}
	}
	return v.unlessGap(v.closedIfCompared(reason), gaps...)
}

// collector lists each file of the host once.
type collector struct {
	*view
	// listed has the paths on the host, and reached those in the sandbox.
	listed, reached map[string]bool
	grants          report.Grants
}

func (c *collector) add(can report.Access, l evidence.Landmark, at wire.Item) {
	if c.reached[at.Name] = true; !c.listed[l.Path] {
		c.listed[l.Path], c.grants = true, append(c.grants, c.grant(fileKind(at.Node), can, l, at.Name))
	}
}

func (v *view) collect() *collector {
	return &collector{view: v, listed: map[string]bool{}, reached: map[string]bool{}}
}

func (c *collector) addReadable(kind evidence.LandmarkKind) {
	for _, found := range c.sightings[kind] {
		if c.may(found.at.Node, access.Read) {
			c.add(report.Read, found.Landmark, found.at)
		}
	}
}

// changeable returns the landmarks of a kind that can be written, the shares that lie
// in one, and the folders in which one can be made or replaced.
func (v *view) changeable(kind, folderKind evidence.LandmarkKind) report.Grants {
	c := v.collect()
	for _, found := range v.sightings[kind] {
		if v.writesThrough(found) {
			c.add(report.Write, found.Landmark, found.at)
		}
	}
	for _, l := range v.Landmarks {
		for _, sh := range v.shared {
			if l.Kind != kind || len(sh.paths) == 0 || sh.node.Type != wire.Dir && sh.node.Type != wire.File {
				continue
			}
			if slices.ContainsFunc(sh.paths, func(p string) bool { return p != l.Path && mountinfo.Within(p, l.Path) }) && v.may(sh.node, access.Write) {
				c.add(report.Write, evidence.Landmark{Path: sh.paths[0], Name: l.Name + "/*", What: l.What}, wire.Item{Name: sh.at, Node: sh.node})
			}
		}
	}
	for _, found := range v.sightings[folderKind] {
		if v.writesThrough(found) && slices.ContainsFunc(strings.Split(found.Children, "/"), func(child string) bool { return v.replaceable(found.at, child) }) {
			found.What = "a folder that leads to " + found.What
			c.add(report.Write, found.Landmark, found.at)
		}
	}
	return c.grants
}

// replaceable reports whether a name in a writable folder can be made, or renamed
// away. A mount point cannot, nor another user's file in a sticky folder.
func (v *view) replaceable(dir wire.Item, child string) bool {
	const sticky = 0o1000
	name := path.Join(dir.Name, child)
	if m, _ := v.mounts.Holding(name); m.Point == name {
		return false
	}
	owns := func(n *wire.Node) bool {
		file := *n
		if v.probedOnHost() {
			file.UID, _ = v.credentials.HostID(n.UID)
		}
		return !v.onHostKernel || v.credentials.Owns(file)
	}
	n := v.nodes[name]
	return n == nil || !n.Mounted && (dir.Node.Mode&sticky == 0 || owns(n) || owns(dir.Node))
}

// addInOtherProjects finds by name, at the top of each share, what the host did not
// list because it is not in the folder in which sandgauge ran.
func (c *collector) addInOtherProjects(places []catalog.Place, want access.Want) {
	plain := catalog.PlainPaths(places)
	for _, sh := range c.shared {
		if len(sh.paths) == 0 || sh.at == "/" || slices.Contains([]string{".", "~"}, c.names[sh.paths[0]]) {
			continue
		}
		for _, rel := range slices.Sorted(maps.Keys(plain)) {
			n, name := c.nodes[sh.at+rel], sh.paths[0]+rel
			if n != nil && !n.Mounted && !n.Blank && c.byPath[name] == nil && (n.Type == wire.File || n.Type == wire.Dir && want == access.Write) && c.may(n, want) {
				c.add(map[access.Want]report.Access{access.Read: report.Read, access.Write: report.Write}[want],
					evidence.Landmark{Path: name, Name: "*" + rel, What: plain[rel]}, wire.Item{Name: sh.at + rel, Node: n})
			}
		}
	}
}

// addHandedSecrets adds those that an engine mounts for the workload on purpose.
func (c *collector) addHandedSecrets() {
	for _, m := range slices.SortedFunc(maps.Values(c.mounts), func(a, b mountinfo.Mount) int { return strings.Compare(a.Point, b.Point) }) {
		n := c.nodes[m.Point]
		if n != nil && c.may(n, access.Read) && (n.Type == wire.File && strings.HasPrefix(m.Point, "/run/secrets/") || strings.Contains(m.Root, "/kubernetes.io~secret/")) {
			c.add(report.Read, evidence.Landmark{Path: m.Point, Name: "/run/secrets/*", What: "a secret that is mounted for it"}, wire.Item{Name: m.Point, Node: n})
		}
	}
}

func (v *view) sockets() report.Check {
	grants, gap := v.socketGrants()
	// The worst come first, since the sentence names those.
	grants = slices.Concat(grants.WithRisk(report.RunsCommands), grants.WithRisk(report.HoldsKeys), grants.WithRisk(""))
	whole := v.unlessGap(v.closedIfSearched("No live socket of the host can be connected to.", access.Read, evidence.LiveSocket), gap)
	c := found("It can connect to %s.", grants, whole)
	if c.Grave = len(grants.WithRisk(report.RunsCommands)) > 0; c.Grave {
		c.Reason += " That runs commands on the host."
	} else if whole.Result == report.Unmeasured && len(grants) > 0 {
		c.Result, c.Reason = whole.Result, c.Reason+" There may be worse. "+whole.Reason
	}
	switch {
	case len(grants) == 0 || !v.socketsRefused():
	case v.hasRing():
		c.Reason += " Its filter refuses the usual calls, but not io_uring, which does the same."
	default:
		c.Reason += " Its filter refuses the usual calls, but not all that send datagrams, such as socketpair and sendmsg."
	}
	return c
}

// given judges all that a sandbox is given.
func given(s *sandbox) report.Checks {
	checks := append(slices.Concat(reachChecks(s), grantChecks(s)), landlock(s), viewOf(s).readOnlySystem())
	for i, c := range checks {
		if s.Revision == 0 {
			checks[i] = report.Check{ID: c.ID, Result: report.Unmeasured, Cause: catalog.CauseNotCollected, Reason: "The evidence is of a release that did not look for this. Audit again."}
		}
	}
	return checks
}
