package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/text/prose"
)

func guestSurface(s *sandbox) report.Checks {
	return report.Checks{kernelString(s), deviceCount(s), ioctls(s)}
}

func kernelString(s *sandbox) report.Check {
	const id = catalog.KernelString
	release := s.Guest.Item(catalog.FactsStep, "uname/release")
	if !release.OK() {
		return report.Missing(id, sentence("uname gave the probe nothing: "+ending(release)))
	}
	kind := "Synthetic."
	switch {
	case s.kernel == report.GuestKernel:
		kind = "The guest's own."
	case string(release.Data) == s.Host.Kernel:
		kind = "The host's."
	case !s.onThisHost():
		kind = "Not this machine's."
	}
	return report.Measure(id, short(string(release.Data)), kind)
}

func deviceCount(s *sandbox) report.Check {
	const id = catalog.DeviceCount
	r, ok := s.Guest.Get(catalog.DevStep)
	n := len(r.Items)
	switch {
	case !ok:
		return report.Missing(id, "The probe did not report it.")
	case n == 1 && r.Items[0].Errno == "ENOENT":
		return report.Measure(id, 0, "There is no /dev.")
	case n == 1 && !r.Items[0].OK():
		return report.Missing(id, sprintf("/dev cannot be listed (%s). Let the workload read it.", r.Items[0].Errno))
	case r.Partial != "":
		return report.Check{ID: id, Result: report.Measured, Min: &n, Reason: "Entries in /dev, at least."}
	}
	return report.Measure(id, n, "Entries in /dev.")
}

// ioctls follows the paper: any answer but ENOTTY acknowledges a command.
func ioctls(s *sandbox) report.Check {
	const id = catalog.IoctlCount
	r, ok := s.Guest.Get(catalog.DevicesStep)
	if !ok {
		return report.Missing(id, "The probe did not report it.")
	}
	var acknowledged, untried, openErrors []string
	var total, sampled, opened int
	for _, device := range r.Items {
		switch {
		case device.Name == wire.CharDevices:
			total = int(device.Value)
			continue
		case device.Untried != "" && device.Node != nil && device.Node.Device == wire.DeviceKVM:
			continue // forbidden, and so left out of the sample
		case device.Untried != "":
			return report.Missing(id, sentence("the devices were not opened: "+short(device.Untried)))
		case device.OK():
			opened++
		default:
			openErrors = append(openErrors, ending(device))
		}
		sampled++
		for _, answer := range device.Items {
			switch {
			case strings.HasPrefix(answer.Name, "KVM_"):
			case answer.Untried != "":
				untried = append(untried, answer.Name)
			case answer.Errno != "ENOTTY" && answer.Signal == "":
				acknowledged = append(acknowledged, answer.Name)
			}
		}
	}
	reason := sprintf("Of 10 commands. Opened %d of %d sampled, among %s", opened, sampled, prose.Count(total, "character device"))
	if len(openErrors) > 0 {
		reason += "; open errors: " + some(openErrors)
	}
	return report.Between(id, len(prose.Distinct(acknowledged)), len(prose.Distinct(slices.Concat(acknowledged, untried))), reason+".")
}

func filtered(threads []evidence.Thread) []evidence.Thread {
	return slices.DeleteFunc(slices.Clone(threads), func(t evidence.Thread) bool { return t.Seccomp == 0 })
}

// subjectName says in words which process the host-side checks describe.
func (s *sandbox) subjectName() string {
	switch {
	case s.subject.Role == evidence.Workload:
		return "the workload"
	case s.Engine.Class == report.UserspaceKernel:
		return "the sentry"
	}
	return "the VMM"
}

// unfiltered says which threads have no filter, or "" if all have one.
func (s *sandbox) unfiltered() string {
	var names []string
	for _, t := range s.subject.Threads {
		if t.Seccomp == 0 {
			names = append(names, short(t.Name))
		}
	}
	switch len(names) {
	case 0:
		return ""
	case len(s.subject.Threads):
		return sprintf("No thread of %s has a seccomp filter.", s.subjectName())
	}
	return sprintf("%d of the %d threads of %s have no seccomp filter: %s.", len(names), len(s.subject.Threads), s.subjectName(), prose.List(names))
}

func hostSurface(s *sandbox) report.Checks {
	const threadsID, filteredID, ceilingID = catalog.Threads, catalog.ThreadsFiltered, catalog.Ceiling
	if s.subject == nil {
		return report.Checks{report.Missing(threadsID, s.unseen()), report.Missing(filteredID, s.unseen()), report.Missing(ceilingID, s.unseen())}
	}
	threads := s.subject.Threads
	reason := strings.TrimSpace(sprintf("The leader is in seccomp mode %d. %s", threads[0].Seccomp, s.unfiltered()))
	if mode := s.Guest.Item(catalog.FactsStep, "prctl/seccomp"); mode.OK() && s.subject.Role == evidence.Mediator {
		reason += sprintf(" The guest sees mode %s, which is its own kernel's.", short(string(mode.Data)))
	}
	ceiling := ceilingCheck(s)
	ceiling.ID = ceilingID
	return report.Checks{
		report.Measure(threadsID, len(threads), sprintf("Threads of %s.", s.subjectName())),
		report.Measure(filteredID, len(filtered(threads)), reason),
		ceiling,
	}
}

// allowed returns the analysis of the subject's filters, or why there is none.
func (s *sandbox) allowed() (seccomp.Ceiling, string) {
	if len(s.subject.Stacks) == 0 {
		return seccomp.Ceiling{}, sentence("the filters were not read: " + s.subject.StacksUnread)
	}
	arch, err := seccomp.ParseArch(s.Host.Arch)
	if err == nil && s.analysed == nil {
		var c seccomp.Ceiling
		if c, err = seccomp.CeilingOf(s.subject.Stacks, arch); err == nil {
			s.analysed = &c
		}
	}
	if err != nil {
		return seccomp.Ceiling{}, sentence("the filters could not be analysed: " + err.Error())
	}
	return *s.analysed, ""
}

func ceilingCheck(s *sandbox) report.Check {
	if reason := s.unfiltered(); reason != "" {
		return report.Check{Result: report.Unbounded, Cause: string(seccomp.Unfiltered), Reason: reason}
	}
	c, missing := s.allowed()
	if missing != "" {
		return report.Missing("", missing)
	}
	if slices.Equal(c.Unbounded, []seccomp.Cause{seccomp.TooCostly}) {
		return report.Missing("", sentence(seccomp.TooCostly.Explain()))
	}
	if len(c.Unbounded) > 0 {
		var clauses []string
		for _, cause := range c.Unbounded {
			clauses = append(clauses, cause.Explain())
		}
		return report.Check{Result: report.Unbounded, Cause: string(c.Unbounded[0]), Reason: sentence(strings.Join(clauses, "; "))}
	}
	least, most := c.Bounds()
	return report.Between("", least, most, sprintf("System calls that %s can make for some arguments, over all its threads.", s.subjectName()))
}
