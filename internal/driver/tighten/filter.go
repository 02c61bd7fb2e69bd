package tighten

import (
	"encoding/json"
	"runtime"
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
	// NeverNeeded are calls that neither a launcher nor a workload needs.
	NeverNeeded = strings.Fields(`acct add_key bpf delete_module finit_module init_module io_uring_enter io_uring_register io_uring_setup
		kexec_file_load kexec_load keyctl open_by_handle_at perf_event_open reboot request_key swapoff swapon userfaultfd`)
	// launcherOnly are calls that a launcher needs to build a sandbox.
	launcherOnly = strings.Fields(`fsconfig fsmount fsopen fspick mount move_mount open_tree pivot_root ptrace setns umount2 unshare`)
)

const (
	eperm, enosys = 1, 38
	cloneNewUser  = 0x10000000
)

func refuse(errno uint, names []string, args ...specs.LinuxSeccompArg) specs.LinuxSyscall {
	return specs.LinuxSyscall{Names: names, Action: specs.ActErrno, ErrnoRet: &errno, Args: args}
}

// LauncherFilter goes around a launcher.
func LauncherFilter() *specs.LinuxSeccomp {
	return &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{refuse(eperm, NeverNeeded)}}
}

// WorkloadFilter goes around a workload.
func WorkloadFilter() *specs.LinuxSeccomp {
	return &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{
		refuse(eperm, slices.Concat(NeverNeeded, launcherOnly)),
		refuse(eperm, []string{"clone"}, specs.LinuxSeccompArg{Value: cloneNewUser, ValueTwo: cloneNewUser, Op: specs.OpMaskedEqual}),
		// No filter can see clone3's flags. ENOSYS makes libc fall back to clone.
		refuse(enosys, []string{"clone3"}),
	}}
}

// Compile returns a filter as the kernel takes it.
func Compile(filter *specs.LinuxSeccomp) ([]byte, error) {
	arch, err := seccomp.ParseArch(runtime.GOARCH)
	if err != nil {
		return nil, err
	}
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
