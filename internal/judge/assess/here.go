package assess

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/engine"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/mountinfo"
)

// This file judges a sandbox that was seen only from inside. A file there may be the
// image's, and a kernel the sandbox's own, so nothing is called the host's without a
// sign of that. What is found stands. Finding nothing clears nothing of the host.

// inContainer reports whether namespaces of Linux set the sandbox apart. The rest of
// the machine is then its host. Otherwise the machine may be the sandbox.
func (s *sandbox) inContainer() bool {
	for kind, first := range evidence.FirstNamespaces {
		if own := s.Self.Namespaces[kind]; own != "" && own != first {
			return s.Inside.Engine != engine.GVisor && s.Inside.Engine != engine.Kata
		}
	}
	return false
}

// likelyEngine says what seems to run the sandbox.
func likelyEngine(in *evidence.Inside) string {
	switch {
	case in.Likely != "":
		return sprintf("The engine is likely %s: %s.", short(in.Likely), short(in.Sign))
	case in.Machine != "":
		return sprintf("It is likely in a VM of %s, which may be the sandbox or its host.", short(in.Machine))
	}
	return "Nothing inside gives its engine away."
}

// sharesFromInside takes for a share each mount that is neither the image nor a file
// system of the sandbox's own.
func (v *view) sharesFromInside() {
	table := mountinfo.Parse(v.Guest.Item(catalog.MountsStep, catalog.MountsStep.Arg).Data)
	v.mounts = mountinfo.NewTree(table)
	image, _ := v.mounts.Holding("/")
	// These launchers have no images.
	hostRoot := (v.Inside.Engine == engine.Bubblewrap || v.Launcher == "firejail") && image.Root == "/" && !slices.Contains(privateTypes, image.Type)
	for _, m := range table {
		sh := share{at: m.Point, node: v.nodes[m.Point]}
		switch top, _ := v.mounts.Holding(m.Point); {
		case top != m, sh.node == nil, sh.node.OfKernel(), slices.Contains(kernelTypes, m.Type), strings.HasSuffix(m.Root, "//deleted"), catalog.EngineMade(m.Root):
			continue
		case m.Root == "/" && slices.Contains(privateTypes, m.Type), m.Type == "devtmpfs", m.Type == "devpts":
			continue
		case !hostRoot && (m.Point == "/" || m.Device == image.Device && mountinfo.Within(m.Root, image.Root)):
			continue
		case slices.Contains(servedTypes, m.Type):
			if v.Inside.Engine == engine.GVisor && sh.node.Type == wire.File && path.Dir(m.Point) == "/etc" {
				continue // hosts and resolv.conf
			}
		case !v.inContainer():
			continue // a machine's own disks
		case m.Root == "/" && hostRoot, m.Root != "/" && strings.HasSuffix(m.Point, m.Root):
			sh.paths = []string{m.Point}
		}
		v.shared = append(v.shared, sh)
	}
}

// ofHost reports whether a file that was found inside is shown to be the host's, or
// matters whoever's it is.
func (v *view) ofHost(l evidence.Landmark) bool {
	paths, shared := v.shareOf(l.Path)
	m, _ := v.mounts.Holding(l.Path)
	switch l.Kind {
	case evidence.ProjectSecret, evidence.Unsearched:
		return true
	case evidence.Credential: // an image has a /etc/shadow of its own, and no user's key
		return len(paths) > 0 || l.OfHost || !path.IsAbs(l.Name)
	case evidence.ProjectHook, evidence.HookFolder:
		return shared && !strings.Contains(m.Root, "/volumes/")
	case evidence.LiveSocket: // one that this network does not list was bound in another
		return shared || l.SocketID == 0 && v.inContainer()
	case evidence.RuntimeSocket, evidence.ManagerSocket:
		return slices.ContainsFunc(v.Landmarks, func(live evidence.Landmark) bool {
			return live.Kind == evidence.LiveSocket && live.Path == l.Path && v.ofHost(live)
		})
	}
	return len(paths) > 0 || l.OfHost && v.inContainer()
}

// sightFromInside finds each landmark at its own path.
func (v *view) sightFromInside(surveyed []wire.Item, counts func(evidence.Landmark) bool) {
	at := map[string]wire.Item{}
	for _, i := range surveyed {
		at[i.Name] = i
	}
	for _, l := range v.Landmarks {
		if i := at[l.Path]; i.Node != nil && i.Node.Type == l.Node.Type && counts(l) {
			v.sightings[l.Kind] = append(v.sightings[l.Kind], sighting{l, i})
		}
	}
}

// asWorkload returns the sandbox with sandgauge's own process as its subject, on a host
// that has the first namespaces. Those may not be the host's, so this shows what is
// shared, and never what is not.
func (s *sandbox) asWorkload() *sandbox {
	own, process := *s, s.Self
	process.Role = evidence.Workload
	own.subject, own.onHostKernel, own.view = &process, true, nil
	own.Self = evidence.Process{Namespaces: evidence.FirstNamespaces}
	return &own
}

