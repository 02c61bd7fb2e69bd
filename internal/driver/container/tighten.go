package container

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/report"
)

// Method implements tighten.Driver, with the flags of docker run and podman run.
func (d Driver) Method(report.Engine) tighten.Method {
	m := tighten.Method{Obstacles: map[string]tighten.Obstacle{}, Takes: tighten.Kinds, Apply: d.apply}
	if d.Tool == Docker {
		m.Obstacles[tighten.UserNS] = tighten.Obstacle{Result: report.StackRedeploy, Reason: "userns-remap in daemon.json, or rootless Docker, would add it; that was not tried."}
	} else if os.Geteuid() != 0 && len(d.Client) > 0 && !slices.ContainsFunc(d.Client, regexp.MustCompile(`(^|/)(sudo|doas)$`).MatchString) {
		m.Obstacles[tighten.AppArmor] = tighten.Obstacle{Result: report.NotExposed, Reason: "Rootless Podman has no way to ask for a profile."}
	}
	for _, flag := range d.Flags {
		if share, _, ok := shareOf(flag); ok {
			m.Shares = append(m.Shares, share)
		}
	}
	return m
}

// shareOf returns what a flag mounts from the host or from a named volume, and
// the flag that mounts it read-only.
func shareOf(flag string) (s tighten.Share, readOnly string, ok bool) {
	name, value, _ := strings.Cut(flag, "=")
	parts := strings.Split(value, ":")
	if at := parts[min(1, len(parts)-1)]; name == "--device" {
		return tighten.Share{Source: parts[0], Path: at}, flag, path.IsAbs(at)
	}
	found := mounts([]string{flag})
	if len(found) == 0 || found[0].Source == "" {
		return s, "", false
	}
	m := found[0]
	if name == "--volume" {
		m.Options = slices.DeleteFunc(strings.Split(strings.Join(parts[2:], ","), ","), func(o string) bool { return o == "" || o == "rw" })
		readOnly = name + "=" + m.Source + ":" + m.Target + ":" + strings.Join(append(m.Options, "ro"), ",")
	} else {
		readOnly = flag + ",readonly"
	}
	writable := !slices.ContainsFunc(m.Options, regexp.MustCompile(`^(ro|readonly)(=true|=1)?$`).MatchString)
	return tighten.Share{Source: m.Source, Path: path.Clean(m.Target), Writable: writable}, readOnly, true
}

// cover returns the flag that mounts something empty at a path.
func cover(path string, folder bool) string {
	if folder {
		return "--tmpfs=" + path + ":ro"
	}
	return "--volume=/dev/null:" + path + ":ro"
}

// edit is a change to the flags of a run line.
type edit struct{ removed, added []string }

// applyTo returns the flags that stay.
func (e edit) applyTo(flags []string) []string {
	return slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return slices.Contains(e.removed, flag) })
}

