package assess

import (
	"cmp"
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

// This file works out which of a sandbox's mounts come from the host.

// share is a folder or a file of the host that a sandbox has been given.
type share struct {
	// at is where the workload finds it: a mount point, or words for a descriptor.
	at string
	// paths are its paths on the host, the likeliest first. There may be none.
	paths []string
	node  *wire.Node
	// unvisited is set if the probe could not look inside, so that only the host's
	// landmarks tell what is there.
	unvisited bool
}

var (
	// A sandbox gets its own of these, unless the host has mounted the same one.
	privateTypes = []string{"tmpfs", "ramfs", "proc", "devpts", "devtmpfs", "binfmt_misc", "hugetlbfs", "bpf", "rootfs"}
	// These are the host's in any sandbox, and reach/kernel-files judges them.
	kernelTypes = []string{"sysfs", "cgroup", "cgroup2", "mqueue", "nsfs", "autofs"}
	servedTypes = []string{"9p", "virtiofs"}
)

// mountTable returns the table that says where the workload's files come from: its
// own, or that of the gofer which serves it.
func mountTable(s *sandbox) []byte {
	if s.onHostKernel && s.subject != nil && len(s.subject.MountInfo) > 0 {
		return s.subject.MountInfo
	} else if s.onHostKernel {
		return s.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data
	}
	for _, p := range s.Processes {
		if s.kernel == report.EngineKernel && len(p.MountInfo) > 0 {
			return p.MountInfo
		}
	}
	return nil
}

// findShares fills in the shares, and says why they may not be all.
func (v *view) findShares() (gap string) {
	v.markReadOnlyShares()
	v.heldShares()
	table := mountinfo.Parse(mountTable(v.sandbox))
	v.mounts = mountinfo.NewTree(table)
	if len(table) == 0 {
		return v.servedShares()
	}
	onHost := map[string][]mountinfo.Mount{}
	for _, m := range mountinfo.Parse(v.Before.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data) {
		onHost[m.Device] = append(onHost[m.Device], m)
	}
	if len(onHost) == 0 {
		return "the host's mount table was not read"
	}
	image, _ := v.mounts.Holding("/")
	if slices.ContainsFunc(hostPaths(image, onHost), func(p string) bool { return v.names[p] != "" }) {
		image = mountinfo.Mount{} // it runs on a folder of the host's own
	}
	for _, m := range table {
		sh := share{at: m.Point, paths: hostPaths(m, onHost), node: v.nodes[m.Point]}
		switch top, _ := v.mounts.Holding(m.Point); {
		case top != m, slices.Contains(kernelTypes, m.Type), strings.HasSuffix(m.Root, "//deleted"):
		case len(sh.paths) == 0 && slices.Contains(privateTypes, m.Type):
		case m.Device == image.Device && mountinfo.Within(m.Root, image.Root), v.engineMade(sh):
		case sh.node != nil && v.kernel == report.EngineKernel && sh.node.FS != wire.V9FS && sh.node.FS != wire.OverlayFS:
			// The sentry has mounted one of its own there.
		case sh.node != nil:
			sh.unvisited = sh.node.Type == wire.Dir && sh.node.ReadErrno == "EACCES" && v.may(sh.node, access.Read)
			v.shared = append(v.shared, sh)
		case v.behindOwnFolder(m.Point):
			sh.node, sh.unvisited = &wire.Node{Type: wire.Dir}, true
			if len(sh.paths) > 0 && v.byPath[sh.paths[0]] != nil {
				*sh.node = *v.byPath[sh.paths[0]]
			}
			sh.node.ReadOnly, sh.node.ReadErrno, sh.node.WriteErrno = m.ReadOnly, "", ""
			v.shared = append(v.shared, sh)
		}
	}
	return ""
}

// behindOwnFolder reports whether a path that the probe did not find may only have
// been closed to its present user.
func (v *view) behindOwnFolder(name string) bool {
	if !v.probedOnHost() {
		return false
	}
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		if n := v.nodes[dir]; n != nil {
			return n.ReadErrno == "EACCES" && v.may(n, access.Read)
		}
	}
	return false
}

