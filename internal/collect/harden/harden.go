// Package harden relaunches a target with tighter settings, asking for each as an
// operator would. It changes no host setting: a profile or a cgroup made for a
// trial goes with it.
//
// Stack tries the layers that a target lacks, Fix also the remedies for its other
// findings, and Learn finds the least with which a job still runs.
package harden

import (
	"context"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/collect/harden/wrapper"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
)

func methodOf(t audit.Target, before evidence.Target) tighten.Method {
	if d, ok := t.Driver.(tighten.Driver); ok {
		return d.Method(before.Engine)
	}
	if before.Detached {
		return tighten.Never(tighten.Obstacle{Result: report.NotExposed, Reason: "A daemon starts this sandbox, so nothing put around the launcher reaches it."})
	}
	return tighten.Method{}
}

// Stack implements audit.Options.Stack.
//
// It first tries all the missing layers at once: if they all work, one launch
// has shown it for each. Otherwise it tries each alone, and then together those
// that worked.
func Stack(ctx context.Context, t audit.Target, before evidence.Target, relaunch audit.Relaunch) []evidence.Trial {
	method, relaunch := methodOf(t, before), confirmed(relaunch)
	var trials []evidence.Trial
	var layers []string
	for _, layer := range assess.LayersToTry(before) {
		result, reason := obstacle(layer, method, before)
		if result == "" {
			layers = append(layers, layer)
		} else {
			trials = append(trials, evidence.Trial{Layers: []string{layer}, Result: result, Reason: reason})
		}
	}
	try := func(layers ...string) bool {
		trial := tryLayers(ctx, method, t, before, layers, relaunch)
		trials = append(trials, trial)
		return assess.TrialWorked(before, trial)
	}
	if len(layers) == 0 || try(layers...) || len(layers) == 1 {
		return trials
	}
	worked := slices.DeleteFunc(slices.Clone(layers), func(layer string) bool { return !try(layer) })
	if len(worked) > 1 && len(worked) < len(layers) {
		try(worked...)
	}
	return trials
}

func tryLayers(ctx context.Context, m tighten.Method, t audit.Target, before evidence.Target, layers []string, relaunch audit.Relaunch) evidence.Trial {
	tr, err := prepare(ctx, t, before, m, changesOf(layers), "")
	defer tr.close()
	result := evidence.Trial{Layers: layers, Recipe: report.Recipe{Layers: layers, Snippets: tr.Snippets}, Attested: tr.attested}
	var after evidence.Target
	if err == nil && ctx.Err() == nil {
		after, err = relaunch(tr.target)
	}
	// A fault of ours says nothing of the layer.
	switch {
	case ctx.Err() != nil:
		result.Result, result.Reason = report.Off, "Adding it was not tried: the target's time ran out. Raise --timeout."
	case err != nil:
		result.Result, result.Reason = report.Off, "Adding it was not tried: "+err.Error()+"."
	case after.Failure != nil && strings.Contains(after.Failure.Output, wrapper.Name):
		result.Result, result.Reason = report.Off, "Adding it was not tried: "+after.Failure.Output+"."
	default:
		result.Sandbox = &after
	}
	return result
}

func changesOf(layers []string) (changes tighten.Changes) {
	for _, layer := range layers {
		changes = append(changes, tighten.Layer(layer))
	}
	return changes
}
