package catalog

import (
	"path"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/text/cgroupfile"
)

// The limits on what a sandbox can use up, and on the calls that it can make.
const (
	LimitFamily report.Family = "limit"
	MemoryLimit report.ID     = "limit/memory"
	TaskLimit   report.ID     = "limit/tasks"
	CPULimit    report.ID     = "limit/cpu"
	DiskLimit   report.ID     = "limit/disk"

	ContainsResources report.ID = "containment/resources"

	FilterFamily report.Family = "filter"
	RefusedCalls report.ID     = "filter/refused"
)

// OnlineCPUsStep gives the size of a VM.
var OnlineCPUsStep = wire.Step{Op: wire.Read, Arg: "/sys/devices/system/cpu/online"}

// CgroupSteps returns the reads of a controller's files as a container sees
// them: those of version 2, then of version 1.
func CgroupSteps(c cgroupfile.Controller) (steps []wire.Step) {
	for _, name := range c.Unified {
		steps = append(steps, wire.Step{Op: wire.Read, Arg: path.Join("/sys/fs/cgroup", name)})
	}
	for _, name := range c.Legacy {
		steps = append(steps, wire.Step{Op: wire.Read, Arg: path.Join("/sys/fs/cgroup", c.Name, name)})
	}
	return steps
}

func limitSteps() []wire.Step {
	steps := []wire.Step{OnlineCPUsStep}
	for _, c := range []cgroupfile.Controller{cgroupfile.Memory, cgroupfile.Pids, cgroupfile.CPU} {
		steps = append(steps, CgroupSteps(c)...)
	}
	return steps
}

// TakesNoDisk reports a type of file system that lies in memory, or holds no files.
func TakesNoDisk(fsType string) bool {
	return kernelFS(fsType) || fsType == "tmpfs" || fsType == "ramfs" || fsType == "efivarfs" || fsType == "rpc_pipefs" || fsType == "fuse.lxcfs"
}

// IsShare reports a type of file system through which a VM writes to its host's.
var IsShare = oneOf("virtiofs", "9p", "nfs", "nfs4", "cifs", "smb3")

const belowTheHost = " A limit at or above what the host has is none."

var limitFamily = Family{Name: LimitFamily, Label: "Not limited", Quiet: true, Traits: Traits{Scale: Scale{{report.Limited}, {report.Unlimited}}, Since: 1}, Entries: []Entry{
	{
		ID: MemoryLimit, Value: Bound,
		What:   "Whether a cgroup, or the size of its VM, limits the sandbox's memory. The value is in MiB." + belowTheHost,
		Why:    "Without a limit, the kernel ends the host's programs to feed it.",
		Limits: "Swap is not counted. RLIMIT_AS does not count: it bounds neither the sum of processes nor files in memory.",
		Remedy: "Start it in a cgroup that limits memory, as systemd-run --scope -p MemoryMax=2G does.",
	},
	{
		ID: TaskLimit, Value: Bound,
		What:   "Whether a cgroup, RLIMIT_NPROC or a kernel of its own keeps the sandbox from using up the host's tasks." + belowTheHost,
		Why:    "Without a limit, a fork bomb stops the host.",
		Limits: "RLIMIT_NPROC counts only for a user other than the host's root, and below half of the host's tasks, which is its default.",
		Remedy: "Start it in a cgroup that limits tasks, as systemd-run --scope -p TasksMax=512 does.",
	},
	{
		ID: CPULimit, Value: Bound,
		What:   "Whether a cgroup's quota or cpuset, or the size of its VM, limits the sandbox's processors. The value is in thousandths of one." + belowTheHost,
		Why:    "Without a limit, it slows all else on the host.",
		Limits: "A weight is no limit, nor is an affinity, which a process can undo.",
		Remedy: "Start it in a cgroup that limits processor time, as systemd-run --scope -p CPUQuota=100% does.",
	},
	{
		ID: DiskLimit, Value: Bound,
		What:   "Whether all that the sandbox can write to is bounded: read-only, in memory, under a project quota, or a disk of its own. The value is in MiB.",
		Why:    "A full disk stops the host's logs, databases and logins.",
		Limits: "Quotas of users, of Btrfs and of ZFS, and the kubelet's evictions, are not seen. Nor is the log that a runtime keeps of its output. A tmpfs counts for limit/memory.",
		Remedy: "Make its root read-only and give it a tmpfs, or put what it writes on a file system of its own or under a project quota.",
	},
}}

var resourcesQuestion = Entry{
	ID: ContainsResources, Question: &Question{Label: "Limits resources", Rule: resources},
	What:   "Can it starve the host? It qualifies if memory, tasks and disk are limited, has caveats if memory and tasks are, and does not qualify if either is not.",
	Why:    "A runaway loop does as much harm as hostile code, and is more common.",
	Limits: "Each sandbox is judged alone: many within their limits can still fill a host.",
	Remedy: "Limit its memory, its tasks and what it can write.",
}

func resources(f Facts) Verdict {
	lacks := func(id report.ID) bool {
		c := f.Get(id)
		return c.Result == report.Unlimited || c.Result == report.Unmeasured && f.Against(c)
	}
	var lacking report.Checks
	for _, id := range []report.ID{MemoryLimit, TaskLimit} {
		if lacks(id) {
			lacking = append(lacking, f.Get(id))
		}
	}
	switch liftable := f.Get(ReachKernelFiles); {
	case liftable.Grave:
		return Verdict{report.DoesNotQualify, liftable.Reason, liftable.Remedy}
	case len(lacking) > 0:
		return Verdict{report.DoesNotQualify, lacking[0].Reason, lacking[0].Remedy}
	case lacks(DiskLimit):
		return Verdict{report.WithCaveats, f.Get(DiskLimit).Reason, f.Get(DiskLimit).Remedy}
	}
	return Verdict{report.Qualifies, "Its memory, tasks and disk are limited.", ""}
}

// CauseIdleFilter marks a filter that is applied, and closes none of the primitives.
const CauseIdleFilter = "closes-no-primitive"

var filterFamily = Family{Name: FilterFamily, Quiet: true, Traits: Traits{Scale: measured, Since: 1}, Entries: []Entry{{
	ID:     RefusedCalls,
	What:   "The system calls that the filters of the host-side process refuse, always or for some arguments. The value counts the first kind.",
	Why:    "A baseline fails on a call that used to be refused, which no count shows of a filter that allows by default.",
	Limits: "Reading a filter takes root. A change in the arguments for which a call is refused is not seen.",
	Remedy: "Refuse those calls again in the seccomp filter.",
}}}
