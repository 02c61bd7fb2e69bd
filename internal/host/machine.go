package host

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/evidence"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/probe/rawfile"
)

func readFile(path string) ([]byte, error) { return rawfile.Read(path, math.MaxInt) }

func setting(path string) string {
	text, _ := readFile(path)
	return strings.TrimSpace(string(text))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Describe returns what a report says of this machine.
func Describe() report.Host {
	h := report.Host{OS: runtime.GOOS, Arch: runtime.GOARCH, Root: os.Geteuid() == 0}
	if name := new(unix.Utsname); h.OS == "linux" && unix.Uname(name) == nil {
		h.Kernel = unix.ByteSliceToString(name.Release[:])
	}
	return h
}

// Features returns the layers that this machine offers.
func Features() evidence.Features {
	f := evidence.Features{
		AppArmor: setting("/sys/module/apparmor/parameters/enabled") == "Y",
		Seccomp:  strings.Contains(setting("/proc/self/status"), "\nSeccomp:"),
		UserNS:   exists("/proc/self/ns/user"),
		Capacity: capacity(),
	}
	switch setting("/sys/fs/selinux/enforce") {
	case "1":
		f.SELinux = "enforcing"
	case "0":
		f.SELinux = "permissive"
	}
	if m, ok := Hierarchy("pids"); ok {
		// Our own cgroup may not be given a controller that the host has.
		f.Pids = m.Type == "cgroup" || strings.Contains(setting(m.Point+"/cgroup.controllers")+setting("/proc/cgroups"), "pids")
	}
	return f
}

// UserNamespaceBan names a setting that keeps this user from making or using a
// user namespace.
type UserNamespaceBan string

// The settings, as sysctl(8) names them.
const (
	BanAppArmor UserNamespaceBan = "kernel.apparmor_restrict_unprivileged_userns=1"
	BanDebian   UserNamespaceBan = "kernel.unprivileged_userns_clone=0"
	BanQuota    UserNamespaceBan = "user.max_user_namespaces=0"
)

// UserNamespaces returns the setting that forbids them, or "" if none does.
func UserNamespaces() UserNamespaceBan {
	for _, ban := range []UserNamespaceBan{BanQuota, BanAppArmor, BanDebian} {
		name, value, _ := strings.Cut(string(ban), "=")
		if setting("/proc/sys/"+strings.Replace(name, ".", "/", 1)) == value && (ban == BanQuota || os.Geteuid() != 0) {
			return ban
		}
	}
	return ""
}

// KVMForbidden reports whether the user forbids opening this host's /dev/kvm.
func KVMForbidden() bool {
	value := os.Getenv("SANDGAUGE_NO_KVM")
	return value != "" && value != "0"
}

// FindProgram returns the path of a program, or "". It also looks in the sbin
// folders, where runc lives and which a plain user's PATH lacks.
func FindProgram(name string) string {
	for _, candidate := range []string{name, "/usr/local/sbin/" + name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			abs, _ := filepath.Abs(path)
			return abs
		}
		if strings.Contains(name, "/") {
			break
		}
	}
	return ""
}

// OnlyRootCanChange reports whether the file at path, and every folder above
// it, belongs to root and can be written by nobody else.
func OnlyRootCanChange(path string) bool {
	for ; filepath.IsAbs(path); path = filepath.Dir(path) {
		st, err := os.Lstat(path)
		if err != nil || st.Mode().Perm()&0o022 != 0 || st.Sys().(*syscall.Stat_t).Uid != 0 {
			return false
		}
		if path == "/" {
			return true
		}
	}
	return false
}
