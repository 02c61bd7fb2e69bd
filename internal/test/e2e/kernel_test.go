package e2e

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/seccomp"
)

// socketFilter refuses AF_VSOCK to socket, and io_uring. With all 64 bits of the
// family compared, or with i386's calls let through, it leaves a way open.
func socketFilter(t *testing.T, compare64, allowI386 bool) []byte {
	t.Helper()
	refuse, allow := bpf.RetConstant{Val: uint32(seccomp.Errno) | uint32(unix.EPERM)}, bpf.RetConstant{Val: uint32(seccomp.Allow)}
	otherArch, upperHalf := refuse, refuse
	if allowI386 {
		otherArch = allow
	}
	if compare64 {
		upperHalf = allow
	}
	number := func(name string) uint32 { n, _ := seccomp.AMD64.Number(name); return n }
	raw, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: 4, Size: 4}, bpf.JumpIf{Val: seccomp.AMD64.Audit(), SkipTrue: 3},
		bpf.LoadAbsolute{Size: 4}, bpf.JumpIf{Val: number("io_uring_setup"), SkipTrue: 10}, otherArch,
		bpf.LoadAbsolute{Size: 4}, bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: seccomp.X32Bit, SkipTrue: 7},
		bpf.JumpIf{Val: number("io_uring_setup"), SkipTrue: 6}, bpf.JumpIf{Val: number("socket"), SkipFalse: 6},
		bpf.LoadAbsolute{Off: 16, Size: 4}, bpf.JumpIf{Val: 40, SkipFalse: 4},
		bpf.LoadAbsolute{Off: 20, Size: 4}, bpf.JumpIf{Val: 0, SkipTrue: 1}, upperHalf,
		refuse, allow,
	})
	if err != nil {
		t.Fatal(err)
	}
	return seccomp.Encode(raw)
}

// Root reads the filter, and a plain user's probe tries it. Both must agree.
func TestEveryRouteToASocket(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the filter is for x86-64")
	}
	asBothUsers(t, "bwrap", func(t *testing.T, s *shell) {
		open := s.audit(bwrap("--proc", "/proc")...)
		if open.Checks.Get("feature/af-vsock").Result != report.Open || open.Linux.Part("IA32_EMULATION") != report.BuiltIn {
			t.Skip("this kernel lacks AF_VSOCK or 32-bit calls")
		}
		for want, filter := range map[string][][]byte{
			"closed": {socketFilter(t, false, false)}, "open": {socketFilter(t, true, false), socketFilter(t, false, true)},
		} {
			for _, program := range filter {
				path := writeFile(t, filepath.Join(tempDir(t), "filter"), string(program))
				line := strings.Join(bwrap("--proc", "/proc", "--seccomp", "3")[1:], " ")
				expect(t, s.audit("--", "sh", "-c", "exec "+line+" 3<"+path), "feature/af-vsock="+want, "feature/io-uring=closed")
			}
		}
	})
}

func TestTheMorningOfAKernelCVE(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap", "runsc")
	dir := tempDir(t)
	saved := func(name string, args ...string) string {
		path := filepath.Join(dir, name+".json")
		if r := s.run(append([]string{"audit", "--quick", "--format", "json", "--output", path}, args...)...); r.code != 0 {
			t.Fatal(r)
		}
		return path
	}
	filtered := func(calls ...string) []string {
		path := writeFile(t, filepath.Join(tempDir(t), "filter"), string(filter(t, seccomp.Errno|1, calls...)))
		return []string{"--", "sh", "-c", "exec " + strings.Join(bwrap("--proc", "/proc", "--seccomp", "3")[1:], " ") + " 3<" + path}
	}
	fleet := []string{
		saved("loose", "bwrap"), saved("sentry", "runsc"), saved("ring", filtered("splice")...), saved("tight", filtered("splice", "io_uring_setup")...),
		saved("no-userns", bwrap("--proc", "/proc", "--unshare-user", "--disable-userns", "--cap-drop", "ALL")...),
	}
	advisories := writeFile(t, filepath.Join(dir, "new.yaml"), `
- {id: CVE-2026-900001, engine: linux, syscall: splice, affected: "*"}
- {id: CVE-2026-900002, engine: linux, feature: netfilter, affected: "*"}`)
	if r := s.run("db", "import", advisories); r.code != 0 {
		t.Fatal(r)
	}
	for id, want := range map[string]string{
		"CVE-2026-900001": "affected unreachable affected unreachable affected",
		"CVE-2026-900002": "affected unreachable affected affected unreachable",
	} {
		var got []string
		for _, target := range s.run(append([]string{"report", "--refresh", "--format", "json", "--only", id}, fleet...)...).report(t, 0).Targets {
			got = append(got, string(target.Checks[0].Result))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: %v, want %s", id, got, want)
		}
	}
	if r := s.run("report", "--refresh", "--only", "cve/CVE-2026-900001", fleet[0], fleet[1]); r.says("runsc") || !r.says("1 affected, 0 unknown, 1 unreachable") {
		t.Errorf("gVisor must be counted, and not listed: %s", r)
	}
}

// With the filters, inspect must answer as a probe inside does.
func TestInspectJudgesFeaturesFromFilters(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap")
	path := writeFile(t, filepath.Join(s.dir, "filter"), string(filter(t, seccomp.Errno|1, "socket", "io_uring_setup", "bpf")))
	running := s.among("box --seccomp 4 /nap 4<"+path+"; naps 1", "bwrap")
	expect(t, running.inspectedOne("--all"), "feature/keyring=unmeasured", "primitive/bpf=unmeasured")
	expect(t, running.inspectedOne("--all", "--filters"), "feature/keyring=open", "feature/io-uring=closed", "feature/af-vsock=closed", "feature/netfilter=closed",
		"primitive/bpf=denied", "primitive/io_uring_setup=denied", "primitive/clone3=reachable")
}
