package assess

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/text/cgroupfile"
)

const capSysResource evidence.Caps = 1 << 24

// bound is a limit, and what sets it.
type bound struct {
	value     int
	owner     string
	inherited bool
}

// resource is something of the host that a sandbox could use up.
type resource struct {
	id         report.ID
	name, unit string
	controller cgroupfile.Controller
	// capacity is what the host has, or 0 if that is not known.
	capacity int
	// guestSize is what the sandbox's kernel says that it has, or 0.
	guestSize int
	cgroup    func(evidence.Process) evidence.CgroupLimit
}

// inVM reports whether the workload is known to run in a virtual machine.
func inVM(s *sandbox) bool {
	return s.kernel == report.GuestKernel || s.Remote != nil && s.Remote.OwnKernel && !s.onHostKernel
}

func limits(s *sandbox) (checks report.Checks) {
	var has evidence.Capacity
	if s.onThisHost() {
		has = s.Features.Capacity
	}
	kib, _ := strconv.Atoi(string(s.Guest.Item(catalog.FactsStep, "sysinfo/totalram").Data))
	cpus, _ := cgroupfile.CPUSet.Limit(guestWords(s, catalog.OnlineCPUsStep))
	for _, r := range []resource{
		{catalog.MemoryLimit, "memory", "MiB", cgroupfile.Memory, has.Memory, kib >> 10, func(p evidence.Process) evidence.CgroupLimit { return p.Limits.Memory }},
		{catalog.TaskLimit, "tasks", "tasks", cgroupfile.Pids, has.Tasks, 0, func(p evidence.Process) evidence.CgroupLimit { return p.Pids }},
		{catalog.CPULimit, "processors", "thousandths of a processor", cgroupfile.CPU, has.CPU, cpus, func(p evidence.Process) evidence.CgroupLimit { return p.Limits.CPU }},
	} {
		checks = append(checks, withID(limitOf(s, r), r.id))
	}
	return append(checks, withID(diskLimit(s), catalog.DiskLimit))
}

func guestWords(s *sandbox, steps ...wire.Step) (words []string) {
	for _, step := range steps {
		words = append(words, strings.Fields(string(s.Guest.Item(step, step.Arg).Data))...)
	}
	return words
}

func limitOf(s *sandbox, r resource) report.Check {
	if inVM(s) && r.id == catalog.TaskLimit {
		return report.Check{Result: report.Limited, Reason: "Its tasks are those of its own kernel, and take none of the host's."}
	}
	bounds, gap := boundsOf(s, r)
	// A container's kernel tells it the host's size.
	if r.capacity == 0 && !inVM(s) {
		r.capacity = r.guestSize
	}
	var b bound
	if len(bounds) > 0 {
		b = slices.MinFunc(bounds, func(a, b bound) int { return cmp.Compare(a.value, b.value) })
	}
	switch none := len(bounds) == 0 || r.capacity > 0 && b.value >= r.capacity; {
	case none && gap != "":
		return report.Missing("", gap)
	case none:
		return report.Check{Result: report.Unlimited, Reason: sprintf("Nothing limits its %s to less than the host has.", r.name)}
	case r.capacity == 0 && !inVM(s) && (r.id != catalog.TaskLimit || b.value >= fewestPIDs):
		return report.Missing("", sprintf("It is held to %d %s, and whether the host has more is not known. Audit again, on its host.", b.value, r.unit))
	}
	c := report.Check{Result: report.Limited, Value: b.value, Inherited: b.inherited, Reason: sprintf("At most %d %s, set by %s.", b.value, r.unit, b.owner)}
	if b.inherited {
		c.Reason += " It was inherited from sandgauge's own process."
	}
	return c
}

// fewestPIDs is the least that kernel.pid_max is by default.
const fewestPIDs = 32768

// boundsOf returns the limits on a resource. If there may be more, gap says why.
func boundsOf(s *sandbox, r resource) (bounds []bound, gap string) {
	if s.Inside != nil {
		return boundsFromInside(s, r)
	}
	if inVM(s) && r.guestSize > 0 {
		bounds = append(bounds, bound{value: r.guestSize, owner: "the size of its VM"})
	} else if inVM(s) {
		gap = "The size of its VM is not known. " + needsProbe
	}
	if s.subject == nil {
		if n, ok := r.controller.Limit(guestWords(s, catalog.CgroupSteps(r.controller)...)); ok && !inVM(s) {
			bounds = append(bounds, bound{value: n, owner: "the cgroup that it sees"})
		}
		return bounds, cmp.Or(gap, "A cgroup above it may set a limit. "+s.unseen())
	}
	switch limit := r.cgroup(*s.subject); {
	case limit.Cgroup != "":
		bounds = append(bounds, bound{limit.Max, "the cgroup " + short(limit.Cgroup), limit == r.cgroup(s.Self) && s.Running == nil})
	case !limit.Known:
		gap = "Its cgroup was not read. Audit again with this version, on the host itself."
	}
	// The host's root is exempt, and so is whoever may raise it: getrlimit(2).
	if n := s.subject.Limits.UserTasks; r.id == catalog.TaskLimit && n != nil && *n < r.capacity/2-1 && !mayBeRoot(s) {
		_, attainable := s.caps()
		if shared, _ := s.shares("user"); !shared || attainable&(capSysResource|capSysAdmin) == 0 {
			own := s.Self.Limits.UserTasks
			bounds = append(bounds, bound{*n, "RLIMIT_NPROC", own != nil && *own == *n && s.Running == nil})
		}
	}
	return bounds, gap
}
