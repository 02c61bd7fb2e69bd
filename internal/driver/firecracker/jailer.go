package firecracker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/microvm"
	"github.com/sandgauge/sandgauge/internal/driver/process"
)

func checkJailer(flags microvm.Flags) error {
	if err := flags.Refuse("--id", "--exec-file", "--chroot-base-dir", "--daemonize"); err != nil {
		return err
	}
	if slices.Contains(flags, "--") {
		return errors.New("what follows -- in the jailer's line goes under flags")
	}
	_, _, err := owner(flags)
	return err
}

// owner returns the ids that the jailed VMM runs with.
func owner(flags microvm.Flags) (uid, gid int, err error) {
	user, _ := flags.Value("--uid")
	group, _ := flags.Value("--gid")
	u, errUser := strconv.ParseUint(user, 10, 32)
	g, errGroup := strconv.ParseUint(group, 10, 32)
	if errUser != nil || errGroup != nil {
		return 0, 0, errors.New("the jailer needs --uid and --gid, as numbers")
	}
	return int(u), int(g), nil
}

// undoJail ends a jailed VMM and removes its cgroups. The jailer clears the
// environment and changes user, so neither the launch's mark nor a parent-death
// signal reaches the VMM. Its root proves that the noted process is still it.
const undoJail = `root=$1 pidfile=$2; shift 2
read -r pid <"$root/$pidfile"
for try in 1 2 3 4 5 6 7 8 9 10; do
	[ "/proc/$pid/root" -ef "$root" ] && kill -KILL "$pid" && sleep 0.1 || break
done
for cgroup; do rmdir "/sys/fs/cgroup/$cgroup" /sys/fs/cgroup/*/"$cgroup"; done`

func (d Driver) runJailed(ctx context.Context, job *driver.Job, initrd string) error {
	// The jailer names the jail after the program, with its links resolved.
	program, err := filepath.EvalSymlinks(d.Path)
	if err != nil {
		return err
	}
	id, name, flags := job.Dir.ID(), filepath.Base(program), microvm.Flags(d.Jailer[1:])
	base := filepath.Join(job.Dir.Path, "jail")
	root := filepath.Join("jail", name, id, "root")

	var cgroups []string
	if parent, given := flags.Value("--parent-cgroup"); flags.Has("--cgroup") && given {
		cgroups = []string{filepath.Join(parent, id)}
	} else if flags.Has("--cgroup") {
		// The default parent is production's, and could not be removed.
		flags, cgroups = slices.Concat(flags, []string{"--parent-cgroup", id}), []string{filepath.Join(id, id), id}
	}
	argv := slices.Concat([]string{d.Jailer[0], "--id", id, "--exec-file", program, "--chroot-base-dir", base},
		flags, []string{"--"}, d.arguments("/"+configName, "/api.socket"))
	if flags.Has("--new-pid-ns") {
		// The jailer then forks and exits. The pipeline lasts as long as the VMM,
		// and keeps it in the launch's session.
		argv = slices.Concat([]string{"/bin/sh", "-c", `"$@" | cat`, "sh"}, argv)
	}
	command := process.Command{Argv: argv, Disposable: true}
	if job.DryRun != nil {
		return process.Run(ctx, job, command)
	}

	if !allowsDevices(job.Dir.Path) {
		return errors.New("the temporary folder is mounted nodev, so the jail's /dev/kvm could not be opened; set TMPDIR to one that is not")
	}
	if err := d.furnish(job, root, initrd); err != nil {
		return err
	}
	undo := slices.Concat([]string{"/bin/sh", "-c", undoJail, "sh", filepath.Join(job.Dir.Path, root), name + ".pid"}, cgroups)
	if err := job.Dir.Undo(undo...); err != nil {
		return err
	}
	// A clean exit withdraws the command, and yet leaves the cgroups.
	defer job.Dir.Undo(undo...) //nolint:errcheck // the same file was just written
	return process.Run(ctx, job, command)
}

// furnish puts the guest's files into the jail.
func (d Driver) furnish(job *driver.Job, root, initrd string) error {
	uid, gid, err := owner(d.Jailer[1:])
	if err != nil {
		return err
	}
	kernel, err := os.Open(d.Kernel.Path)
	if err != nil {
		return err
	}
	defer kernel.Close()
	copied, errKernel := job.Dir.Write(filepath.Join(root, "kernel"), kernel, 0o400)
	log, errLog := job.Dir.Write(filepath.Join(root, logName), strings.NewReader(""), 0o600)
	_, errConfig := job.Dir.Write(filepath.Join(root, configName), settings("/kernel", "/initrd", "/"+logName), 0o644)
	if err := errors.Join(errKernel, errLog, errConfig); err != nil {
		return err
	}
	return errors.Join(os.Chown(copied, uid, gid), os.Chown(log, uid, gid), os.Rename(initrd, filepath.Join(job.Dir.Path, root, "initrd")))
}
