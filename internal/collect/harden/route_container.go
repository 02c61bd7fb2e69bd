package harden

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver/container"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// containerRoute asks with the flags of docker run and podman run.
type containerRoute struct{ container.Driver }

func (r containerRoute) obstacle(layer string) (report.Result, string) {
	rootless := r.Tool == container.Podman && os.Geteuid() != 0 && len(r.Client) > 0 && !slices.ContainsFunc(r.Client, regexp.MustCompile(`(^|/)(sudo|doas)$`).MatchString)
	switch {
	case layer == userNSLayer && r.Tool == container.Docker:
		return report.StackRedeploy, "userns-remap in daemon.json, or rootless Docker, would add it; that was not tried."
	case layer == appArmorLayer && rootless:
		return report.NotExposed, "Rootless Podman has no way to ask for a profile."
	}
	return "", ""
}

func (r containerRoute) add(t *trial, layers []string) error {
	d, where := r.Driver, fmt.Sprintf("Add to %s run, after its other flags:", r.Tool)
	var shown []string
	// add takes the flag to paste, and the one to try where they differ.
	add := func(flag string, tried ...string) {
		shown, d.Extra = append(shown, flag), append(slices.Clone(d.Extra), append(tried, flag)[0])
	}
	for _, layer := range layers {
		switch layer {
		case seccompLayer:
			dir, err := t.dir()
			if err != nil {
				return err
			}
			profile := compactJSON(workloadFilter())
			file, err := dir.Write("seccomp.json", strings.NewReader(profile), 0o644)
			if err != nil {
				return err
			}
			t.paste("shell", "Save the filter, unless the engine's stricter default will do:", hereDocument("cat > hardened-seccomp.json", profile))
			add("--security-opt=seccomp=hardened-seccomp.json", "--security-opt=seccomp="+file)
		case appArmorLayer:
			add("--security-opt=apparmor="+profileName, "--security-opt=apparmor="+t.profile)
		case seLinuxLayer:
			add("--security-opt=label=type:" + seLinuxType)
		case userNSLayer:
			add(fmt.Sprintf("--uidmap=0:%d:%d", firstSubID, subIDs))
			add(fmt.Sprintf("--gidmap=0:%d:%d", firstSubID, subIDs))
		case capDropLayer:
			// An added capability wins over a dropped one, whatever the order.
			d.Flags = slices.DeleteFunc(slices.Clone(d.Flags), func(f string) bool { return strings.HasPrefix(f, "--cap-add=") })
			if len(d.Flags) < len(r.Flags) {
				where = "Remove --cap-add. " + where
			}
			add("--cap-drop=ALL")
		case noNewPrivs:
			add("--security-opt=no-new-privileges")
		case pidsLayer:
			add(fmt.Sprint("--pids-limit=", maxTasks))
		}
	}
	t.target.Driver = d
	t.paste("flags", where, fill(shown, "  ", ` \`))
	return nil
}
