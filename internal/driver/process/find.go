package process

import (
	"os"
	"slices"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/host"
)

// find returns the sandbox while its probe holds.
func (l *launch) find() driver.Sandbox {
	all := host.AllTasks()
	family := all.Family(l.owns)

	// The name is a secret of this launch, so it also finds a probe that a
	// daemon started. The file serves where a filter kept the probe nameless.
	probes := slices.DeleteFunc(slices.Clone(all), func(t host.Task) bool { return t.Name != l.job.Probe.ProcessName })
	if file, err := os.Stat(l.command.Probe); err == nil && len(probes) == 0 {
		probes = slices.DeleteFunc(slices.Clone(family), func(t host.Task) bool { return !t.Runs(file) })
	}
	l.remember(family)
	l.remember(probes)

	switch len(probes) {
	case 0:
		return identify.Mediated(family)
	case 1:
		return identify.Around(probes[0], family)
	}
	return driver.Sandbox{Unseen: "the launcher started the probe more than once; give a line that starts one sandbox"}
}
