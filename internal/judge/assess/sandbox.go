package assess

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// sandbox is a target's evidence, and the conclusions that every axis builds on.
type sandbox struct {
	evidence.Target
	showValues, showNames bool

	// subject is the workload or the mediator, or nil if neither was seen.
	subject *evidence.Process
	// kernel is the one to judge by, and whose says how that was decided.
	kernel report.Kernel
	whose  string
	// onHostKernel is set if that is proven, rather than assumed.
	onHostKernel bool
	// inside is set if sandgauge runs in the sandbox that it inspects.
	inside bool
	// analysed caches the ceiling of the subject's filters.
	analysed *seccomp.Ceiling
	// view caches viewOf, and byType surveyed.
	view   *view
	byType map[wire.NodeType][]wire.Item
}

func observe(ev evidence.Target) *sandbox {
	s := &sandbox{Target: ev, kernel: report.HostKernel}
	if i := slices.IndexFunc(ev.Processes, func(p evidence.Process) bool { return p.Role != evidence.Helper && len(p.Threads) > 0 }); i >= 0 {
		s.subject = &ev.Processes[i]
	}
	guestID := ev.Guest.Item(catalog.BootIDStep, catalog.BootIDStep.Arg).Data
	hostID := ev.Before.Item(catalog.BootIDStep, catalog.BootIDStep.Arg).Data

	switch {
	case s.subject != nil && s.subject.Role == evidence.Workload:
		s.onHostKernel, s.whose = true, "The probe was found as a task of the host."
		s.Engine.Class = report.Container
		if s.inside = s.seenFromInside(); s.inside {
			s.Engine.Class = ""
		} else if !s.isolated() {
			s.Engine.Class = report.NoIsolation
		}
	case len(hostID) > 0 && bytes.Equal(guestID, hostID):
		s.onHostKernel, s.whose = true, "The probe shares the host's boot id."
		if s.subject != nil { // the mediator was a bystander
			s.subject, s.Engine = nil, report.Engine{}
			s.Unseen = "the probe is not among the processes that this user can see; run as root"
		}
	case s.subject != nil && s.Engine.Class == report.UserspaceKernel:
		s.kernel, s.whose = report.EngineKernel, "The probe is no task of the host, and runs under a sentry."
	case s.subject != nil && s.Engine.Class == report.MicroVM:
		s.kernel, s.whose = report.GuestKernel, "The probe is no task of the host, and runs under a VMM."
	default:
		s.whose = "The kernel was not identified, and is judged as the host's."
	}
	return s
}

// onThisHost reports whether the host's readings are those of the sandbox's
// host.
func (s *sandbox) onThisHost() bool { return s.subject != nil || s.onHostKernel && !s.HostUnproven }

// unseen says why the host's side of the sandbox was not read.
func (s *sandbox) unseen() string {
	return sentence(cmp.Or(s.Unseen, "the sandbox's processes were not found"))
}

// shares reports whether the subject is in sandgauge's own namespace of a kind,
// and whether that is known.
func (s *sandbox) shares(kind string) (shared, known bool) {
	if s.subject == nil {
		return false, false
	}
	own, theirs := s.Self.Namespaces[kind], s.subject.Namespaces[kind]
	if own == "" && len(s.Self.Namespaces) > 0 {
		return true, true // a kernel without this kind has only one
	}
	return own == theirs, theirs != ""
}

func (s *sandbox) selfThread() evidence.Thread {
	if len(s.Self.Threads) == 0 {
		return evidence.Thread{}
	}
	return s.Self.Threads[0]
}

// ownFilter reports whether a thread has a filter that it did not inherit from
// sandgauge.
func (s *sandbox) ownFilter(t evidence.Thread) bool {
	self := s.selfThread()
	return t.Seccomp != 0 && (self.Seccomp == 0 || t.Filters > self.Filters)
}

// isolated reports whether anything may set the workload apart from sandgauge.
func (s *sandbox) isolated() bool {
	for kind := range s.Self.Namespaces {
		if shared, _ := s.shares(kind); !shared {
			return true
		}
	}
	root, own := s.subject.Root, s.Self.Root
	return landlocked(s) || root == nil || own == nil || root.Dev != own.Dev || root.Ino != own.Ino ||
		s.ownFilter(s.subject.Threads[0]) || s.subject.Threads[0].Label != s.selfThread().Label
}
