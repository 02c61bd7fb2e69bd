package tighten

import (
	"encoding/json"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/seccomp/profile"
)

// The trial filter lists what it refuses, because a list of what it allows fits
// only a known workload. It closes the primitives, and leaves the ceiling
// unbounded.
var (
	// neverNeeded are calls that neither a launcher nor a workload needs.
	neverNeeded = strings.Fields(`acct add_key bpf delete_module finit_module init_module io_uring_enter io_uring_register io_uring_setup
		kexec_file_load kexec_load keyctl open_by_handle_at perf_event_open reboot request_key swapoff swapon userfaultfd`)
	// launcherOnly are calls that a launcher needs to build a sandbox.
	launcherOnly = strings.Fields(`fsconfig fsmount fsopen fspick mount move_mount open_tree pivot_root ptrace setns umount2 unshare`)
)

const (
	eperm, enosys = 1, 38
	cloneNewUser  = 0x10000000
)

// Refuse returns the rule that answers calls with an error.
func Refuse(errno uint, names []string, args ...specs.LinuxSeccompArg) specs.LinuxSyscall {
	return specs.LinuxSyscall{Names: names, Action: specs.ActErrno, ErrnoRet: &errno, Args: args}
}

// DenyList returns the filter that goes around a launcher, or around a workload.
func DenyList(launcher bool) *specs.LinuxSeccomp {
	if launcher {
		return &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{Refuse(eperm, neverNeeded)}}
	}
	return &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{
		Refuse(eperm, slices.Concat(neverNeeded, launcherOnly)),
		Refuse(eperm, []string{"clone"}, specs.LinuxSeccompArg{Value: cloneNewUser, ValueTwo: cloneNewUser, Op: specs.OpMaskedEqual}),
		// No filter can see clone3's flags. ENOSYS makes libc fall back to clone.
		Refuse(enosys, []string{"clone3"}),
	}}
}

// Compile returns a filter as the kernel takes it.
func Compile(filter *specs.LinuxSeccomp, arch seccomp.Arch) ([]byte, error) {
	config, err := json.Marshal(specs.Spec{Version: specs.Version, Linux: &specs.Linux{Seccomp: filter}})
	if err != nil {
		return nil, err
	}
	p, err := profile.Parse(config, profile.Options{Arch: arch})
	if err != nil {
		return nil, err
	}
	return p.Filters[0].Stack[0], nil
}
