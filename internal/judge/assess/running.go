package assess

import (
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file judges a sandbox that was found running. Each process is put to the
// rules of an audit as if it were the only one, and the worst answer stands.

const needsProbe = "Only a probe inside can tell. Audit the same settings: sandgauge audit -- LAUNCH LINE."

func running(ev evidence.Target, opt Options) report.Target {
	views := map[int]evidence.View{}
	for _, v := range ev.Running.Views {
		for _, pid := range v.PIDs {
			views[pid] = v
		}
	}
	var found worstOf
	var processes []report.Process
	layersOf := map[string]report.Checks{}
	for _, p := range ev.Processes {
		if len(p.Threads) == 0 {
			continue
		}
		s := asSubject(ev, p, views[p.PID], opt)
		// Analysing a filter is costly, and most processes of a sandbox are alike.
		state := layerState(p)
		if layersOf[state] == nil {
			layersOf[state] = layers(s)
		}
		processes = append(processes, runningProcess(p, layersOf[state]))
		if p.Role != evidence.Helper {
			found.add(p, slices.Concat(exposuresFromHost(s, opt), layersOf[state]))
		}
	}

	whole := observe(ev)
	if whole.subject != nil {
		whole.subject = allThreads(ev.Processes)
	}
	worst, isNoLayer := found.results(whole), func(c report.Check) bool { return !c.ID.In(catalog.LayerFamily) }
	checks := slices.Concat(
		runningEngine(whole), primitivesFromFilters(whole), probeOnly(catalog.SurfaceFamily), hostSurface(whole), report.Checks{refusedCalls(whole)},
		worst.Where(isNoLayer), probeOnly(catalog.LeakFamily, catalog.LeakageFamily), worst.Family(catalog.LayerFamily),
		opt.Advisories.Judge(whole.Engine, opt.AsOf), report.Checks{restartDue(ev.Running)},
	)
	advise(checks, whole)
	t := report.Target{
		Name: ev.Name, Driver: ev.Driver, Launcher: ev.Launcher, Revision: ev.Revision, Settings: ev.Settings, Host: &ev.Host, Engine: whole.Engine, Container: short(ev.Running.Container),
		Error: whole.failure(), Notes: notesOf(whole), Processes: processes, Checks: checks,
	}
	gatherGrants(&t)
	judgeHost(whole, &t, opt)
	SetAnswers(&t)
	return t
}

// asSubject returns the sandbox as if p were its subject, and the view its probe's.
func asSubject(ev evidence.Target, p evidence.Process, view evidence.View, opt Options) *sandbox {
	if p.Role == evidence.Helper {
		p.Role = evidence.Workload
	}
	if view.Survey.Step != catalog.SurveyStep {
		view.Survey = wire.Record{Step: catalog.SurveyStep, Partial: "only a probe sees the files of a guest; audit the same settings"}
	}
	devices := wire.Record{Step: catalog.DevicesStep}
	for _, i := range view.Survey.Items {
		if i.Node != nil && i.Node.Type == wire.Char && !i.Node.NoDev && i.Node.ReadErrno == "" {
			devices.Items = append(devices.Items, wire.Item{Name: i.Name, Node: i.Node, Untried: "inspect opens no device"})
		}
	}
	p.MountInfo = view.MountInfo
	ev.Processes, ev.Guest = []evidence.Process{p}, evidence.Readings{view.Survey, devices}
	s := observe(ev)
	s.showValues, s.showNames = opt.ShowValues, opt.ShowValues || opt.ShowNames
	return s
}

// layerState sums up all that the layers of a process depend on.
func layerState(p evidence.Process) string {
	threads := slices.Clone(p.Threads)
	for i := range threads {
		threads[i].TID = 0
	}
	return sprintf("%v", []any{p.Role, threads, p.Namespaces["user"], p.UIDMap, p.Pids, p.Stacks, p.StacksUnread, p.EngineFilter})
}

// The checks that a sentry's gofers decide: always, and if it passes sockets on.
var (
	servedByGofer = []report.ID{
		catalog.HostRoot, catalog.Home, catalog.ClusterToken, catalog.DiskLimit, catalog.ReachCredentials, catalog.ReachProjectSecrets,
		catalog.ReachStartupFiles, catalog.ReachProjectHooks, catalog.WritableGrants, grantID(report.FolderGrant), grantID(report.FileGrant), catalog.ReadOnlySystem,
	}
	passedOn = []report.ID{catalog.RuntimeSocket, catalog.ReachSockets, grantID(report.SocketGrant)}
)

func exposuresFromHost(s *sandbox, opt Options) report.Checks {
	checks := perProcess(s)
	if s.kernel != report.EngineKernel {
		return checks
	}
	// A sentry's files are those that its gofers can reach. It serves no device,
	// and a socket only if it was asked to.
	var served worstOf
	for _, view := range s.Running.Views {
		gofer := *s.subject
		gofer.Role, gofer.Held = evidence.Workload, nil // the sentry's own descriptors are not the guest's
		served.add(gofer, perProcess(asSubject(s.Target, gofer, view, opt)))
	}
	for i, c := range checks {
		through := served.checks.Get(c.ID)
		switch {
		case c.Result == report.Open || len(s.Running.Views) == 0:
		case slices.Contains(servedByGofer, c.ID), s.subject.PassesSockets && slices.Contains(passedOn, c.ID):
			checks[i] = through
		case s.Revision > 0 && slices.Contains(passedOn, c.ID):
			checks[i] = report.Check{ID: c.ID, Result: catalog.Describe(c.ID).Scale[0][0], Reason: "The sentry passes on no socket of the host."}
		case c.ID != catalog.RuntimeSocket && c.ID != catalog.HostDisk:
		case through.Result == report.Open:
			checks[i] = report.Missing(c.ID, "The gofer can reach one, and the sentry may pass it on. "+needsProbe)
		default:
			checks[i] = through
		}
	}
	return checks
}

// worstOf keeps the worst result of each check over a sandbox's processes.
type worstOf struct {
	checks report.Checks
	// whose names the process behind each result, and mixed marks the checks on
	// which the processes differ.
	whose map[report.ID]string
	mixed map[report.ID]bool
}

// add takes the same checks, in the same order, for every process.
func (w *worstOf) add(p evidence.Process, checks report.Checks) {
	first := w.checks == nil
	if first {
		w.checks, w.whose, w.mixed = slices.Clone(checks), map[report.ID]string{}, map[report.ID]bool{}
	}
	for i, c := range checks {
		rank, _ := catalog.Rank(c)
		worst, _ := catalog.Rank(w.checks[i])
		limit, _ := c.Limit()
		loosest, _ := w.checks[i].Limit()
		order := cmp.Or(cmp.Compare(catalog.SeverityOf(c), catalog.SeverityOf(w.checks[i])), cmp.Compare(rank, worst), cmp.Compare(limit, loosest))
		w.mixed[c.ID] = w.mixed[c.ID] || order != 0
		items := slices.Concat(w.checks[i].Items, c.Items.Beyond(w.checks[i].Items))
		if first || order > 0 {
			w.checks[i], w.whose[c.ID] = c, p.Name
		}
		w.checks[i].Items = items
	}
}

// results says of each that is not true of all processes whose it is.
func (w *worstOf) results(whole *sandbox) report.Checks {
	if w.checks == nil {
		checks := slices.Concat(perProcess(whole), layers(whole))
		for i, c := range checks {
			checks[i] = report.Missing(c.ID, "The sandbox's processes could not be read.")
		}
		return checks
	}
	for i, c := range w.checks {
		if w.mixed[c.ID] {
			w.checks[i].Reason += sprintf(" That is so for its process %q, though not for all.", short(w.whose[c.ID]))
		}
	}
	return w.checks
}

// allThreads returns one process with the threads and filters of all that are
// not helpers.
func allThreads(processes []evidence.Process) *evidence.Process {
	var all evidence.Process
	for _, p := range processes {
		if p.Role == evidence.Helper {
			continue
		}
		if all.Role == "" {
			all = p
			all.Threads, all.Stacks = nil, nil
		}
		all.Threads, all.StacksUnread = append(all.Threads, p.Threads...), cmp.Or(all.StacksUnread, p.StacksUnread)
		for _, stack := range p.Stacks {
			if !slices.ContainsFunc(all.Stacks, stack.Equal) {
				all.Stacks = append(all.Stacks, stack)
			}
		}
	}
	if all.StacksUnread != "" { // the filters that were read bound nothing
		all.Stacks = nil
	}
	return &all
}

func runningEngine(s *sandbox) report.Checks {
	s.whose = map[report.Kernel]string{
		report.HostKernel:   "Its processes are tasks of the host.",
		report.EngineKernel: "It runs under a sentry.",
		report.GuestKernel:  "It runs under a VMM.",
	}[s.kernel]
	_, examined := s.shares("mnt")
	checks := engineChecks(s)
	for i, c := range checks {
		switch {
		case s.subject == nil:
			checks[i] = report.Missing(c.ID, s.unseen())
		case c.Result == report.Unmeasured && s.Engine.Name != "":
			checks[i].Reason = "The build that runs does not state its version, or is gone. A program is asked only if nobody but root can change it."
		case examined || s.Engine.Name != "":
		case c.ID == catalog.EngineKernel:
			checks[i].Reason = "The kernel was not identified, and is judged as the host's."
		default:
			checks[i] = report.Missing(c.ID, "Examining another user's process needs CAP_SYS_PTRACE. Run as root.")
		}
	}
	return checks
}

// probeOnly returns the checks of the families that the host's side does not answer.
func probeOnly(families ...report.Family) (checks report.Checks) {
	for _, id := range catalog.IDs(families...) {
		if catalog.Describe(id).NeedsProbe {
			checks = append(checks, report.Missing(id, needsProbe))
		}
	}
	return checks
}

func restartDue(r *evidence.Running) report.Check {
	const id = catalog.RestartDue
	switch {
	case r.Replaced == nil:
		return report.Missing(id, sentence(cmp.Or(r.Unplaced, "the engine is not known")))
	case !*r.Replaced:
		return report.Measure(id, 0, "The engine's file is the one that the sandbox was started with.")
	}
	return report.Measure(id, 1, "The engine's file has been replaced or deleted since the sandbox started.")
}

func runningProcess(p evidence.Process, layers report.Checks) report.Process {
	out := report.Process{
		Name: short(p.Name), Role: string(p.Role), Threads: len(p.Threads), Filtered: len(filtered(p.Threads)),
		PID: p.PID, Layers: map[string]report.Result{},
	}
	for _, c := range layers {
		out.Layers[c.Name()] = c.Result
	}
	for _, t := range p.Threads {
		out.Tasks = append(out.Tasks, report.Thread{
			TID: t.TID, Name: short(t.Name), Seccomp: t.Seccomp, NoNewPrivs: t.NoNewPrivs,
			Capabilities: sprintf("%016x", uint64(t.CapPermitted)), Label: short(t.Label),
		})
	}
	return out
}