// judgeHere corrects the checks of a sandbox whose host was not seen.
func judgeHere(s *sandbox, checks report.Checks) report.Checks {
	if s.Inside == nil || s.Failure != nil {
		return checks
	}
	own := map[report.ID]report.Check{
		catalog.EngineName:   report.Missing("", likelyEngine(s.Inside)),
		catalog.EngineKernel: report.Missing("", "Whose kernel it is cannot be proven from inside. "+likelyEngine(s.Inside)),
	}
	for _, id := range []report.ID{catalog.LeakCount, catalog.ExtraLeakCount} {
		own[id] = report.Missing("", "From inside there is no host to compare with.")
	}
	if s.inContainer() && len(s.Self.Threads) > 0 {
		w := s.asWorkload()
		own[catalog.NoNewPrivs], own[catalog.Seccomp] = noNewPrivsLayer(w), filterLayer(w)
		for id, c := range map[report.ID]report.Check{catalog.HostPID: hostPID(w), catalog.HostCapabilities: dangerousCaps(w), catalog.Privileged: privileged(w)} {
			if c.Result == report.Open {
				own[id] = c
			}
		}
	}
	doubtful := whoeversFiles(s)
	for i, c := range checks {
		mine, told := own[c.ID]
		switch {
		case told:
			c = withID(mine, c.ID)
		case c.Result == report.Unmeasured && slices.Contains([]report.ID{catalog.StartupCalls, catalog.LightCalls, catalog.HeavyCalls}, c.ID):
			c.Reason = s.unseen()
		case c.ID == catalog.KernelString:
			c.Reason = "As the sandbox gives it."
		case c.Result == report.Unmeasured && len(doubtful.Get(c.ID).Items) > 0:
			c.Items = doubtful.Get(c.ID).Items
			c.Reason = sprintf("It has %s within reach. From inside, the sandbox's own cannot be told from the host's.", labels(c.Items))
		case c.Result == report.Unmeasured && doubtful.Has(c.ID):
			c.Reason = "None was found from inside. Only an audit from the host can clear it."
		case c.Result == report.Open && slices.Contains(ofOwnKernel, c.ID) && !s.inContainer(),
			c.ID == catalog.RuntimeSocket && c.Result == report.Open && len(viewOf(s).sightings[evidence.RuntimeSocket])+len(viewOf(s).sightings[evidence.ManagerSocket]) == 0:
			c = report.Missing(c.ID, "What the workload can reach may be the sandbox's own. "+s.unseen())
		case c.ID == grantID(report.DeviceGrant) && !s.inContainer():
			c.Items = nil
		}
		c.Kernel = ""
		checks[i] = c
	}
	return checks
}

// ofOwnKernel are open to root in any VM, and harm nothing there.
var ofOwnKernel = []report.ID{catalog.HostDisk, catalog.HostSettings, catalog.ReachKernelFiles}

// whoeversFiles judges the files and sockets as if all that may be the host's were.
func whoeversFiles(s *sandbox) report.Checks {
	all, v := *s, *viewOf(s)
	v.sandbox, v.sightings, all.view = &all, map[evidence.LandmarkKind][]sighting{}, &v
	survey, _ := s.Guest.Get(catalog.SurveyStep)
	v.sightFromInside(survey.Items, func(l evidence.Landmark) bool {
		m, _ := v.mounts.Holding(l.Path)
		hasImage := slices.Contains(privateTypes, m.Type) || slices.Contains([]string{"docker", "podman", "kubernetes"}, s.Launcher)
		return l.Kind != evidence.StartupFolder && (m.Point != "/" || !hasImage)
	})
	ids := []report.ID{catalog.ReachCredentials, catalog.ReachProjectSecrets, catalog.ReachStartupFiles, catalog.ReachProjectHooks, catalog.ReachSockets}
	return reachChecks(&all).Where(func(c report.Check) bool { return slices.Contains(ids, c.ID) })
}

// boundsFromInside returns the limits that sandgauge's own process shows.
func boundsFromInside(s *sandbox, r resource) (bounds []bound, gap string) {
	if limit := r.cgroup(s.Self); limit.Cgroup != "" && s.Inside.Engine != engine.GVisor { // which enforces none of its own
		bounds = append(bounds, bound{value: limit.Max, owner: "the cgroup that it sees"})
	}
	sees := ""
	if r.guestSize > 0 {
		sees = sprintf("It sees %d %s, and no lower limit. ", r.guestSize, r.unit)
	}
	return bounds, cmp.Or(sees, "It sees no limit. ") + "One that is set outside cannot be seen from inside."
}
