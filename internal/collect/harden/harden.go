// Package harden relaunches a target with the layers that it lacks, asking for
// each as an operator would. It changes no host setting: a profile or a cgroup
// made for a trial goes with it.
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
	method := methodOf(t, before)
	var trials []evidence.Trial
	var layers []string
	for _, layer := range assess.LayersToTry(before) {
		result, reason := method.Obstacles[layer].Result, method.Obstacles[layer].Reason
		if result == "" {
			result, reason = hostObstacle(layer, !slices.Contains(method.Takes, layer), before)
		}
		if result == "" {
			layers = append(layers, layer)
		} else {
			trials = append(trials, evidence.Trial{Layers: []string{layer}, Result: result, Reason: reason})
		}
	}
	try := func(layers ...string) bool {
		trial := run(ctx, method, t, layers, relaunch)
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

func run(ctx context.Context, m tighten.Method, t audit.Target, layers []string, relaunch audit.Relaunch) evidence.Trial {
	tr := &trial{target: t, Trial: evidence.Trial{Layers: layers, Recipe: report.Recipe{Layers: layers}}}
	tr.Dir = tr.dir
	defer tr.close()
	err := ctx.Err()
	if err == nil && slices.Contains(layers, tighten.AppArmor) {
		err = tr.loadProfile(ctx)
	}
	own := slices.DeleteFunc(slices.Clone(layers), func(layer string) bool { return !slices.Contains(m.Takes, layer) })
	if err == nil && len(own) > 0 {
		tr.target.Driver, err = m.Apply(&tr.Request, own)
	}
	if err == nil && len(own) < len(layers) {
		err = tr.wrap(slices.DeleteFunc(slices.Clone(layers), func(layer string) bool { return slices.Contains(own, layer) }))
	}
	tr.Recipe.Snippets = tr.Snippets
	var after evidence.Target
	if err == nil {
		after, err = relaunch(tr.target)
	}
	// A fault of ours says nothing of the layer.
	switch {
	case ctx.Err() != nil:
		tr.Result, tr.Reason = report.Off, "Adding it was not tried: the target's time ran out. Raise --timeout."
	case err != nil:
		tr.Result, tr.Reason = report.Off, "Adding it was not tried: "+err.Error()+"."
	case after.Failure != nil && strings.Contains(after.Failure.Output, wrapper.Name):
		tr.Result, tr.Reason = report.Off, "Adding it was not tried: "+after.Failure.Output+"."
	default:
		tr.Sandbox = &after
	}
	return tr.Trial
}
