package harden

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/collect/harden/wrapper"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// unitTakes lists the kinds of change that can be put around any launcher.
var unitTakes = append(slices.Clip(tighten.Layers), tighten.User, tighten.Unset, tighten.Memory, tighten.CPU)

// wrap puts the changes around the launcher, as a systemd unit would.
func (t *trial) wrap(changes tighten.Changes, before evidence.Target) (err error) {
	var w wrapper.Settings
	lines := []string{"[Service]"}
	set := func(settings ...string) { lines = append(lines, settings...) }
	for _, c := range changes {
		switch c.Kind {
		case tighten.Seccomp:
			// Without CAP_SYS_ADMIN, the kernel takes a filter only after no_new_privs.
			w.Filter, w.NoNewPrivs = []byte(t.Files[tighten.FilterBPF]), true
			if len(c.Filter.Syscalls) == 0 {
				break // it only marks where a recording starts
			}
			names, errno := slices.Clone(c.Filter.Syscalls[0].Names), "ENOSYS"
			if c.Filter.DefaultAction == specs.ActAllow {
				names[0], errno = "~"+names[0], "EPERM"
				w.TestFilter, t.attested = true, append(t.attested, c.Kind)
			}
			names[0] = "SystemCallFilter=" + names[0]
			set(tighten.Fill(names, "  ", ` \`), "SystemCallErrorNumber="+errno, "SystemCallArchitectures=native")
		case tighten.AppArmor:
			w.AppArmor, t.attested = t.Profile, append(t.attested, c.Kind)
			set("AppArmorProfile=" + tighten.ProfileName)
		case tighten.SELinux:
			w.SELinux = tighten.SELinuxLabel
			set("SELinuxContext=" + tighten.SELinuxLabel)
		case tighten.UserNS:
			// PrivateUsers= maps root to root, so root must also give itself up.
			if w.PrivateUsers = true; os.Geteuid() == 0 {
				w.User, w.Group, w.NoNewPrivs = tighten.Nobody, tighten.Nobody, true
				set("# A user of its own is better than nobody.", "User=nobody")
				if _, err := os.Stat("/dev/kvm"); err == nil && HasOwnKernel(before) {
					w.KVMGroup = true
					set("SupplementaryGroups=kvm")
				}
			}
			set("PrivateUsers=yes")
		case tighten.User:
			w.User, w.Group = int(c.Amount), int(c.Group)
			set("User="+strconv.Itoa(w.User), "Group="+strconv.Itoa(w.Group))
		case tighten.CapDrop:
			w.DropCaps, w.NoNewPrivs = true, true
			set("CapabilityBoundingSet=")
		case tighten.NoNewPrivs:
			w.NoNewPrivs = true
		case tighten.Unset:
			w.Unset = append(w.Unset, c.Name)
			set("UnsetEnvironment=" + c.Name)
		case tighten.Pids:
			set(fmt.Sprint(limits[c.Kind].setting, c.Amount))
		case tighten.Memory:
			set(fmt.Sprintf("%s%dM", limits[c.Kind].setting, c.Amount), "MemorySwapMax=0")
		case tighten.CPU:
			set(fmt.Sprintf("%s%d%%", limits[c.Kind].setting, 100*c.Amount))
		}
	}
	if w.NoNewPrivs {
		set("NoNewPrivileges=yes")
	}
	w.Cgroups, err = t.makeCgroups(changes.Of(tighten.Pids, tighten.Memory, tighten.CPU))
	t.target.Start = w.Start
	where := "Add to the unit that starts it (systemctl edit UNIT):"
	if t.target.FromLine {
		t.Paste("command", "Start it behind this:", asCommand(lines[1:], len(changes.Of(scopeTakes...)) == len(changes)))
		where = "Or, if a service starts it, add to its unit (systemctl edit UNIT):"
	}
	t.Paste("systemd", where, strings.Join(lines, "\n"))
	t.Save("hardened.conf", strings.Join(lines, "\n"))
	return err
}

// scopeTakes lists the kinds of change for which systemd need not start the command
// itself, which then keeps its descriptors and its variables.
var scopeTakes = []string{tighten.User, tighten.Unset, tighten.Pids, tighten.Memory, tighten.CPU}

// asCommand returns the command that gives a unit's settings to a line typed in a shell.
func asCommand(settings []string, scope bool) string {
	words, unset, line := []string{"systemd-run"}, []string{"env"}, "YOUR LINE"
	if os.Geteuid() != 0 {
		words = append(words, "--user")
	}
	if words = append(words, "--scope"); !scope {
		words, line = append(words[:len(words)-1], "--pipe", "--wait", "--same-dir"), "sh -c 'YOUR LINE'"
	}
	for _, setting := range settings {
		switch key, value, _ := strings.Cut(setting, "="); {
		case key[0] == '#':
		case scope && key == "User":
			words = append(words, "--uid="+value)
		case scope && key == "Group":
			words = append(words, "--gid="+value)
		case scope && key == "UnsetEnvironment":
			unset = append(unset, "-u "+shellquote.Join(value))
		case key == "SystemCallFilter": // a shell joins its lines as systemd does
			words = append(words, `-p "`+setting+`"`)
		default:
			words = append(words, "-p "+shellquote.Join(setting))
		}
	}
	if words = append(words, "--"); len(unset) > 1 {
		words = append(words, unset...)
	}
	return tighten.Fill(append(words, line), "  ", ` \`)
}
