package container

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver, with the flags of docker run and podman run.
func (d Driver) Method(report.Engine) tighten.Method {
	obstacles := map[string]tighten.Obstacle{}
	if d.Tool == Docker {
		obstacles[tighten.UserNS] = tighten.Obstacle{Result: report.StackRedeploy, Reason: "userns-remap in daemon.json, or rootless Docker, would add it; that was not tried."}
	} else if os.Geteuid() != 0 && len(d.Client) > 0 && !slices.ContainsFunc(d.Client, regexp.MustCompile(`(^|/)(sudo|doas)$`).MatchString) {
		obstacles[tighten.AppArmor] = tighten.Obstacle{Result: report.NotExposed, Reason: "Rootless Podman has no way to ask for a profile."}
	}
	return tighten.Method{Obstacles: obstacles, Takes: tighten.Layers, Apply: d.apply}
}

func (d Driver) apply(r *tighten.Request, layers []string) (driver.Driver, error) {
	where, given := fmt.Sprintf("Add to %s run, after its other flags:", d.Tool), len(d.Flags)
	var shown []string
	// add takes the flag to paste, and the one to try where they differ.
	add := func(flag string, tried ...string) {
		shown, d.Extra = append(shown, flag), append(slices.Clone(d.Extra), append(tried, flag)[0])
	}
	for _, layer := range layers {
		switch layer {
		case tighten.Seccomp:
			dir, err := r.Dir()
			if err != nil {
				return nil, err
			}
			profile := tighten.CompactJSON(tighten.WorkloadFilter())
			file, err := dir.Write("seccomp.json", strings.NewReader(profile), 0o644)
			if err != nil {
				return nil, err
			}
			r.Paste("shell", "Save the filter, unless the engine's stricter default will do:", tighten.HereDocument("cat > hardened-seccomp.json", profile))
			add("--security-opt=seccomp=hardened-seccomp.json", "--security-opt=seccomp="+file)
		case tighten.AppArmor:
			add("--security-opt=apparmor="+tighten.ProfileName, "--security-opt=apparmor="+r.Profile)
		case tighten.SELinux:
			add("--security-opt=label=type:" + tighten.SELinuxType)
		case tighten.UserNS:
			add(fmt.Sprintf("--uidmap=0:%d:%d", tighten.FirstSubID, tighten.SubIDs))
			add(fmt.Sprintf("--gidmap=0:%d:%d", tighten.FirstSubID, tighten.SubIDs))
		case tighten.CapDrop:
			// An added capability wins over a dropped one, whatever the order.
			d.Flags = slices.DeleteFunc(slices.Clone(d.Flags), func(f string) bool { return strings.HasPrefix(f, "--cap-add=") })
			if len(d.Flags) < given {
				where = "Remove --cap-add. " + where
			}
			add("--cap-drop=ALL")
		case tighten.NoNewPrivs:
			add("--security-opt=no-new-privileges")
		case tighten.Pids:
			add(fmt.Sprint("--pids-limit=", tighten.MaxTasks))
		}
	}
	r.Paste("flags", where, tighten.Fill(shown, "  ", ` \`))
	return d, nil
}
