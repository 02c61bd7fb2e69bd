package assess

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// LayersToTry returns the layers that are off. If the workload fails as things
// are, it returns none: no trial could then show that it still runs.
func LayersToTry(ev evidence.Target) []string {
	s := observe(ev)
	if s.workloadFailure(wire.Heavy, wire.Command) != "" || s.Engine.Class == report.NoIsolation {
		return nil
	}
	return layers(s).With(report.Off).Names()
}

// TrialWorked reports whether every layer of a trial was in force, and the
// workload still ran.
func TrialWorked(before evidence.Target, trial evidence.Trial) bool {
	s := observe(before)
	return !slices.ContainsFunc(trial.Layers, func(layer string) bool { return tried(s, trial, layer).Result != report.Stackable })
}

// BestTrial returns the trial that worked with the most layers.
func BestTrial(ev evidence.Target) (best evidence.Trial, found bool) {
	for _, trial := range ev.Trials {
		if len(trial.Layers) > len(best.Layers) && TrialWorked(ev, trial) {
			best, found = trial, true
		}
	}
	return best, found
}

// withTrials replaces each layer that is off with what its trial showed: the one in
// which it worked, else the one in which it was alone.
func withTrials(s *sandbox, layers report.Checks) report.Checks {
	for i, c := range layers {
		if c.Result != report.Off {
			continue
		}
		if failure := s.workloadFailure(wire.Heavy, wire.Command); failure != "" {
			layers[i].Reason += " Adding it was not tried, since the workload fails as it is."
		}
		for _, trial := range s.Trials {
			if !slices.Contains(trial.Layers, c.Name()) {
				continue
			}
			if outcome := tried(s, trial, c.Name()); outcome.Result == report.Stackable || len(trial.Layers) == 1 {
				layers[i].Result, layers[i].Reason = outcome.Result, c.Reason+" "+outcome.Reason
				if s.Driver == "kubernetes" { // the engine's own settings are out of a pod's reach
					layers[i].Remedy = outcome.Reason
				}
				if outcome.Result == report.Stackable {
					layers[i].Remedy = "Add it: that worked in a trial. For the settings: " + hardenCommand(s)
					break
				}
			}
		}
	}
	return layers
}

func hardenCommand(s *sandbox) string {
	if s.FromLine {
		return "sandgauge harden -- LAUNCH LINE"
	}
	return "sandgauge harden " + cmp.Or(s.Arguments, s.Name)
}

// tried judges one layer of a trial.
func tried(s *sandbox, trial evidence.Trial, layer string) report.Check {
	if trial.Sandbox == nil {
		return report.Check{Result: trial.Result, Reason: trial.Reason}
	}
	after := observe(*trial.Sandbox)
	after.showValues = s.showValues
	if after.Failure != nil {
		after.Failure = &evidence.Failure{Cause: after.Failure.Cause, Output: after.Failure.Output}
		return report.Check{Result: report.Breaks, Reason: "With it, the launch fails. " + after.failure()}
	}
	if failure := after.workloadFailure(wire.Heavy, wire.Command); failure != "" {
		return report.Check{Result: report.Breaks, Reason: sentence("with it, the workload fails: " + failure)}
	}

	attested := slices.Contains(trial.Attested, layer)
	c := layers(after).Get(catalog.LayerFamily.ID(layer))
	if c.ID == catalog.Seccomp && attested && c.Result == report.Unmeasured && after.subject != nil && after.everyThread(after.ownFilter) {
		c.Result = report.Applied
	}
	switch c.Result {
	case report.Applied:
	case report.Off:
		if c.ID == catalog.PidsMax && after.subject.Pids.Cgroup != "" {
			return report.Check{Result: report.Ignored, Reason: "A limit was set, and does not bind. " + c.Reason}
		}
		return report.Check{Result: report.Ignored, Reason: "Asking for it was accepted, and changed nothing."}
	default:
		return off("Whether adding it works could not be seen. " + c.Reason)
	}
	refused, seen := refusesTest(after, s, layer)
	if refused != "" && !seen && !attested {
		return off(sprintf("It was added, but was not seen to refuse %s.", refused))
	}
	reason := "When added it was in force"
	if refused != "" {
		reason += " and refused " + refused
	}
	return report.Check{Result: report.Stackable, Reason: reason + ", and the workload still ran."}
}

// refusesTest returns the operation that a trial's filter or profile must
// refuse, and whether the probe saw that. Other layers have none.
func refusesTest(s *sandbox, before *sandbox, layer string) (operation string, seen bool) {
	switch catalog.LayerFamily.ID(layer) {
	case catalog.Seccomp:
		p := catalog.Primitives[slices.IndexFunc(catalog.Primitives, func(p catalog.Primitive) bool { return p.Name == evidence.FilterTestPrimitive })]
		return evidence.FilterTestSyscall, s.onHostKernel && s.refusedByFilter(p, s.Guest.Item(catalog.PrimitivesStep, p.Name))
	case catalog.AppArmor:
		step := wire.Step{Op: wire.Read, Arg: evidence.ProfileTestFile}
		return "a read of " + step.Arg, before.Guest.Item(step, step.Arg).OK() && s.Guest.Item(step, step.Arg).Errno == "EACCES"
	}
	return "", false
}

// Hardened judges the relaunch of a trial as a target of its own. Its layers
// that are still off keep what their own trials showed.
func Hardened(original report.Target, trial evidence.Trial, opt Options) report.Target {
	t := Target(*trial.Sandbox, opt)
	t.Name, t.Launch, t.Recipe = original.Name+"+hardened", nil, nil
	added := "these layers added: " + strings.Join(trial.Layers, ", ")
	if len(trial.Recipe.Changes) > 0 {
		added = "the settings of its recipe"
	}
	t.Notes = append(t.Notes, sprintf("This is %s with %s.", original.Name, added))
	for i, c := range t.Checks {
		if was := original.Checks.Get(c.ID); c.Result == report.Off && was.Result != report.Applied {
			t.Checks[i] = was
		}
	}
	SetAnswers(&t)
	return t
}
