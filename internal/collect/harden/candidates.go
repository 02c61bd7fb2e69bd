package harden

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// fixesFor returns the changes that would close what a sandbox can reach.
func fixesFor(t report.Target, shares []tighten.Share) (changes tighten.Changes) {
	add := func(kind string) { changes = append(changes, tighten.Change{Kind: kind}) }
	for _, c := range t.Checks.Where(catalog.FallsShort) {
		switch c.ID {
		case catalog.HostSettings:
			add(tighten.ReadOnlyProc)
		case catalog.HostPID:
			add(tighten.OwnPIDs)
		case catalog.ReachTerminal:
			add(tighten.NewSession)
		case catalog.ReachHostIPC:
			add(tighten.OwnIPC)
		case catalog.ReachEnvironment:
			for _, g := range c.Items {
				changes = append(changes, tighten.Change{Kind: tighten.Unset, Name: g.Name})
			}
		case catalog.ReachCredentials, catalog.ReachProjectSecrets, catalog.ReachSockets, catalog.ReachStartupFiles, catalog.ReachProjectHooks, catalog.ReachKernelFiles:
			for _, g := range c.Items {
				if c.ID == catalog.ReachProjectHooks && isProjectOrAbove(g, c.Items) {
					continue // the work goes on there, and a hook that is a mount cannot be renamed
				}
				if path.IsAbs(g.At) {
					fix := fixAt(c.ID, g.At, tighten.Innermost(shares, g.At))
					if c.ID == catalog.ReachStartupFiles {
						fix.Except = projectIn(shares, fix.Name, c.Items)
					}
					changes = append(changes, fix)
				} else if g.Kind == report.SocketGrant { // an abstract one belongs to the network
					add(tighten.NoNetwork)
				}
			}
		case catalog.HostNetwork, catalog.HostServices, catalog.PrivateNetwork, catalog.Metadata, catalog.Internet, catalog.Endpoints:
			add(tighten.NoNetwork)
		}
	}
	return changes
}

// isProjectOrAbove reports whether a folder is listed because it leads to the
// hooks, and is not itself within the project.
func isProjectOrAbove(folder report.Grant, hooks report.Grants) bool {
	return !strings.HasPrefix(folder.Name, "./") && slices.ContainsFunc(hooks, func(g report.Grant) bool {
		return g.At != folder.At && tighten.Share{Path: folder.At}.Holds(g.At)
	})
}

// fixAt returns the change for one path of a finding, which lies in the share.
func fixAt(finding report.ID, at string, share tighten.Share) tighten.Change {
	kind := tighten.ReadOnly
	switch {
	case finding == catalog.ReachProjectHooks:
		if repository, _, inGit := strings.Cut(at, "/.git/"); inGit { // or it could be renamed, and made anew
			at = repository + "/.git"
		}
	case finding == catalog.ReachStartupFiles || finding == catalog.ReachKernelFiles:
		if share.Path != "" { // one that is not there yet could be made
			at = share.Path
		}
	case at == share.Path:
		kind = tighten.Unmount
	default:
		kind = tighten.Hide
	}
	if !share.Holds(at) {
		at = share.Path
	}
	return changeAt(kind, at, share)
}

func changeAt(kind, at string, share tighten.Share) tighten.Change {
	source := path.Join(share.Source, strings.TrimPrefix(at, share.Path))
	st, err := os.Stat(source)
	return tighten.Change{Kind: kind, Name: at, Source: source, Folder: err == nil && st.IsDir()}
}

// projectIn returns the mount that would keep the project writable, if it lies in
// the share at the given path and holds none of the start-up files.
func projectIn(shares []tighten.Share, at string, startup report.Grants) *tighten.Change {
	share := tighten.Innermost(shares, at)
	dir, _ := os.Getwd()
	below, inside := strings.CutPrefix(dir, strings.TrimSuffix(share.Source, "/")+"/")
	project := tighten.Share{Path: path.Join(at, below)}
	if !inside || share.Path != at || tighten.Innermost(shares, project.Path) != share ||
		slices.ContainsFunc(startup, func(g report.Grant) bool { return project.Holds(g.At) }) {
		return nil
	}
	return &tighten.Change{Kind: tighten.Mount, Name: project.Path, Source: dir, Folder: true}
}

