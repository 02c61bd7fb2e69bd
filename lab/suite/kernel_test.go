//go:build lab

package suite

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// With this argument the test program is a plain one, which really uses each
// feature, and prints those that worked.
const useFeatures = "use-features"

func init() {
	if len(os.Args) != 2 || os.Args[1] != useFeatures {
		return
	}
	for name, use := range plainAttempts {
		if use() {
			fmt.Println(name)
		}
	}
	os.Exit(0)
}

func call(trap uintptr, args ...uintptr) bool {
	args = append(args, make([]uintptr, 6)...)
	_, _, errno := unix.Syscall6(trap, args[0], args[1], args[2], args[3], args[4], args[5])
	return errno == 0
}

func socket(family, kind, protocol uintptr) func() bool {
	return func() bool {
		return call(unix.SYS_SOCKET, family, kind, protocol) || call(unix.SYS_SOCKET, family|1<<32, kind, protocol)
	}
}

// mayConfigure sends an empty request of a kind that changes things. The kernel
// tests the capability before it finds the request wanting.
func mayConfigure(protocol int, request uint16) func() bool {
	return func() bool {
		fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW, protocol)
		message := make([]byte, 64)
		*(*unix.NlMsghdr)(unsafe.Pointer(&message[0])) = unix.NlMsghdr{Len: 64, Type: request, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK}
		if _, failed := unix.Write(fd, message); err != nil || failed != nil {
			return false
		}
		_, err = unix.Read(fd, message)
		return err == nil && *(*int32)(unsafe.Pointer(&message[unix.SizeofNlMsghdr])) != -int32(unix.EPERM)
	}
}

// These lie outside the stack, so that their addresses hold.
var (
	ringParameters [120]byte
	oneEntryMap    = [4]uint32{unix.BPF_MAP_TYPE_ARRAY, 4, 4, 1}
)

var plainAttempts = map[string]func() bool{
	"af-alg": socket(unix.AF_ALG, unix.SOCK_SEQPACKET, 0), "af-vsock": socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0),
	"af-rds": socket(unix.AF_RDS, unix.SOCK_SEQPACKET, 0), "af-rxrpc": socket(unix.AF_RXRPC, unix.SOCK_DGRAM, unix.AF_INET),
	"sctp": socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP), "af-packet": socket(unix.AF_PACKET, unix.SOCK_RAW, 0),
	"netfilter": mayConfigure(unix.NETLINK_NETFILTER, unix.NFNL_SUBSYS_NFTABLES<<8), "net-sched": mayConfigure(unix.NETLINK_ROUTE, unix.RTM_NEWQDISC),
	"xfrm":        mayConfigure(unix.NETLINK_XFRM, 0x10), // XFRM_MSG_NEWSA
	"io-uring":    func() bool { return call(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&ringParameters))) },
	"bpf":         func() bool { return call(unix.SYS_BPF, unix.BPF_MAP_CREATE, uintptr(unsafe.Pointer(&oneEntryMap)), 16) },
	"userfaultfd": func() bool { return call(unix.SYS_USERFAULTFD, 1) },
	"keyring": func() bool {
		_, err := unix.AddKey("user", "k", []byte("x"), unix.KEY_SPEC_PROCESS_KEYRING)
		return err == nil
	},
	"mount":      func() bool { return unix.Mount("none", "/tmp", "tmpfs", 0, "") == nil },
	"kvm":        opens("/dev/kvm"),
	"kvm-nested": offersNesting, "sound": opens("/dev/snd/*"), "usb": opens("/dev/bus/usb/*/*", "/dev/raw-gadget", "/dev/uhid"),
	"xfs": func() bool {
		var fs unix.Statfs_t
		return os.WriteFile("/mnt/file", nil, 0o644) == nil && unix.Statfs("/mnt/file", &fs) == nil && fs.Type == unix.XFS_SUPER_MAGIC
	},
	"perf-events": func() bool {
		_, err := unix.PerfEventOpen(&unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Bits: unix.PerfBitExcludeKernel}, 0, -1, -1, 0)
		return err == nil
	},
	"ktls": func() bool { // only the module's own code asks for a connection
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		return unix.SetsockoptString(fd, unix.SOL_TCP, unix.TCP_ULP, "tls") == unix.ENOTCONN
	},
	"tap": func() bool {
		fd, _ := unix.Open("/dev/net/tun", unix.O_RDWR, 0)
		request, _ := unix.NewIfreq("tap0")
		request.SetUint16(unix.IFF_TAP)
		return unix.IoctlIfreq(fd, unix.TUNSETIFF, request) == nil
	},
	"user-namespaces": func() bool { return starts(&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}) },
	"ptrace":          func() bool { return starts(&syscall.SysProcAttr{Ptrace: true}) },
}

