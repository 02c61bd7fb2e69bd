package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/bpf"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

const seccompProfile = "testdata/seccomp/profile.json"

func runSeccomp(stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	code = Main(append([]string{"seccomp"}, args...), strings.NewReader(stdin), &out, &errOut)
	return code, out.String(), errOut.String()
}

// seccompReadOnly allows syscall 0, and does not check the architecture.
var seccompReadOnly = []bpf.RawInstruction{{Op: 0x20}, {Op: 0x15, Jf: 1}, {Op: 0x06, K: uint32(seccomp.Allow)}, {Op: 0x06}}

func TestSeccompViews(t *testing.T) {
	for format, file := range map[string]string{"text": "profile.want.txt", "json": "profile.want.json"} {
		want, err := os.ReadFile("testdata/seccomp/" + file)
		code, got, stderr := runSeccomp("", seccompProfile, "--arch", "x86_64", "--cap", "SYS_ADMIN", "--format", format)
		if diff := cmp.Diff(string(want), got); err != nil || code != 0 || stderr != "" || diff != "" {
			t.Errorf("%s: %v, exit %d, %s\n%s", format, err, code, stderr, diff)
		}
	}
}

func TestSeccompInputs(t *testing.T) {
	for _, tc := range []struct{ stdin, args, want string }{
		{string(seccomp.Encode(seccompReadOnly)), "- --arch amd64", "UNBOUNDED: the filter does not check the architecture"},
		{string(seccomp.Encode(seccompReadOnly)), "- --arch amd64 --all", "Always: restart_syscall"},
		{`{"ociVersion": "1.0.2", "linux": {}}`, "-", "container: NO FILTER"},
		{"\ufeff{\r\n\"defaultAction\": \"SCMP_ACT_LOG\"}", "-", "UNBOUNDED: the filter allows by default"},
		{`{"\u001b[2J": {"default_action": "trap", "filter_action": "log", "filter": [{"syscall": "read"}]}}`, "-", "\n?[2J\n"},
		{"", seccompProfile + " --arch arm64", "aarch64: 5 get through"},
	} {
		if code, got, stderr := runSeccomp(tc.stdin, strings.Fields(tc.args)...); code != 0 || !strings.Contains(got, tc.want) {
			t.Errorf("%s: exit %d, %s\n%s\nlacks %q", tc.args, code, stderr, got, tc.want)
		}
	}
}

func TestSeccompErrors(t *testing.T) {
	raw := string(seccomp.Encode(seccompReadOnly))
	for _, tc := range []struct {
		stdin, args string
		code        int
		want        string
	}{
		{"", "", 2, "give one FILE, or --pid N"},
		{"", "a --pid 1", 2, "give one FILE, or --pid N"},
		{"", "missing.json", 2, "missing.json: no such file"},
		{"", "- --format sarif", 2, "use text or json"},
		{"", "- --arch mips", 2, `"mips" is not supported`},
		{"", seccompProfile + " --cap SYS_ADMN", 2, "did you mean CAP_SYS_ADMIN?"},
		{"", seccompProfile + " --output ./" + seccompProfile, 2, "which this command reads"},
		{raw, "- --cap BPF", 2, "only in a Docker or Podman profile"},
		{raw[:29], "-", 2, "standard input: instruction 3 (byte 24): truncated"},
		{raw[:24], "-", 2, "instruction 1 (byte 8): jumps past the end"},
		{strings.Repeat(raw, 1025), "-", 2, "the kernel's limit is 4096"},
		{strings.Repeat(" ", 4<<20+1), "-", 2, "larger than the limit"},
		{`{"defaultAction": "SCMP_ACT_DENY"}`, "-", 2, `defaultAction: unknown action "SCMP_ACT_DENY"`},
		{"", "--pid 0", 2, "not a process id"},
		{"", "--pid 1 --cap BPF", 2, "a running process has its own"},
		{"", "--pid 99999999", 3, "unmeasured: "},
	} {
		for _, format := range []string{"text", "json"} {
			code, stdout, stderr := runSeccomp(tc.stdin, strings.Fields("--format "+format+" "+tc.args)...)
			if code != tc.code || stdout != "" || !strings.Contains(stderr, tc.want) {
				t.Errorf("%s: exit %d, %q; want %d, %q", tc.args, code, stderr, tc.code, tc.want)
			}
		}
	}
}

func TestSeccompOfOwnProcess(t *testing.T) {
	if status, _ := os.ReadFile("/proc/self/status"); runtime.GOOS != "linux" || !bytes.Contains(status, []byte("Seccomp:\t0")) {
		t.Skip("needs Linux, and no filter on the test itself")
	}
	path := filepath.Join(t.TempDir(), "out.json")
	code, stdout, stderr := runSeccomp("", "--pid", fmt.Sprint(os.Getpid()), "--format", "json", "--output", path)
	var s seccomp.Summary
	data, _ := os.ReadFile(path)
	if err := json.Unmarshal(data, &s); err != nil || code != 0 || stdout != "" {
		t.Fatal(err, code, stdout, stderr)
	}
	if f := s.Filters[0]; len(f.Threads) < 2 || f.Depth != 0 || !cmp.Equal(s.Unbounded, []seccomp.Cause{seccomp.Unfiltered}) {
		t.Errorf("threads %v, depth %d, unbounded by %v", f.Threads, f.Depth, s.Unbounded)
	}
}
