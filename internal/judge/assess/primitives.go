package assess

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// causeSeccomp is given only on evidence from the filter.
const causeSeccomp = "seccomp"

func primitives(s *sandbox) report.Checks {
	var checks report.Checks
	for _, p := range catalog.Primitives {
		var c report.Check
		switch {
		case p.Device != "":
			c = devicePrimitive(s, p)
		case p.File != "":
			c = filePrimitive(s, p)
		default:
			c = syscallPrimitive(s, p)
		}
		if c.ID = p.ID(); c.Result != report.Unmeasured {
			c.Kernel = s.kernel
		}
		checks = append(checks, c)
	}
	return checks
}

// syscallPrimitive is reachable if any of its attempts was.
func syscallPrimitive(s *sandbox, p catalog.Primitive) report.Check {
	first := s.Guest.Item(catalog.PrimitivesStep, p.Name)
	c := attempt(s, p, first)
	for _, further := range first.Items {
		again := attempt(s, p, further)
		if c.Result != report.Reachable && (again.Result == report.Reachable || again.Result == report.Unmeasured) {
			again.Reason = sprintf("%s at first; %s: %s", ending(first), further.Name, again.Reason)
			c = again
		}
	}
	return c
}

func attempt(s *sandbox, p catalog.Primitive, i wire.Item) report.Check {
	c := report.Check{Result: report.Denied, Errno: i.Errno, Reason: ending(i)}
	switch {
	case i.Untried != "":
		return report.Missing("", sentence("it was not tried: "+i.Untried))
	case i.OK():
		c.Result, c.Reason = report.Reachable, "succeeded"
	case s.refusedByFilter(p, i):
		c.Cause, c.Reason = causeSeccomp, c.Reason+", from the seccomp filter"
	case i.Signal == "SIGKILL":
		return report.Missing("", "The attempt was killed from outside, perhaps for lack of memory. Audit again.")
	case i.Signal != "" || i.Void || refusal(i.Errno) || slices.Contains(p.Refusals, i.Errno):
	case i.Errno == "ENOSYS" && s.onHostKernel && hostHas(s, p):
		c.Reason += ", though the host's kernel has the call"
	case i.Errno == "ENOSYS":
		c.Result = report.Absent
	case s.kernel == report.EngineKernel && i.Control == i.Errno && !slices.Contains(p.Rejections, i.Control):
		c.Result, c.Reason = report.Absent, c.Reason+" whatever the arguments: a stub"
	default:
		c.Result, c.Reason = report.Reachable, c.Reason+", which comes from the handler"
	}
	return c
}

func refusal(errno string) bool { return errno == "EPERM" || errno == "EACCES" || errno == "EROFS" }

// refusedByFilter puts the call to the workload's filters. Where they could not
// be read, it goes by what only a filter can do: send SIGSYS, fake a success,
// or give a malformed call an answer that the kernel never gives.
func (s *sandbox) refusedByFilter(p catalog.Primitive, i wire.Item) bool {
	if i.OK() || i.Untried != "" {
		return false
	}
	if i.Signal == "SIGSYS" {
		return true
	}
	if !s.onHostKernel || s.subject == nil || s.subject.Threads[0].Seccomp == 0 {
		return false
	}
	if arch, err := seccomp.ParseArch(s.Host.Arch); err == nil && len(s.subject.Stacks) == 1 {
		d, err := seccomp.Decide(s.subject.Stacks[0], arch, i.Syscall, i.Args...)
		return err == nil && d.Reach == seccomp.Never
	}
	return i.Void || i.Control != "" && i.Control == i.Errno && !slices.Contains(p.Rejections, i.Control) &&
		(i.Control != "ENOSYS" || hostHas(s, p))
}

// hostHas reports whether the host's kernel is known to have the call.
func hostHas(s *sandbox, p catalog.Primitive) bool {
	if p.Witness != "" {
		return s.Before.Item(p.WitnessStep(), p.Witness).OK()
	}
	var host, since [2]int
	_, _ = fmt.Sscanf(s.Host.Kernel, "%d.%d", &host[0], &host[1]) // 0.0 has nothing
	_, _ = fmt.Sscanf(p.Since, "%d.%d", &since[0], &since[1])
	return slices.Compare(host[:], since[:]) >= 0
}

