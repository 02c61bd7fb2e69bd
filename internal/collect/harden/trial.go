package harden

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// trial is one relaunch in preparation, and what was made on the host for it.
type trial struct {
	tighten.Request
	target audit.Target
	// attested is that of evidence.Trial.
	attested []string
	// dirs each hold one thing, and know how to remove it.
	dirs []*scratch.Dir
}

// prepare changes a target. The caller closes the trial, even after an error.
func prepare(ctx context.Context, target audit.Target, before evidence.Target, m tighten.Method, changes tighten.Changes, folder string) (t *trial, err error) {
	t = &trial{target: target, Request: tighten.Request{
		Launcher: target.Launcher, Sources: target.Source.Files, Part: target.Source.Part, Folder: folder, Files: map[string]string{},
	}}
	t.Dir = t.dir
	var own, around tighten.Changes
	for _, c := range changes {
		takes := slices.Contains(m.Takes, c.Kind)
		switch c.Kind {
		case tighten.AppArmor:
			err = t.loadProfile(ctx)
		case tighten.Seccomp:
			if c.Filter == nil {
				c.Filter = tighten.DenyList(!takes)
			}
			err = t.addFilter(c.Filter)
		}
		if err != nil {
			return t, err
		}
		if takes {
			own = append(own, c)
		} else {
			around = append(around, c)
		}
	}
	if len(own) > 0 {
		t.target.Driver, err = m.Apply(&t.Request, own)
	}
	if err == nil && len(around) > 0 {
		err = t.wrap(around, before)
	}
	return t, err
}

func (t *trial) addFilter(filter *specs.LinuxSeccomp) error {
	arch, err := seccomp.ParseArch(runtime.GOARCH)
	if err != nil {
		return err
	}
	program, err := tighten.Compile(filter, arch)
	t.Save(tighten.FilterJSON, tighten.CompactJSON(filter))
	t.Files[tighten.FilterBPF] = string(program)
	return err
}

func (t *trial) dir() (*scratch.Dir, error) {
	d, err := scratch.New()
	if err == nil {
		t.dirs = append(t.dirs, d)
	}
	return d, err
}

func (t *trial) close() {
	for _, d := range t.dirs {
		_ = d.Close() // the next run sweeps up
	}
}

// obstacle says why a kind of change cannot be tried, if it cannot.
func obstacle(kind string, m tighten.Method, before evidence.Target) (report.Result, string) {
	if o, ok := m.Obstacles[kind]; ok {
		return o.Result, o.Reason
	}
	wrapped := !slices.Contains(m.Takes, kind)
	if l, ok := limits[kind]; ok && wrapped {
		if _, _, err := cgroupParent(l.controller); err != nil {
			return report.StackRedeploy, l.setting + " for systemd-run, or in its unit, would add it. It was not tried: " + err.Error() + "."
		}
	}
	switch {
	case wrapped && !slices.Contains(unitTakes, kind):
		return report.NotExposed, "sandgauge knows no setting of this launcher for it."
	case kind == tighten.AppArmor && (os.Geteuid() != 0 || host.FindProgram("apparmor_parser") == ""):
		return report.StackRedeploy, "A loaded profile would add it. Trying one takes root and apparmor_parser."
	case kind == tighten.SELinux && before.Features.SELinux != "enforcing":
		return report.StackRedeploy, "Setting the host to enforce would add it; that was not tried."
	case kind == tighten.UserNS && host.UserNamespaces() != "":
		return report.StackRedeploy, fmt.Sprintf("It was not tried: %s forbids it here.", host.UserNamespaces())
	case kind == tighten.UserNS && os.Geteuid() == 0 && !othersCanEnter(os.TempDir()):
		return report.Off, "To try it, set TMPDIR to a folder that other users can enter."
	}
	return "", ""
}

func othersCanEnter(dir string) bool {
	for dir, _ = filepath.Abs(dir); dir != "/"; dir = filepath.Dir(dir) {
		if st, err := os.Stat(dir); err == nil && st.Mode().Perm()&0o001 == 0 {
			return false
		}
	}
	return true
}

// profileText takes away only what no sandbox needs, so that it can go around
// any launcher. It is a start, to be narrowed for the workload.
func profileText(name, newer string) string {
	return "profile " + name + ` flags=(attach_disconnected,mediate_deleted) {
  file, network, unix, capability, signal, ptrace,
  dbus, mount, umount, pivot_root,` + newer + `
  deny capability sys_module,
  deny capability sys_rawio,
  deny ` + evidence.ProfileTestFile + ` r,
  deny /proc/{kcore,kmem,mem,sysrq-trigger} rwklx,
  deny /proc/sys/kernel/{core_pattern,modprobe} w,
  deny /sys/kernel/uevent_helper w,
  deny /sys/{firmware,kernel/security}/** rwklx,
}
`
}

func (t *trial) loadProfile(ctx context.Context) error {
	d, err := t.dir()
	if err != nil {
		return err
	}
	parser, file := host.FindProgram("apparmor_parser"), filepath.Join(d.Path, "profile")
	if err := d.Undo(parser, "--skip-cache", "--remove", file); err != nil {
		return err
	}
	// AppArmor 4 refuses these unless they are allowed, and 3 does not know the
	// words.
	var newer string
	var out []byte
	for _, newer = range []string{" userns, mqueue,", ""} {
		if _, err := d.Write("profile", strings.NewReader(profileText(d.ID(), newer)), 0o600); err != nil {
			return err
		}
		if out, err = exec.CommandContext(ctx, parser, "--skip-cache", "--add", file).CombinedOutput(); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("apparmor_parser: %s", strings.Join(strings.Fields(string(out)), " "))
	}
	t.Profile = d.ID()
	t.Save(tighten.ProfileName+".apparmor", profileText(tighten.ProfileName, newer))
	const installed = "/etc/apparmor.d/" + tighten.ProfileName
	t.Paste("shell", "Load the AppArmor profile, as root:", tighten.HereDocument("cat > "+installed, profileText(tighten.ProfileName, newer))+"apparmor_parser --replace "+installed)
	return nil
}