func opens(patterns ...string) func() bool {
	return func() bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			paths, _ := filepath.Glob(pattern)
			return slices.ContainsFunc(paths, func(path string) bool { _, err := unix.Open(path, unix.O_RDWR, 0); return err == nil })
		})
	}
}

// processor is a struct kvm_cpuid2.
var processor struct {
	count, _ uint32
	leaves   [256]struct{ number, index, flags, eax, ebx, ecx, edx, _, _, _ uint32 }
}

// offersNesting asks KVM whether a guest's processor could have SVM, as the lab's has.
func offersNesting() bool {
	const getSupportedCPUID, svm = 0xc008ae05, 1 << 2
	fd, _ := unix.Open("/dev/kvm", unix.O_RDWR, 0)
	processor.count = uint32(len(processor.leaves))
	call(unix.SYS_IOCTL, uintptr(fd), getSupportedCPUID, uintptr(unsafe.Pointer(&processor)))
	for _, leaf := range processor.leaves {
		if leaf.number == 0x80000001 {
			return leaf.ecx&svm != 0
		}
	}
	return false
}

func starts(how *syscall.SysProcAttr) bool {
	cmd := exec.Command("/bin/true")
	cmd.SysProcAttr = how
	return cmd.Start() == nil
}

// expectFeaturesAsUsed holds a report to what a plain program can do with the same
// flags, and returns the features that worked.
func expectFeaturesAsUsed(t *testing.T, a audited, flags string) []string {
	t.Helper()
	self, _ := os.Executable()
	worked := strings.Fields(root.sh(t, "docker run --rm --no-healthcheck "+flags+" -v "+self+":/plain:ro --entrypoint /plain "+image+" "+useFeatures))
	t.Logf("with %q a plain program can use %s", flags, slices.Sorted(slices.Values(worked)))
	for _, f := range catalog.Features {
		name := f.ID.Name()
		want := map[bool]report.Result{true: report.Open, false: report.Closed}[slices.Contains(worked, name)]
		if c := a.Checks.Get(f.ID); c.Result != want {
			t.Errorf("with %q, %s is %s (%s), and a plain program finds it %s", flags, c.ID, c.Result, c.Reason, want)
		}
	}
	return worked
}

const plantedHoles = `
- {id: CVE-2026-900001, engine: linux, feature: af-alg, fixed: [6.12.999, 9.0]}
- {id: CVE-2026-900002, engine: linux, feature: netfilter, fixed: [6.12.999, 9.0]}
- {id: CVE-2026-900003, engine: linux, feature: kvm, fixed: [6.12.999, 9.0]}
- {id: CVE-2026-900004, engine: linux, feature: af-packet, fixed: [6.12.999, 9.0]}`

// expectHoles judges a saved report again, with the planted advisories.
func expectHoles(t *testing.T, a audited, results string) audited {
	t.Helper()
	dir := t.TempDir()
	if os.WriteFile(dir+"/saved.json", []byte(a.stdout), 0o644) != nil || os.WriteFile(dir+"/holes.yaml", []byte(plantedHoles), 0o644) != nil {
		t.Fatal("the report could not be saved")
	}
	again := decode(t, outcome{stdout: root.sh(t, "cd "+dir+"; SANDGAUGE_ADVISORIES=holes.yaml sandgauge report saved.json --refresh --format json")})
	for i, result := range strings.Fields(results) {
		again.expect(t, want{fmt.Sprint("kernel-cve/CVE-2026-90000", i+1): result})
	}
	return again
}

