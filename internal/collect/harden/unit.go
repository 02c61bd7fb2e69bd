package harden

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/collect/harden/wrapper"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// wrap puts the layers around the launcher, as a systemd unit would.
func (t *trial) wrap(layers []string) (err error) {
	var w wrapper.Settings
	lines := []string{"[Service]"}
	set := func(settings ...string) { lines = append(lines, settings...) }
	for _, layer := range layers {
		switch layer {
		case tighten.Seccomp:
			w.Filter, err = tighten.Compile(tighten.LauncherFilter())
			// Without CAP_SYS_ADMIN, the kernel takes a filter only after it.
			w.NoNewPrivs, t.Attested = true, append(t.Attested, layer)
			set(tighten.Fill(slices.Concat([]string{"SystemCallFilter=~" + tighten.NeverNeeded[0]}, tighten.NeverNeeded[1:]), "  ", ` \`),
				"SystemCallErrorNumber=EPERM", "SystemCallArchitectures=native")
		case tighten.AppArmor:
			w.AppArmor, t.Attested = t.Profile, append(t.Attested, layer)
			set("AppArmorProfile=" + tighten.ProfileName)
		case tighten.SELinux:
			w.SELinux = tighten.SELinuxLabel
			set("SELinuxContext=" + tighten.SELinuxLabel)
		case tighten.UserNS:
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
		case tighten.CapDrop:
			w.DropCaps, w.NoNewPrivs = true, true
			set("CapabilityBoundingSet=")
		case tighten.NoNewPrivs:
			w.NoNewPrivs = true
		case tighten.Pids:
			w.Cgroup, err = t.makeCgroup()
			set(fmt.Sprint("TasksMax=", tighten.MaxTasks))
		}
		if err != nil {
			return err
		}
	}
	if w.NoNewPrivs {
		set("NoNewPrivileges=yes")
	}
	t.target.Start = w.Start
	t.Paste("systemd", "Add to the unit that starts it (systemctl edit UNIT):", strings.Join(lines, "\n"))
	return nil
}
