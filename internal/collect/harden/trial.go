package harden

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/collect/audit"
	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/host"
	"github.com/sandgauge/sandgauge/internal/host/scratch"
)

// trial is one relaunch in preparation, and what was made on the host for it.
type trial struct {
	evidence.Trial
	tighten.Request
	target audit.Target
	// dirs each hold one thing, and know how to remove it.
	dirs []*scratch.Dir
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

// hostObstacle says why this host or this user cannot try a layer.
func hostObstacle(layer string, wrapped bool, before evidence.Target) (report.Result, string) {
	if layer == tighten.Pids && wrapped {
		if _, err := cgroupParent(); err != nil {
			return report.StackRedeploy, "TasksMax= in the unit that starts it would add it. It was not tried: " + err.Error() + "."
		}
	}
	switch {
	case layer == tighten.AppArmor && (os.Geteuid() != 0 || host.FindProgram("apparmor_parser") == ""):
		return report.StackRedeploy, "A loaded profile would add it. Trying one takes root and apparmor_parser."
	case layer == tighten.SELinux && before.Features.SELinux != "enforcing":
		return report.StackRedeploy, "Setting the host to enforce would add it; that was not tried."
	case layer == tighten.UserNS && host.UserNamespaces() != "":
		return report.StackRedeploy, fmt.Sprintf("It was not tried: %s forbids it here.", host.UserNamespaces())
	case layer == tighten.UserNS && os.Geteuid() == 0 && !othersCanEnter(os.TempDir()):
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
	const installed = "/etc/apparmor.d/" + tighten.ProfileName
	t.Paste("shell", "Load the AppArmor profile, as root:", tighten.HereDocument("cat > "+installed, profileText(tighten.ProfileName, newer))+"apparmor_parser --replace "+installed)
	return nil
}

// cgroupParent returns the nearest cgroup, from ours upwards, whose children
// have the pids controller and in which we may make one.
func cgroupParent() (string, error) {
	mount, own, ok := host.Cgroup(os.Getpid(), "pids")
	for dir := own; ok; dir = path.Dir(dir) {
		parent := path.Join(mount.Point, dir)
		enabled, _ := os.ReadFile(parent + "/cgroup.subtree_control")
		if (mount.Type == "cgroup" || slices.Contains(strings.Fields(string(enabled)), "pids")) && unix.Access(parent+"/cgroup.procs", unix.W_OK) == nil {
			return parent, nil
		}
		ok = dir != "/"
	}
	return "", errors.New("this user may not make a cgroup")
}

// makeCgroup returns the folder of a new cgroup with a pids limit.
func (t *trial) makeCgroup() (string, error) {
	parent, err := cgroupParent()
	if err != nil {
		return "", err
	}
	d, err := t.dir()
	if err != nil {
		return "", err
	}
	cgroup := path.Join(parent, d.ID())
	if err := d.Undo(host.FindProgram("rmdir"), cgroup); err != nil {
		return "", err
	}
	if err := os.Mkdir(cgroup, 0o755); err != nil {
		return "", err
	}
	return cgroup, os.WriteFile(cgroup+"/pids.max", []byte(strconv.Itoa(tighten.MaxTasks)), 0o644)
}
