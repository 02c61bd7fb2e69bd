package wrapper

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
)

// Run is the wrapper's main, given the arguments after its name. If it returns
// no error, the launcher ran as its child and ended with the given status.
func Run(args []string) (int, error) {
	var s Settings
	if len(args) < 3 || json.Unmarshal([]byte(args[0]), &s) != nil {
		return 0, errors.New("only sandgauge starts this")
	}
	path, argv := args[1], args[2:]
	// Each layer binds the calling thread, and execve passes on only that one.
	runtime.LockOSThread()
	if !s.Inside {
		if err := s.outside(); err != nil {
			return 0, err
		}
		if s.PrivateUsers {
			return s.inUserNamespace(path, argv)
		}
	}
	if err := s.confine(); err != nil {
		return 0, err
	}
	// A launcher that cannot start under the layers is their doing, not ours.
	err := syscall.Exec(path, argv, os.Environ())
	return 0, &LauncherError{err}
}

// outside does what takes the caller's full rights.
func (s Settings) outside() error {
	for _, name := range s.Unset {
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	for _, cgroup := range s.Cgroups {
		if err := os.WriteFile(cgroup+"/cgroup.procs", []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
			return err
		}
	}
	if s.User != 0 && !s.PrivateUsers {
		if err := syscall.Setgroups(nil); err != nil {
			return fmt.Errorf("setgroups: %w", err)
		}
	}
	if s.AppArmor == "" {
		return nil
	}
	attr := "/proc/thread-self/attr/apparmor/current"
	if _, err := os.Stat(attr); err != nil {
		attr = "/proc/thread-self/attr/current" // before Linux 5.8
	}
	if err := os.WriteFile(attr, []byte("changeprofile "+s.AppArmor), 0); err != nil {
		return err
	}
	if _, err := os.ReadFile(evidence.ProfileTestFile); !errors.Is(err, unix.EACCES) {
		return errors.New("the profile does not refuse " + evidence.ProfileTestFile)
	}
	return nil
}

// inUserNamespace runs the second stage as a child: a threaded process cannot
// enter a user namespace itself.
func (s Settings) inUserNamespace(path string, argv []string) (int, error) {
	same := func(id int) syscall.SysProcIDMap { return syscall.SysProcIDMap{ContainerID: id, HostID: id, Size: 1} }
	attr := &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, Pdeathsig: unix.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{same(os.Geteuid())}, GidMappings: []syscall.SysProcIDMap{same(os.Getegid())},
	}
	if s.Inside = true; s.User != 0 {
		attr.UidMappings, attr.GidMappings = append(attr.UidMappings, same(s.User)), append(attr.GidMappings, same(s.Group))
		var groups []int
		var kvm unix.Stat_t
		if s.KVMGroup && unix.Stat("/dev/kvm", &kvm) == nil && kvm.Gid != 0 {
			groups = []int{int(kvm.Gid)}
		}
		if err := syscall.Setgroups(groups); err != nil {
			return 0, fmt.Errorf("setgroups: %w", err)
		}
	}
	cmd := &exec.Cmd{Path: path, Args: argv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: attr}
	if err := s.Start(cmd); err != nil {
		return 0, fmt.Errorf("making a user namespace: %w", err)
	}
	_ = cmd.Wait() // the status says it all
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// confine gives up rights, each while it still has the right to.
func (s Settings) confine() error {
	if s.SELinux != "" {
		if err := os.WriteFile("/proc/thread-self/attr/exec", []byte(s.SELinux), 0); err != nil {
			return err
		}
	}
	if s.DropCaps {
		if err := dropCaps(); err != nil {
			return fmt.Errorf("dropping capabilities: %w", err)
		}
	}
	if s.User != 0 {
		// A change of ids clears the parent-death signal.
		if err := cmp.Or(syscall.Setgid(s.Group), syscall.Setuid(s.User), unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)); err != nil {
			return fmt.Errorf("changing the user: %w", err)
		}
	}
	if s.NoNewPrivs {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("no_new_privs: %w", err)
		}
	}
	if len(s.Filter) == 0 {
		return nil
	}
	program := unix.SockFprog{Len: uint16(len(s.Filter) / unix.SizeofSockFilter), Filter: (*unix.SockFilter)(unsafe.Pointer(&s.Filter[0]))}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("loading the filter: %w", errno)
	}
	if !s.TestFilter {
		return nil
	}
	// With no arguments, the kernel itself would say EFAULT.
	if _, _, errno := unix.RawSyscall(unix.SYS_ADD_KEY, 0, 0, 0); errno != unix.EPERM {
		return errors.New("the filter does not refuse " + evidence.FilterTestSyscall)
	}
	return nil
}

// dropCaps empties the sets from which execve gives capabilities. A plain user
// may not change the bounding set, and relies on no_new_privs.
func dropCaps() error {
	for c := uintptr(0); os.Geteuid() == 0; c++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return err
		}
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // which empties the ambient set too
	return unix.Capset(&header, &sets[0])
}
