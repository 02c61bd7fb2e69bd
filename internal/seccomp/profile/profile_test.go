package profile

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

func upstream(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../../shared/upstream/seccomp/" + name)
	if err != nil {
		t.Skip("the upstream profiles are absent: ", err)
	}
	return data
}

func summarize(t testing.TB, data []byte, opts Options) (*Profile, *seccomp.Summary) {
	t.Helper()
	p, err := Parse(data, opts)
	if err != nil {
		t.Fatal(err)
	}
	s, err := seccomp.Summarize(p.Filters, opts.Arch)
	if err != nil {
		t.Fatal(err)
	}
	return p, s
}

var amd64 = Options{Arch: seccomp.AMD64}

func TestFirecracker(t *testing.T) {
	for version, want := range map[string]string{"1.12.1": "43: api 29 vcpu 23 vmm 43", "1.16.1": "50: api 31 vcpu 24 vmm 50"} {
		p, s := summarize(t, upstream(t, "firecracker-v"+version+"-x86_64.json"), amd64)
		got := fmt.Sprint(s.Ceiling, ":")
		for _, f := range s.Filters {
			got += fmt.Sprint(" ", f.Name, " ", f.Ceiling)
			for name, words := range f.Conditions {
				if strings.HasPrefix(words, "for some") {
					t.Errorf("%s %s: %s %s", version, f.Name, name, words)
				}
			}
		}
		if got != want || s.Min != nil || s.Unbounded != nil || p.Unknown != nil {
			t.Errorf("%s: got %s, want %s; %v %v", version, got, want, s.Unbounded, p.Unknown)
		}
	}
}

func TestDefaultProfiles(t *testing.T) {
	const docker, podman = "moby-default.json", "container-libs-seccomp.json"
	for _, tc := range []struct {
		file, caps    string
		arch          seccomp.Arch
		syscall, want string
	}{
		{docker, "", seccomp.AMD64, "socket", "unless arg0 is 38 or 40"},
		{docker, "", seccomp.AMD64, "clone", "if arg0 & 0x7e020000 is 0"},
		{docker, "", seccomp.AMD64, "mount", "never"},
		{docker, "", seccomp.AMD64, "chroot", "always"},
		{docker, "none", seccomp.AMD64, "chroot", "never"},
		{docker, "sys_admin", seccomp.AMD64, "clone3", "always"},
		{docker, "all", seccomp.AMD64, "reboot", "always"},
		{docker, "all", seccomp.AMD64, "io_uring_setup", "never"},
		{docker, "", seccomp.ARM64, "openat", "always"},
		{docker, "", seccomp.ARM64, "arch_prctl", "never"},
		{podman, "", seccomp.AMD64, "socket", "unless arg0 is 16 and arg2 is 9"},
		{podman, "CAP_AUDIT_WRITE", seccomp.AMD64, "socket", "unless arg0 is 40"},
	} {
		_, s := summarize(t, upstream(t, tc.file), Options{tc.arch, strings.Fields(tc.caps)})
		if got := fate(s.Filters[0], tc.syscall); got != tc.want || s.Unbounded != nil || len(s.Filters) != len(tc.arch.Family()) {
			t.Errorf("%v: got %q, unbounded by %v, on %d architectures", tc, got, s.Unbounded, len(s.Filters))
		}
	}
}

func fate(f seccomp.FilterSummary, name string) string {
	if slices.Contains(f.Allowed, name) {
		return "always"
	}
	if words, ok := f.Conditions[name]; ok {
		return words
	}
	return "never"
}

func TestConditionsMeanWhatTheySay(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	value := func() uint64 {
		return []uint64{0, 1, 2, 0xffffffff}[r.IntN(4)]<<32 | []uint64{0, 1, 2, 0xffffffff}[r.IntN(4)]
	}
	passed := 0
	for range 1000 {
		args, want := [2]uint64{value(), value()}, true
		var conditions []map[string]any
		for i, arg := range args {
			val, mask, kind := value(), value(), []string{"dword", "qword"}[r.IntN(2)]
			a, b := arg, val
			if kind == "dword" {
				a, b = a<<32>>32, b<<32>>32
			}
			n := r.IntN(7)
			op := []any{"eq", "ne", "lt", "le", "gt", "ge", map[string]uint64{"masked_eq": mask}}[n]
			want = want && []bool{a == b, a != b, a < b, a <= b, a > b, a >= b, a&mask == b&mask}[n]
			conditions = append(conditions, map[string]any{"index": i, "type": kind, "op": op, "val": val})
		}
		text, _ := json.Marshal(conditions)
		p, err := Parse(fmt.Appendf(nil, firecrackerWith, text), amd64)
		if err != nil {
			t.Fatal(err)
		}
		d, err := seccomp.Decide(p.Filters[0].Stack, seccomp.AMD64, "read", args[0], args[1])
		if err != nil || d.Action.Passes() != want {
			t.Fatalf("%s on %d: got %v, %v", text, args, d, err)
		}
		if want {
			passed++
		}
	}
	if passed < 100 {
		t.Errorf("only %d calls got through", passed)
	}
}