// It loads and blocks modules, and so is not parallel.
func TestKernelHoles(t *testing.T) {
	needDocker(t)
	modules := func() string { return root.sh(t, "cut -d' ' -f1 /proc/modules | sort") }
	root.sh(t, "docker run --rm --no-healthcheck --entrypoint /bin/true "+image) // Docker may load some of its own
	before := modules()
	usual, privileged := defaultDocker(t), privilegedDocker(t)
	if after := modules(); after != before || strings.Contains(after, "af_alg") || strings.Contains(after, "sctp") {
		t.Errorf("an audit loaded a module: before it\n%s\nand after\n%s", before, after)
	}

	if l := usual.Linux; l == nil || l.Vendor != "debian" || !l.Package.Changelog || l.Part("CRYPTO_USER_API") != report.Loadable {
		t.Fatalf("the lab's kernel is read as %+v", l)
	}
	if len(usual.Stack) != 2 || usual.Stack[0].Package == nil || usual.Checks.Get("stack-cve/CVE-2026-41567").Result == report.Unmeasured {
		t.Errorf("around the engine: %+v", usual.Stack)
	}
	remedy := expectHoles(t, usual, "affected unreachable unreachable affected").Checks.Get("kernel-cve/CVE-2026-900001").Remedy
	expectHoles(t, privileged, "affected affected affected affected").expect(t, want{"containment/kernel": "does-not-qualify"})
	expectHoles(t, dockerWithRunsc(t), "unreachable unreachable unreachable unreachable").expect(t, want{"containment/kernel": "qualifies"})
	expectHoles(t, defaultMicrosandbox(t), "unreachable unreachable affected unreachable").expect(t, want{"feature/kvm-nested": "open", "feature/tap": "closed"})

	worked := slices.Concat(expectFeaturesAsUsed(t, usual, ""), expectFeaturesAsUsed(t, privileged, "--privileged"))

	// The printed settings are followed to the letter. Two other features are opened.
	_, line, _ := strings.Cut(remedy, `"`)
	line, _, _ = strings.Cut(line, `"`)
	root.sh(t, "mkdir -p /etc/modprobe.d; echo '"+line+"' >/etc/modprobe.d/lab.conf; modprobe -r af_alg; modprobe -a rds uhid")
	const followed = "--cap-drop NET_RAW --device /dev/uhid"
	a := root.pasted(t, "docker run "+followed+" "+image)
	expectHoles(t, a, "unreachable unreachable unreachable unreachable")
	worked = append(worked, expectFeaturesAsUsed(t, a, followed)...)
	root.sh(t, "rm /etc/modprobe.d/lab.conf; modprobe -r uhid")

	root.sh(t, `echo '{"defaultAction": "SCMP_ACT_ALLOW", "architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"], "syscalls": [{"action": "SCMP_ACT_ERRNO",
		"names": ["socket", "socketcall", "setsockopt", "io_uring_setup", "ptrace", "pidfd_getfd", "add_key", "request_key", "keyctl", "userfaultfd", "mount", "fsopen"]}]}' >/srv/no-sockets.json`)
	const tight = "--security-opt seccomp=/srv/no-sockets.json"
	worked = append(worked, expectFeaturesAsUsed(t, root.pasted(t, "docker run "+tight+" "+image), tight)...)

	times := map[string]int{}
	for _, name := range worked {
		times[name]++
	}
	for name := range plainAttempts {
		// The lab's kernel is built without the first two, and its disk has no mkfs.xfs.
		neverOpen := name == "af-rxrpc" || name == "sound" || name == "xfs"
		if times[name] == 4 || times[name] == 0 && !neverOpen {
			t.Errorf("%s was open in %d of 4 containers, and must be seen both ways", name, times[name])
		}
	}
}