// spare returns all else that a workload has, and might do without.
func spare(workload evidence.Process, m tighten.Method) (changes tighten.Changes) {
	add := func(kind string) { changes = append(changes, tighten.Change{Kind: kind}) }
	thread := workload.Threads[0]
	if !thread.NoNewPrivs {
		add(tighten.NoNewPrivs)
	}
	if held := heldBy(workload); slices.Contains(m.Takes, tighten.CapDrop) {
		for _, name := range held {
			changes = append(changes, tighten.Change{Kind: tighten.CapDrop, Name: name})
		}
	} else if len(held) > 0 {
		add(tighten.CapDrop)
	}
	user := tighten.Change{Kind: tighten.User, Amount: tighten.Nobody, Group: tighten.Nobody}
	for _, s := range m.Shares {
		changes = append(changes, changeAt(tighten.Unmount, s.Path, s))
		if !s.Writable {
			continue
		}
		changes = append(changes, changeAt(tighten.ReadOnly, s.Path, s))
		// Whoever owns what the job writes to is the likeliest to do.
		if st, err := os.Stat(s.Source); err == nil && user.Amount == tighten.Nobody {
			if owner, ok := st.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
				user.Amount, user.Group = int64(owner.Uid), int64(owner.Gid)
			}
		}
	}
	if workload.Root != nil && !workload.Root.ReadOnly {
		add(tighten.ReadOnlyRoot)
	}
	if slices.Contains(thread.UIDs, 0) {
		// It goes first: root may need a capability where the files' owner needs none.
		changes = slices.Insert(changes, 0, user)
	}
	return changes
}

// heldBy returns the capabilities that a workload has or could gain.
func heldBy(workload evidence.Process) []string {
	thread := workload.Threads[0]
	if thread.NoNewPrivs {
		return thread.CapPermitted.Names()
	}
	return (thread.CapPermitted | thread.CapBounding).Names()
}

// limits returns what to allow a job that was seen to use this much, where that
// is less than it is allowed now. The constant parts are for the runtime, and for
// what happens between two samples.
func (u usage) limits(t report.Target) (changes tighten.Changes) {
	const step = 32
	memory := tighten.Change{Kind: tighten.Memory, Amount: (report.MemoryFactor*u.kibibytes>>10 + report.MemoryExtraMiB + step - 1) / step * step}
	tasks := tighten.Change{Kind: tighten.Pids, Amount: report.TasksFactor*u.tasks + report.TasksExtra}
	above := func(id report.ID, amount int64) bool {
		now, limited := t.Checks.Get(id).Limit()
		return !limited || int64(now) > amount
	}
	if above(catalog.MemoryLimit, memory.Amount) {
		changes = append(changes, memory)
	}
	if above(catalog.TaskLimit, tasks.Amount) {
		changes = append(changes, tasks)
	}
	return changes
}

// exampleLimits returns a limit for each that is missing, with nothing to go by.
func exampleLimits(t report.Target) (changes tighten.Changes) {
	const mebibytes = 2048
	lacks := func(id report.ID) bool { return catalog.FallsShort(t.Checks.Get(id)) }
	if lacks(catalog.MemoryLimit) {
		changes = append(changes, tighten.Change{Kind: tighten.Memory, Amount: mebibytes})
	}
	if lacks(catalog.CPULimit) && runtime.NumCPU() > 1 {
		changes = append(changes, tighten.Change{Kind: tighten.CPU, Amount: int64(runtime.NumCPU() / 2)})
	}
	if lacks(catalog.TaskLimit) {
		changes = append(changes, tighten.Layer(tighten.Pids))
	}
	return changes
}

// combine returns the job's base and the changes as a launcher takes them: the
// capabilities as one change, and nothing for a path that is gone anyway.
func (j *job) combine(changes tighten.Changes) tighten.Changes {
	all := slices.Clone(j.base)
	for _, c := range changes {
		switch {
		case isMoot(c, changes, j.method.Shares):
		case c.Except != nil:
			all = append(all, c, *c.Except)
		case c.Kind != tighten.CapDrop || c.Name == "":
			all = append(all, c)
		case !all.Has(tighten.CapDrop, ""):
			keep := slices.DeleteFunc(heldBy(j.before.Processes[0]), func(name string) bool { return changes.Has(tighten.CapDrop, name) })
			all = append(all, tighten.Change{Kind: tighten.CapDrop, Keep: keep})
		}
	}
	return all
}

// isMoot reports whether others already do all that a change to a path would.
func isMoot(c tighten.Change, others tighten.Changes, shares []tighten.Share) bool {
	if c.Kind != tighten.ReadOnly && c.Kind != tighten.Hide {
		return false
	}
	share := tighten.Innermost(shares, c.Name).Path
	return slices.ContainsFunc(others, func(o tighten.Change) bool {
		switch {
		case o.Kind == tighten.Unmount:
			return o.Name == share
		case c.Kind != tighten.ReadOnly:
			return false
		case o.Kind == tighten.Hide:
			return o.Name == c.Name
		case o.Kind != tighten.ReadOnly:
			return false
		case o.Name != share: // a folder between the two
			return len(share) < len(o.Name) && len(o.Name) < len(c.Name) && tighten.Share{Path: o.Name}.Holds(c.Name)
		case c.Name == share:
			return c.Except != nil && o.Except == nil
		}
		return o.Except == nil || !tighten.Share{Path: o.Except.Name}.Holds(c.Name)
	})
}

// summary names a few changes, and counts the rest.
func summary(changes tighten.Changes) string {
	if len(changes) > 2 {
		return fmt.Sprintf("%s, and %d more changes", changes[0], len(changes)-1)
	}
	var words []string
	for _, c := range changes {
		words = append(words, c.String())
	}
	return strings.Join(words, ", and ")
}