const (
	firecrackerWith = `{"t": {"default_action": {"errno": 1}, "filter_action": "allow", "filter": [{"syscall": "read", "args": %s}]}}`
	dockerWith      = `{"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [%s]}`
)

func badInputs() map[string]string {
	f := fmt.Sprintf
	return map[string]string{
		" \n":                       "the file is empty",
		"defaultAction: allow":      "this is text, but not a JSON object",
		`{}`:                        "not a seccomp profile",
		"{\n  \"defaultAction\": }": "line 2, column 20: invalid character",
		`{"defaultAction": "SCMP_`:  "unexpected end of JSON input",
		`{"defaultAction": 1}`:      `line 1, column 19: "defaultAction" cannot take this number`,
		`{"syscalls": []}`:          "defaultAction: the action is missing",
		`{"linux": {"seccomp": {"defaultAction": "allow"}}}`:                                                                                           `linux.seccomp.defaultAction: unknown action "allow"`,
		`{"defaultAction": "SCMP_ACT_LOG", "architectures": ["SCMP_ARCH_X86-64"]}`:                                                                     `architectures[0]: unknown architecture "SCMP_ARCH_X86-64"; did you mean "SCMP_ARCH_X86_64"?`,
		f(dockerWith, `{"names": ["read"], "action": "SCMP_ACT_ALOW"}`):                                                                                `syscalls[0].action: unknown action "SCMP_ACT_ALOW"; did you mean "SCMP_ACT_ALLOW"?`,
		f(dockerWith, `{"action": "SCMP_ACT_ALLOW"}`):                                                                                                  `syscalls[0]: "names" is missing`,
		f(dockerWith, `{"name": "read", "action": "SCMP_ACT_LOG", "args": [{"index": 6, "op": "SCMP_CMP_EQ"}]}`):                                       "syscalls[0].args[0].index: is 6",
		f(dockerWith, `{"name": "read", "action": "SCMP_ACT_LOG", "args": [{"op": "=="}]}`):                                                            "syscalls[0].args[0].op: unknown operator",
		f(dockerWith, `{"name": "read", "action": "SCMP_ACT_LOG", "args": [`+strings.Repeat(`{"op": "SCMP_CMP_EQ"},`, 9000)+`{"op": "SCMP_CMP_EQ"}]}`): "the limit is 32768",
		f(firecrackerWith, `[{"index": 0, "val": 0, "type": "dword", "op": "masked_eq"}]`):                                                             `thread "t": filter[0].args[0].op: unknown operator "masked_eq"`,
		f(firecrackerWith, `[{"index": 0, "type": "dword", "op": "eq"}]`):                                                                              `needs both "index" and "val"`,
		`{"t": {"default_action": 3, "filter": []}}`:                                                                                                   `thread "t": default_action: unknown action "3"`,
	}
}

func TestBadInput(t *testing.T) {
	for input, want := range badInputs() {
		if _, err := Parse([]byte(input), amd64); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", input, err, want)
		}
	}
}

func TestUnknownNamesAreListed(t *testing.T) {
	p, s := summarize(t, fmt.Appendf(nil, dockerWith, `{"names": ["read", "raed", "socketcall"], "action": "SCMP_ACT_ALLOW"}`), amd64)
	if !slices.Equal(p.Unknown, []string{"raed"}) || s.Ceiling != 1 {
		t.Errorf("unknown %v, ceiling %d", p.Unknown, s.Ceiling)
	}
}

func TestOverlappingRulesAreListed(t *testing.T) {
	const rules = `{"names": ["read"], "action": "SCMP_ACT_TRAP", "args": [{"value": 3, "op": "SCMP_CMP_EQ"}]},
		{"names": ["read"], "action": "SCMP_ACT_ALLOW", "args": [{"value": 3, "op": "%s"}]}`
	for op, want := range map[string]string{"SCMP_CMP_LE": "[read] if arg0 is 0 to 3", "SCMP_CMP_LT": "[] if arg0 is 0 to 2"} {
		p, s := summarize(t, fmt.Appendf(nil, dockerWith, fmt.Sprintf(rules, op)), amd64)
		if got := fmt.Sprint(p.Overlapping, " ", fate(s.Filters[0], "read")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for input := range badInputs() {
		f.Add([]byte(input[:min(len(input), 300)]))
	}
	f.Add(fmt.Appendf(nil, firecrackerWith, `[{"index": 1, "val": 4, "type": "qword", "op": {"masked_eq": 6}}]`))
	f.Add(fmt.Appendf(nil, dockerWith, `{"names": ["socket"], "action": "SCMP_ACT_LOG", "args": [{"value": 2, "op": "SCMP_CMP_LE"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Parse(data, amd64); err == nil && p.Format != RawBPF {
			if _, err := seccomp.Summarize(p.Filters, seccomp.AMD64); err != nil {
				t.Errorf("compiled to an invalid filter: %v", err)
			}
		}
	})
}

func BenchmarkDockerDefault(b *testing.B) {
	data := upstream(b, "moby-default.json")
	b.ReportAllocs()
	for b.Loop() {
		summarize(b, data, amd64)
	}
}
