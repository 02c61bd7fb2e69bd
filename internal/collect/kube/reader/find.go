package reader

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/identify"
	"github.com/sandgauge/sandgauge/internal/host"
)

// find returns a pod's sandbox while its probe holds.
func find(uid, processName string) driver.Sandbox {
	all := host.AllTasks()
	family := all.Family(func(t host.Task) bool {
		cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", t.PID))
		return inPod(string(cgroups), uid)
	})
	if len(family) == 0 {
		return driver.Sandbox{Unseen: "the reader did not find the pod among its node's processes, so the node is not proven; the reader needs a default runtime that runs on the node's own kernel"}
	}
	// Its arguments serve where a filter kept the probe nameless.
	if i := slices.IndexFunc(family, func(t host.Task) bool {
		return t.Name == processName || slices.Equal(t.Args(), []string{ProbePath})
	}); i >= 0 {
		return identify.Around(family[i], family)
	}
	s := identify.Mediated(family)
	if len(s.Members) == 0 {
		s.Unseen = "the pod's processes on the node hold neither the probe nor exactly one known sentry or VMM"
	}
	return s
}

// inPod reports whether a process's cgroups lie below the one that the kubelet
// makes for a pod. Under systemd, its name has underscores for dashes.
func inPod(cgroups, uid string) bool {
	return strings.Contains(cgroups, "/pod"+uid+"/") || strings.Contains(cgroups, "/pod"+uid+"\n") ||
		strings.Contains(cgroups, "-pod"+strings.ReplaceAll(uid, "-", "_")+".slice")
}