// editFor returns the flags for the changes. filter is the path of the filter's
// file, and profile the name of the AppArmor profile.
func (d Driver) editFor(changes tighten.Changes, filter, profile string) (e edit) {
	add := func(format string, values ...any) { e.added = append(e.added, fmt.Sprintf(format, values...)) }
	remove := func(pattern string) (found bool) {
		for _, flag := range d.Flags {
			if regexp.MustCompile(`^--(`+pattern+`)(=|$)`).MatchString(flag) && !slices.Contains(e.removed, flag) {
				e.removed, found = append(e.removed, flag), true
			}
		}
		return found
	}
	// unshare removes the flag that mounts a path.
	unshare := func(path string) (readOnly string) {
		for _, flag := range d.Flags {
			if share, again, ok := shareOf(flag); ok && share.Path == path {
				e.removed, readOnly = append(e.removed, flag), again
			}
		}
		return readOnly
	}
	for _, c := range changes {
		switch c.Kind {
		case tighten.Seccomp:
			remove(`security-opt=seccomp(:.*)?`)
			add("--security-opt=seccomp=%s", filter)
		case tighten.AppArmor:
			add("--security-opt=apparmor=%s", profile)
		case tighten.SELinux:
			add("--security-opt=label=type:%s", tighten.SELinuxType)
		case tighten.UserNS:
			add("--uidmap=0:%d:%d", tighten.FirstSubID, tighten.SubIDs)
			add("--gidmap=0:%d:%d", tighten.FirstSubID, tighten.SubIDs)
		case tighten.CapDrop:
			remove("cap-add|privileged") // either wins over --cap-drop, whatever the order
			add("--cap-drop=ALL")
			for _, name := range c.Keep {
				add("--cap-add=%s", name)
			}
		case tighten.NoNewPrivs:
			add("--security-opt=no-new-privileges")
		case tighten.User:
			remove("user")
			add("--user=%s", c.UserAndGroup())
		case tighten.ReadOnlyRoot:
			add("--read-only")
			if !(&Line{Driver: d}).Mounts("/tmp") {
				add("--tmpfs=/tmp")
			}
		case tighten.ReadOnlyProc:
			remove("privileged|security-opt=(systempaths|unmask)")
		case tighten.NoNetwork:
			remove("net|network")
			add("--network=none")
		case tighten.OwnIPC:
			remove("ipc")
		case tighten.OwnPIDs:
			remove("pid")
		case tighten.Unmount:
			unshare(c.Name)
		case tighten.ReadOnly:
			if readOnly := unshare(c.Name); readOnly != "" {
				add("%s", readOnly)
			} else {
				add("--volume=%s:%s:ro", c.Source, c.Name)
			}
		case tighten.Mount:
			add("--volume=%s:%s", c.Source, c.Name)
		case tighten.Hide:
			add("%s", cover(c.Name, c.Folder))
		case tighten.Unset:
			if !remove("env=" + regexp.QuoteMeta(c.Name)) {
				add("--env=%s=", c.Name) // that of an image or a file can only be emptied
			}
		case tighten.Pids:
			remove("pids-limit")
			add("--pids-limit=%d", c.Amount)
		case tighten.Memory:
			remove("memory|memory-swap")
			add("--memory=%dm", c.Amount)
			add("--memory-swap=%dm", c.Amount) // it counts both
		case tighten.CPU:
			remove("cpus")
			add("--cpus=%d", c.Amount)
		}
	}
	return e
}

func (d Driver) apply(r *tighten.Request, changes tighten.Changes) (_ driver.Driver, err error) {
	var triedFilter, shownFilter string
	if changes.Has(tighten.Seccomp, "") {
		if triedFilter, err = r.Write(tighten.FilterJSON); err != nil {
			return nil, err
		}
		shownFilter = r.FilterFile(tighten.FilterJSON)
	}
	tried, shown := d.editFor(changes, triedFilter, r.Profile), d.editFor(changes, shownFilter, tighten.ProfileName)
	switch {
	case r.Launcher == "compose", r.Launcher == "devcontainer" && len(r.Sources) > 1:
		tried.coverShares(changes)
		shown.coverShares(changes)
		const name = "compose.hardened.yaml"
		r.Save(name, shown.composeOverride(r.Part, d.Flags))
		r.Paste("compose", "Put this after your compose files, as with -f "+name+" or in dockerComposeFile:", r.Files[name])
	case r.Launcher == "devcontainer":
		const name = "devcontainer.keys.json"
		r.Remove("devcontainer.json whatever gives these, in runArgs or a key of its own (for the workspace, set workspaceMount to \"\")", shown.removedWords())
		r.Save(name, shown.devcontainerKeys())
		r.Paste("devcontainer", "Add to devcontainer.json, after any runArgs that it has:", r.Files[name])
	default:
		r.Remove(fmt.Sprintf("%s run", d.Tool), shown.removedWords())
		if len(shown.added) > 0 {
			r.Paste("flags", fmt.Sprintf("Add to %s run, after its other flags:", d.Tool), tighten.Fill(tighten.Quote(shown.added), "  ", ` \`))
		}
		r.Save(tighten.FlagsFile, strings.Join(tighten.Quote(append(shown.applyTo(d.Flags), shown.added...)), " \\\n"))
	}
	// A twin is now meant to differ from its original.
	d.Flags, d.Extra, d.Compare = tried.applyTo(d.Flags), slices.Concat(d.Extra, tried.added), nil
	return d, nil
}

// removedWords returns the removed flags as a shell takes them, with no variable's value.
func (e edit) removedWords() []string {
	words := tighten.Quote(e.removed)
	for i, flag := range e.removed {
		variable, isEnv := strings.CutPrefix(flag, "--env=")
		if name, _, hasValue := strings.Cut(variable, "="); isEnv && hasValue {
			words[i] = "--env=" + name + "=..."
		}
	}
	return words
}
