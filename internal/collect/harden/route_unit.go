package harden

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/harden/wrapper"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// unitRoute puts the layers around the launcher, as a systemd unit would.
type unitRoute struct{}

func (unitRoute) obstacle(layer string) (report.Result, string) {
	if layer != pidsLayer {
		return "", ""
	}
	if _, err := cgroupParent(); err != nil {
		return report.StackRedeploy, "TasksMax= in the unit that starts it would add it. It was not tried: " + err.Error() + "."
	}
	return "", ""
}

func (unitRoute) add(t *trial, layers []string) (err error) {
	var w wrapper.Settings
	lines := []string{"[Service]"}
	set := func(settings ...string) { lines = append(lines, settings...) }
	for _, layer := range layers {
		switch layer {
		case seccompLayer:
			w.Filter, err = compile(launcherFilter())
			// Without CAP_SYS_ADMIN, the kernel takes a filter only after it.
			w.NoNewPrivs, t.Attested = true, append(t.Attested, layer)
			set(fill(slices.Concat([]string{"SystemCallFilter=~" + neverNeeded[0]}, neverNeeded[1:]), "  ", ` \`),
				"SystemCallErrorNumber=EPERM", "SystemCallArchitectures=native")
		case appArmorLayer:
			w.AppArmor, t.Attested = t.profile, append(t.Attested, layer)
			set("AppArmorProfile=" + profileName)
		case seLinuxLayer:
			w.SELinux = seLinuxLabel
			set("SELinuxContext=" + seLinuxLabel)
		case userNSLayer:
			// PrivateUsers= maps root to root, so root must also give itself up.
			if w.PrivateUsers = true; os.Geteuid() == 0 {
				w.NoNewPrivs = true
				set("# A user of its own is better than nobody.", "User=nobody")
				if _, err := os.Stat("/dev/kvm"); err == nil && t.target.Engine.Class != report.Container {
					w.KVMGroup = true
					set("SupplementaryGroups=kvm")
				}
			}
			set("PrivateUsers=yes")
		case capDropLayer:
			w.DropCaps, w.NoNewPrivs = true, true
			set("CapabilityBoundingSet=")
		case noNewPrivs:
			w.NoNewPrivs = true
		case pidsLayer:
			w.Cgroup, err = t.makeCgroup()
			set(fmt.Sprint("TasksMax=", maxTasks))
		}
		if err != nil {
			return err
		}
	}
	if w.NoNewPrivs {
		set("NoNewPrivileges=yes")
	}
	t.target.Start = w.Start
	t.paste("systemd", "Add to the unit that starts it (systemctl edit UNIT):", strings.Join(lines, "\n"))
	return nil
}
