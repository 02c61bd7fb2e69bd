package allowlist

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/driver/tighten"
	"github.com/sandgauge/sandgauge/internal/host/trace"
	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/seccomp/profile"
)

func seen(names string, others ...trace.Call) map[trace.Call]bool {
	calls := map[trace.Call]bool{}
	for name := range strings.FieldsSeq(names) {
		calls[trace.Call{Name: name}] = true
	}
	for _, call := range others {
		calls[call] = true
	}
	return calls
}

type answer struct {
	want seccomp.Action
	name string
	args []uint64
}

func expect(t *testing.T, l List, answers ...answer) {
	t.Helper()
	filter, err := l.Filter()
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.Parse([]byte(tighten.CompactJSON(filter)), profile.Options{Arch: l.Arch})
	if err != nil || len(p.Overlapping)+len(p.Unknown) > 0 {
		t.Fatalf("%+v: %v", p, err)
	}
	for _, a := range answers {
		if d, err := seccomp.Decide(p.Filters[0].Stack, l.Arch, a.name, a.args...); err != nil || d.Action != a.want {
			t.Errorf("%s%x gets %v, want %v (%v)", a.name, a.args, d.Action, a.want, err)
		}
	}
}

const allow, noSuchCall, denied, noFamily = seccomp.Allow, seccomp.Errno | enosys, seccomp.Errno | eperm, seccomp.Errno | eafnosupport

func TestWhatIsAllowedAndHowTheRestIsAnswered(t *testing.T) {
	const thread, newUser, newNet, cloexec, sctp, netfilter = 0x3d0f00, 0x10000000, 0x40000000, 0x80000, 132, 12
	calls := seen("statx renameat2 clone3", trace.Call{Name: "socket", Args: [3]uint32{afInet, sockStream}}, trace.Call{Name: "socket", Args: [3]uint32{afNetlink, 3}})
	for _, arch := range []seccomp.Arch{seccomp.AMD64, seccomp.ARM64} {
		expect(t, List{Arch: arch, Seen: calls},
			answer{allow, "statx", nil}, answer{allow, "renameat", nil}, answer{allow, "restart_syscall", nil}, answer{allow, "rt_sigreturn", nil},
			answer{noSuchCall, "clone3", nil}, answer{noSuchCall, "io_uring_setup", nil}, answer{noSuchCall, "faccessat2", nil}, answer{denied, "fchown", nil},
			answer{allow, "clone", []uint64{thread}}, answer{denied, "clone", []uint64{newUser}}, answer{noSuchCall, "clone", []uint64{newNet}},
			answer{allow, "socket", []uint64{afInet6, sockDgram | cloexec, 0}}, answer{allow, "socket", []uint64{afNetlink, 2, 0}},
			answer{noSuchCall, "socket", []uint64{afInet, sockStream, sctp}}, answer{noSuchCall, "socket", []uint64{afNetlink, 3, netfilter}},
			answer{noFamily, "socket", []uint64{afUnix, sockStream, 0}},
		)
	}
	expect(t, List{Arch: seccomp.AMD64, Seen: seen("", trace.Call{Name: "unshare", Args: [3]uint32{newUser}}), Also: []string{Clone3}},
		answer{allow, "unshare", []uint64{newUser}}, answer{noSuchCall, "unshare", []uint64{newUser | newNet}},
		answer{allow, "clone3", nil}, answer{noFamily, "socket", nil},
	)
}

func TestThreadsStartWhereTheDefaultErrorIsIgnored(t *testing.T) {
	filter, err := List{Arch: seccomp.AMD64, Seen: seen("clone")}.Filter()
	if err != nil {
		t.Fatal(err)
	}
	filter.DefaultErrnoRet = nil
	program, err := tighten.Compile(filter, seccomp.AMD64)
	if d, _ := seccomp.Decide(seccomp.Stack{program}, seccomp.AMD64, Clone3); err != nil || d.Action != noSuchCall {
		t.Error(d.Action, err)
	}
}

func inForce(t *testing.T, rules string) seccomp.Stack {
	t.Helper()
	p, err := profile.Parse([]byte(`{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [`+rules+`]}`), profile.Options{Arch: seccomp.AMD64})
	if err != nil {
		t.Fatal(err)
	}
	return p.Filters[0].Stack
}

func TestNeverWiderThanTheFilterInForce(t *testing.T) {
	const tiocsti = 0x5412
	l := List{Arch: seccomp.AMD64, Seen: seen("ioctl openat", trace.Call{Name: "socket", Args: [3]uint32{afInet, sockStream}})}
	l.Within = inForce(t, `{"names": ["open", "madvise"], "action": "SCMP_ACT_KILL"},
		{"names": ["ioctl"], "action": "SCMP_ACT_ERRNO", "args": [{"index": 1, "value": 21522, "op": "SCMP_CMP_EQ"}]},
		{"names": ["socket"], "action": "SCMP_ACT_ERRNO", "args": [{"index": 0, "value": 10, "op": "SCMP_CMP_EQ"}]}`)
	expect(t, l, answer{noSuchCall, "open", nil}, answer{noSuchCall, "madvise", nil},
		answer{noSuchCall, "ioctl", []uint64{0, tiocsti}}, answer{allow, "ioctl", []uint64{0, tiocsti + 1}},
		answer{noSuchCall, "socket", []uint64{afInet6, sockStream, 0}}, answer{allow, "socket", []uint64{afInet, sockStream, 0}})

	l.Within = inForce(t, `{"names": ["openat"], "action": "SCMP_ACT_NOTIFY"}`)
	if _, err := l.Filter(); err == nil || !strings.Contains(err.Error(), "openat to a supervisor") {
		t.Error(err)
	}
}

func TestEveryListedNameIsACall(t *testing.T) {
	names := slices.Concat(always, probeCalls, privileged, strings.Fields(strings.ReplaceAll(strings.Join(siblings, " "), "|", "")))
	for name, others := range partners {
		names = append(append(names, name), strings.Fields(others)...)
	}
	for _, name := range names {
		if _, ok := seccomp.AMD64.Number(name); !ok {
			t.Errorf("%s is none", name)
		}
	}
}
