// Package wrapper applies hardening layers to a process and then runs a launcher
// in it, as systemd does for a unit. The process is sandgauge itself, started
// again under another name.
package wrapper

import (
	"encoding/json"
	"os/exec"
	"slices"
)

// Name is the wrapper's argv[0], and opens its errors.
const Name = "sandgauge-wrapper"

// Settings are the layers to apply.
type Settings struct {
	// Cgroups are the folders of those to join.
	Cgroups []string
	// AppArmor is a loaded profile, and SELinux a context.
	AppArmor, SELinux string
	// PrivateUsers asks for a user namespace, in which root becomes nobody.
	PrivateUsers bool
	// KVMGroup keeps the group of /dev/kvm for nobody.
	KVMGroup bool
	// User and Group, unless User is 0, are the ids to take.
	User, Group int
	// Unset names variables that the launcher does not get.
	Unset      []string
	DropCaps   bool
	NoNewPrivs bool
	// Filter is a seccomp program. TestFilter has it shown to refuse a call.
	Filter     []byte
	TestFilter bool

	// Inside is set by the wrapper for its second stage, in the user namespace.
	Inside bool
}

// Start starts cmd inside the wrapper.
func (s Settings) Start(cmd *exec.Cmd) error {
	settings, err := json.Marshal(s)
	if err != nil {
		return err
	}
	cmd.Path, cmd.Args = "/proc/self/exe", slices.Concat([]string{Name, string(settings), cmd.Path}, cmd.Args)
	return cmd.Start()
}

// LauncherError reports that the layers were applied, and the launcher could not
// then be run.
type LauncherError struct{ error }
