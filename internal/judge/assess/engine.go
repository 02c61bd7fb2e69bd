package assess

import (
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// This file says what ran the sandbox.

func engineChecks(s *sandbox) report.Checks {
	name := report.Missing(catalog.EngineName, "No known engine was among the sandbox's processes.")
	version := report.Missing(catalog.EngineVersion, "The engine is not known.")
	if s.Engine.Name != "" {
		name = report.Measure(name.ID, s.Engine.Name, "")
		version.Reason = "The version could not be learnt. A program is asked for it only if you name it, or if only root can change it " +
			"and it is not inside a container."
	}
	if s.Engine.Version != "" {
		version = report.Measure(version.ID, s.Engine.Version, "")
	}
	if p := s.Engine.Package; p != nil && s.Engine.Version != "" {
		version.Reason = sprintf("From the package %s %s.", p.Name, p.Version)
	}

	class := report.Missing(catalog.EngineClass, s.unseen())
	switch {
	case s.inside:
		class.Reason = fromInside
	case s.subject != nil && s.Engine.Class == report.NoIsolation:
		class = report.Measure(class.ID, string(report.NoIsolation), catalog.NotASandbox)
	case s.subject != nil:
		class = report.Measure(class.ID, string(s.Engine.Class), "")
	}
	kernel := report.Measure(catalog.EngineKernel, string(s.kernel), s.whose)
	if s.Failure != nil && !s.onThisHost() {
		class.Reason, kernel = noResult, report.Missing(kernel.ID, noResult)
	}
	return report.Checks{name, version, class, kernel}
}

func processList(s *sandbox) []report.Process {
	var all []report.Process
	for _, p := range s.Processes {
		name := short(p.Name)
		if p.Role == evidence.Workload {
			name = "probe" // its own name is new for each launch
		}
		all = append(all, report.Process{Name: name, Role: string(p.Role), Threads: len(p.Threads), Filtered: len(filtered(p.Threads))})
	}
	return all
}

func notesOf(s *sandbox) []string {
	notes := slices.Concat(s.Notes, gapNotes(s))
	// Evidence of the first release has no note that says which part.
	if s.StandIn && !strings.Contains(strings.Join(notes, " "), "stand-in") {
		notes = append(notes, "This driver has been tested only against a stand-in, not against the real engine.")
	}
	if names := guestHostnames(s); len(names) > 1 {
		notes = append(notes, "The sandbox gives different host names by different routes, which suggests a half-applied UTS namespace.")
	}
	if s.Inside != nil {
		notes = append(notes, "Seen from inside, so what needs the host is unmeasured. "+likelyEngine(s.Inside))
	} else if ns := s.Self.Namespaces["pid"]; ns != "" && ns != evidence.FirstNamespaces["pid"] && s.Remote == nil && !s.inside {
		notes = append(notes, "sandgauge itself runs in a container, and that container is what this report calls the host.")
	}
	return notes
}
