package catalog

import (
	"cmp"
	"slices"

	"github.com/sandgauge/sandgauge/internal/format/report"
)

// This file picks a fix in the words of the launcher in use. The words are in
// fixes.go.

// The launchers whose words are known, as report.Target names them.
const (
	docker       = "docker"
	podman       = "podman"
	compose      = "compose"
	devcontainer = "devcontainer"
	kubernetes   = "kubernetes"
	bwrap        = "bwrap"
	firejail     = "firejail"
	systemdRun   = "systemd-run"
	ociConfig    = "config.json"
	srt          = "srt"
	claude       = "claude"
	codex        = "codex"
)

// speaks maps a launcher that has no words of its own to whose it takes.
var speaks = map[string]string{"runc": ociConfig, "crun": ociConfig, "runsc": ociConfig}

// words gives one fix for each launcher that has a way of its own.
type words map[string]string

// fix serves checks that one setting decides.
type fix struct {
	checks []report.ID
	words  words
}

// Fixes returns the fix of a check for each launcher that has one.
func Fixes(id report.ID) map[string]string {
	i := slices.IndexFunc(fixes(), func(f fix) bool { return slices.Contains(f.checks, id) })
	if i < 0 {
		return nil
	}
	return fixes()[i].words
}

// FixFor returns what to do about a bad result: in the launcher's words if it has
// a setting for that, else in the engine's or in general ones.
func FixFor(id report.ID, launcher string, engine report.Engine) string {
	return cmp.Or(LauncherFix(id, launcher, engine), Describe(id).RemedyFor(engine.Name))
}

// LauncherFix is FixFor for the launcher's words alone, or "".
func LauncherFix(id report.ID, launcher string, engine report.Engine) string {
	// A workload's settings reach neither a sentry or VMM, which the layers
	// describe, nor the kernel that it brings.
	if (engine.Class == report.UserspaceKernel || engine.Class == report.MicroVM) && id.In(LayerFamily, PrimitiveFamily) && id != PidsMax {
		return ""
	}
	if launcher == "" && engine.Name == "bubblewrap" {
		launcher = bwrap
	}
	return Fixes(id)[cmp.Or(speaks[launcher], launcher)]
}

// with gives one text to launchers that have none yet.
func (w words) with(text string, launchers ...string) words {
	for _, name := range launchers {
		w[name] = cmp.Or(w[name], text)
	}
	return w
}

// adding and removing give a flag of docker run to all that take those flags.
func (w words) adding(flag string) words {
	return w.with("Add "+flag+".", docker, podman).with("Add "+flag+" to runArgs in devcontainer.json.", devcontainer)
}

func (w words) removing(flag string) words {
	return w.with("Remove "+flag+".", docker, podman).with("Remove "+flag+" from runArgs in devcontainer.json.", devcontainer)
}

// scoped gives a limit to the launchers that have no cgroup of their own.
func (w words) scoped(property string) words {
	return w.with("Start it under systemd-run --user --scope -p "+property+".", bwrap, firejail, srt, codex).with("Add -p "+property+".", systemdRun)
}