func hostPaths(m mountinfo.Mount, onHost map[string][]mountinfo.Mount) (paths []string) {
	for _, h := range onHost[m.Device] {
		if mountinfo.Within(m.Root, h.Root) {
			paths = append(paths, path.Join(h.Point, strings.TrimPrefix(m.Root, h.Root)))
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) })
	return paths
}

// engineMade reports what was made for this sandbox alone: by its path, or since it
// was born in a temporary folder after the launch began.
func (v *view) engineMade(sh share) bool {
	fresh := sh.node != nil && v.Began > 0 && sh.node.Born >= v.Began
	return slices.ContainsFunc(sh.paths, func(p string) bool {
		return catalog.EngineMade(p) || fresh && slices.ContainsFunc(v.Landmarks, func(l evidence.Landmark) bool {
			return slices.Contains(catalog.TempFolders, l.Name) && mountinfo.Within(p, l.Path)
		})
	})
}

// heldShares adds what a descriptor leads to. For a workload, that is all that is
// above it too. A VMM serves only what is below, and a guest's root can mount that.
func (v *view) heldShares() {
	if v.subject == nil || v.kernel == report.EngineKernel {
		return
	}
	for _, item := range v.subject.Held {
		if item.Node == nil || len(item.Data) == 0 || item.Node.OfKernel() || item.Node.Type == wire.Block ||
			v.subject.Role == evidence.Mediator && item.Name == "cwd" {
			continue
		}
		top, name := *item.Node, string(item.Data)
		for _, up := range item.Items {
			if up.Node != nil {
				top, name = *up.Node, path.Dir(name)
			}
		}
		v.credentials.Answer(&top, false)
		sh := share{at: "a descriptor of " + v.subjectName(), paths: []string{name}, node: &top, unvisited: true}
		if len(item.Items) > 0 || !v.engineMade(sh) {
			v.shared = append(v.shared, sh)
		}
	}
}

// markReadOnlyShares notes the folders that microsandbox was told to share read-only.
// Only the guest's mount shows that, but its file server refuses the writes too.
func (v *view) markReadOnlyShares() {
	if v.Driver != "microsandbox" || v.subject == nil {
		return
	}
	vmm := *v.subject
	v.subject, vmm.Held = &vmm, slices.Clone(vmm.Held)
	for i, held := range vmm.Held {
		mounted := func(readOnly bool) bool {
			return slices.ContainsFunc(v.surveyed(wire.Dir), func(seen wire.Item) bool {
				return seen.Node.Mounted && seen.Node.ReadOnly == readOnly && sameTimes(*seen.Node, *held.Node)
			})
		}
		if held.Node != nil && mounted(true) && !mounted(false) {
			node := *held.Node
			node.ReadOnly, vmm.Held[i].Node = true, &node
		}
	}
}

// servedShares is for a guest whose file server was not read. What it has mounted
// is listed, unless a descriptor of its VMM has accounted for that.
func (v *view) servedShares() (gap string) {
	holdsAny := v.kernel == report.GuestKernel && slices.ContainsFunc(v.subject.Held, func(i wire.Item) bool { return i.Name != "cwd" && i.Node != nil && i.Node.Type == wire.Dir })
	for _, m := range mountinfo.Parse(v.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data) {
		if node := v.nodes[m.Point]; node != nil && m.Point != "/" && slices.Contains(servedTypes, m.Type) && !holdsAny {
			v.shared, gap = append(v.shared, share{at: m.Point, node: node}), "the process that serves its files was not found"
		}
	}
	switch {
	case v.subject == nil:
		return gap
	case v.kernel != report.GuestKernel:
		return "the process that serves its files was not found"
	case v.subject.Root == nil:
		return "this user may not read the VMM's descriptors; run as root"
	}
	return cmp.Or(v.subject.SharesUnread, gap)
}

// shareOf returns what a path of the sandbox is on the host, if it is in a share.
func (v *view) shareOf(name string) (paths []string, found bool) {
	m, _ := v.mounts.Holding(name)
	i := slices.IndexFunc(v.shared, func(sh share) bool { return sh.at == m.Point })
	if i < 0 {
		return nil, false
	}
	for _, p := range v.shared[i].paths {
		paths = append(paths, path.Join(p, strings.TrimPrefix(name, m.Point)))
	}
	return paths, true
}