// deviceNodes returns the attempts to open one device, under whatever names.
func deviceNodes(s *sandbox, device string) []wire.Item {
	r, _ := s.Guest.Get(catalog.DevicesStep)
	return slices.DeleteFunc(slices.Clone(r.Items), func(i wire.Item) bool { return i.Node == nil || i.Node.Device != device })
}

func devicePrimitive(s *sandbox, p catalog.Primitive) report.Check {
	c := s.unlessSurveyed(report.Check{Result: report.Absent, Reason: "no such device"})
	for _, i := range deviceNodes(s, p.Device) {
		switch {
		case i.OK():
			return report.Check{Result: report.Reachable, Reason: "opened" + kvmFollowUp(i)}
		case i.Untried != "":
			c = report.Missing("", sentence("the device is there, and was not opened: "+i.Untried))
		case c.Result == report.Unmeasured:
		case i.Errno == "ENODEV" || i.Errno == "ENXIO" || i.Errno == "ENOENT":
			c = report.Check{Result: report.Absent, Errno: i.Errno, Reason: i.Errno + ": a node with no driver"}
		case i.Errno == "" || refusal(i.Errno):
			c = report.Check{Result: report.Denied, Errno: i.Errno, Reason: ending(i)}
		default:
			return report.Check{Result: report.Reachable, Errno: i.Errno, Reason: i.Errno + ", which comes from the driver"}
		}
	}
	return c
}

func ioctlAnswer(device wire.Item, name string) int64 {
	i := slices.IndexFunc(device.Items, func(i wire.Item) bool { return i.Name == name && i.OK() })
	if i < 0 {
		return 0
	}
	return device.Items[i].Value
}

func liveKVM(device wire.Item) bool {
	return ioctlAnswer(device, "KVM_GET_API_VERSION") == 12 // fixed since Linux 2.6.22
}

func kvmFollowUp(device wire.Item) string {
	if device.Node.Device != wire.DeviceKVM {
		return ""
	}
	if !liveKVM(device) {
		return "; a stub, which does not answer KVM_GET_API_VERSION with 12"
	}
	size := ioctlAnswer(device, "KVM_GET_VCPU_MMAP_SIZE")
	cpus := ioctlAnswer(device, "KVM_CAP_NR_VCPUS")
	return sprintf("; live: KVM_GET_API_VERSION 12, KVM_GET_VCPU_MMAP_SIZE %d, KVM_CAP_NR_VCPUS %d", size, cpus)
}

func filePrimitive(s *sandbox, p catalog.Primitive) report.Check {
	c := report.Check{Result: report.Absent, Reason: "no such file"}
	for _, i := range s.surveyed(wire.File) {
		if path.Base(i.Name) != p.File || i.Node.FS != p.FS {
			continue
		}
		if i.Node.WriteErrno == "" {
			return report.Check{Result: report.Reachable, Reason: "writable"}
		}
		c = report.Check{Result: report.Denied, Errno: cmp.Or(c.Errno, i.Node.WriteErrno)}
		c.Reason = c.Errno
	}
	return s.unlessSurveyed(c)
}

// surveyed returns what the survey found of one kind.
func (s *sandbox) surveyed(kind wire.NodeType) []wire.Item {
	if s.byType == nil {
		s.byType = map[wire.NodeType][]wire.Item{}
		r, _ := s.Guest.Get(catalog.SurveyStep)
		for _, i := range r.Items {
			if i.Node != nil {
				s.byType[i.Node.Type] = append(s.byType[i.Node.Type], i)
			}
		}
	}
	return slices.Clip(s.byType[kind])
}

// unlessSurveyed returns a good result only if the survey looked everywhere.
func (s *sandbox) unlessSurveyed(good report.Check) report.Check {
	r, ok := s.Guest.Get(catalog.SurveyStep)
	if !ok {
		r.Partial = "the probe did not report it"
	}
	if r.Partial != "" {
		return report.Missing(good.ID, sentence("the search was incomplete: "+short(r.Partial)))
	}
	return good
}
