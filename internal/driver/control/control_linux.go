package control

import (
	"context"
	"os"
	"slices"
	"syscall"

	"github.com/sandgauge/sandgauge/internal/driver"
	"github.com/sandgauge/sandgauge/internal/driver/process"
	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/wire"
	"github.com/sandgauge/sandgauge/internal/host"
)

const nobody = 65534

// Run implements driver.Driver.
func (Driver) Run(ctx context.Context, job *driver.Job) error {
	probe, err := job.Install("probe", wire.BootNamespaces)
	if err != nil {
		return err
	}
	uid, gid := os.Geteuid(), os.Getegid()
	asNobody := uid == 0 && canBeNobody()
	if asNobody {
		uid, gid = nobody, nobody // the same sandbox that a plain user gets
	}
	c := process.Command{Argv: []string{probe}, Probe: probe, Disposable: true, Attr: syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
	}}
	if asNobody && job.DryRun == nil {
		// Nobody may not be able to walk to the probe, so it gets the file open.
		file, err := os.Open(probe)
		if err != nil {
			return err
		}
		defer file.Close()
		c.Argv, c.Files = []string{"/proc/self/fd/3"}, []*os.File{file}
		c.Attr.Credential, c.Attr.GidMappingsEnableSetgroups = &syscall.Credential{}, true
	}
	return process.Run(ctx, job, c)
}

// canBeNobody is false for a root that is itself confined to a few ids.
func canBeNobody() bool {
	const capSetGIDAndUID = 1<<6 | 1<<7
	self, err := host.Self()
	return err == nil && self.Threads[0].CapPermitted&capSetGIDAndUID == capSetGIDAndUID &&
		slices.ContainsFunc(self.UIDMap, func(r evidence.IDRange) bool { return r.Inside <= nobody && nobody-r.Inside < r.Count })
}
