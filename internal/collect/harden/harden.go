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
	"github.com/sandgauge/sandgauge/internal/collect/kube"
	"github.com/sandgauge/sandgauge/internal/driver/command"
	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/driver/control"
	"github.com/sandgauge/sandgauge/internal/driver/microsandbox"
	"github.com/sandgauge/sandgauge/internal/driver/oci"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
)

// The layers, as in layer/NAME.
const (
	seccompLayer  = "seccomp"
	appArmorLayer = "apparmor"
	seLinuxLayer  = "selinux"
	userNSLayer   = "user-ns"
	capDropLayer  = "cap-drop"
	noNewPrivs    = "no-new-privs"
	pidsLayer     = "pids-max"
)

// What a trial asks for.
const (
	maxTasks     = 1024
	seLinuxType  = "container_t"
	seLinuxLabel = "system_u:system_r:" + seLinuxType + ":s0"
	// firstSubID and subIDs are the range that useradd gives the first user.
	firstSubID, subIDs = 100000, 65536
)

// route is an operator's way to ask one kind of launcher for layers.
type route interface {
	// obstacle says why a layer cannot be tried, if it cannot.
	obstacle(layer string) (report.Result, string)
	// add changes the trial's target so that it asks for the layers.
	add(t *trial, layers []string) error
}

func routeFor(t audit.Target, before evidence.Target) route {
	if r, ok := productRoutes[t.Kind]; ok {
		return r
	}
	switch d := t.Driver.(type) {
	case control.Driver:
		return noRoute{report.Off, "The control is a reference, and is not hardened."}
	case oci.Driver:
		return ociRoute{d}
	case container.Driver:
		return containerRoute{d}
	case kube.Driver:
		return kubernetesRoute{before.Engine.Class}
	case microsandbox.Driver:
		return unitRoute{} // its VMM detaches, but only after it is wrapped
	case command.Driver:
		if before.Engine.Name == "bubblewrap" && t.Engine.Name == "bubblewrap" {
			return bwrapRoute{d}
		}
	}
	if before.Detached {
		return noRoute{report.NotExposed, "A daemon starts this sandbox, so nothing put around the launcher reaches it."}
	}
	return unitRoute{}
}

type noRoute struct {
	result report.Result
	reason string
}

func (r noRoute) obstacle(string) (report.Result, string) { return r.result, r.reason }
func (noRoute) add(*trial, []string) error                { return nil }

// Stack implements audit.Options.Stack.
//
// It first tries all the missing layers at once: if they all work, one launch
// has shown it for each. Otherwise it tries each alone, and then together those
// that worked.
func Stack(ctx context.Context, t audit.Target, before evidence.Target, relaunch audit.Relaunch) []evidence.Trial {
	route := routeFor(t, before)
	var trials []evidence.Trial
	var layers []string
	for _, layer := range assess.LayersToTry(before) {
		result, reason := route.obstacle(layer)
		if result == "" {
			result, reason = hostObstacle(layer, before)
		}
		if result == "" {
			layers = append(layers, layer)
		} else {
			trials = append(trials, evidence.Trial{Layers: []string{layer}, Result: result, Reason: reason})
		}
	}
	try := func(layers ...string) bool {
		trial := run(ctx, route, t, layers, relaunch)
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

func run(ctx context.Context, r route, t audit.Target, layers []string, relaunch audit.Relaunch) evidence.Trial {
	tr := &trial{target: t, Trial: evidence.Trial{Layers: layers, Recipe: report.Recipe{Layers: layers}}}
	defer tr.close()
	err := ctx.Err()
	if err == nil && slices.Contains(layers, appArmorLayer) {
		err = tr.loadProfile(ctx)
	}
	if err == nil {
		err = r.add(tr, layers)
	}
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
