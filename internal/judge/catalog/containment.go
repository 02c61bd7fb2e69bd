package catalog

import (
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file has the questions on what a sandbox is given, where the matrix has
// those on its engine.

// ContainmentFamily holds them.
const ContainmentFamily report.Family = "containment"

// The questions on files and sockets.
const (
	KeepsSecrets report.ID = "containment/secrets"
	KeepsCodeIn  report.ID = "containment/persistence"
)

func containmentFamily() Family {
	return Family{Name: ContainmentFamily, Traits: Traits{Scale: answerScale, Source: Derived, Since: 1}, Quiet: true, Entries: []Entry{
		secretsQuestion,
		persistenceQuestion,
		networkQuestion,
		resourcesQuestion,
		kernelQuestion,
	}}
}

var secretsQuestion = Entry{
	ID: KeepsSecrets, Question: &Question{Label: "Protects secrets", Rule: secrets},
	What:   "Can it read my secrets? It qualifies with none in reach, and has caveats with only the project's own, or variables. It does not with a credential of the host, a key agent, or a grave way to the host.",
	Why:    "A stolen key needs no escape.",
	Limits: "A secret in a place that the catalog does not know shows only as a shared folder.",
	Remedy: "Share only the project's folder, and no socket of an agent.",
}

var persistenceQuestion = Entry{
	ID: KeepsCodeIn, Question: &Question{Label: "Keeps code inside", Rule: persistence},
	What:   "Can it run code outside, now or later? It qualifies with no writable file of the host, and has caveats with writable folders from which nothing is known to run, or a socket of an unknown server. It does not with a grave exposure or reach, or a writable hook of the project.",
	Why:    "A line in a start-up file gives the host as surely as a kernel bug does.",
	Limits: "Whatever you run from a folder that the sandbox could write is yours to review.",
	Remedy: "Share folders read-only, and no socket.",
}

// When gives the result if a check is as bad says. One that is unmeasured goes by
// what is assumed.
func (f Facts) When(id report.ID, bad func(report.Check) bool, result report.Result) []Verdict {
	c := f.Get(id)
	if bad(c) || SeverityOf(c) == NotKnown && f.Against(c) {
		return []Verdict{{result, c.Reason, c.Remedy}}
	}
	return nil
}

// whenGrave fails a question for each of the checks that is grave.
func (f Facts) whenGrave(ids ...report.ID) (verdicts []Verdict) {
	for _, id := range ids {
		if Describe(id).Grave {
			verdicts = append(verdicts, f.When(id, func(c report.Check) bool { return c.Grave }, report.DoesNotQualify)...)
		}
	}
	return verdicts
}

func secrets(f Facts) Verdict {
	hasAgent := func(c report.Check) bool { return len(c.Items.WithRisk(report.HoldsKeys)) > 0 }
	return Worst(slices.Concat(
		f.When(ReachCredentials, FallsShort, report.DoesNotQualify),
		f.When(ReachSockets, hasAgent, report.DoesNotQualify),
		f.When(ClusterToken, FallsShort, report.DoesNotQualify),
		// Each of these reads any file of the host, with no wait and no flaw.
		f.whenGrave(ReachSockets, RuntimeSocket, HostDisk, HostPID, HostCapabilities, HostSettings, Privileged),
		f.When(ReachProjectSecrets, FallsShort, report.WithCaveats),
		f.When(ReachEnvironment, FallsShort, report.WithCaveats),
		[]Verdict{{report.Qualifies, "No known secret of the host or of the project is within reach.", ""}},
	)...)
}

func persistence(f Facts) Verdict {
	some := func(c report.Check) bool { low, _ := c.Bounds(); return low > 0 }
	unknownServer := func(c report.Check) bool {
		return slices.ContainsFunc(c.Items, func(g report.Grant) bool { return g.Private && g.Risk == "" })
	}
	return Worst(slices.Concat(
		f.whenGrave(slices.Concat(IDs(ReachFamily), IDs(ExposureFamily))...),
		f.When(ReachProjectHooks, FallsShort, report.DoesNotQualify),
		f.When(WritableGrants, some, report.WithCaveats),
		f.When(ReachSockets, unknownServer, report.WithCaveats),
		[]Verdict{{report.Qualifies, "No file of the host can be written, and no socket runs commands.", ""}},
	)...)
}
