package seccomp_test

import (
	"slices"
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp"
	"github.com/sandgauge/sandgauge/internal/seccomp/profile"
)

func allowing(t *testing.T, rules string) seccomp.Stack {
	t.Helper()
	p, err := profile.Parse([]byte(`{"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [`+rules+`]}`), profile.Options{Arch: seccomp.AMD64})
	if err != nil {
		t.Fatal(err)
	}
	return p.Filters[0].Stack
}

const notVsock = `{"names": ["socket"], "action": "SCMP_ACT_ALLOW", "args": [{"index": 1, "value": 40, "op": "SCMP_CMP_NE"}]}`

func TestBeyondSeesOneValueOfAnArgument(t *testing.T) {
	narrow, wide := allowing(t, notVsock), allowing(t, `{"names": ["socket", "read"], "action": "SCMP_ACT_ALLOW"}`)
	if got, err := seccomp.Beyond(wide, narrow, seccomp.AMD64); err != nil || !slices.Equal(got, []string{"read", "socket"}) {
		t.Error(got, err)
	}
	for _, wider := range []seccomp.Stack{narrow, wide, nil} {
		if got, err := seccomp.Beyond(narrow, wider, seccomp.AMD64); err != nil || got != nil {
			t.Error(got, err)
		}
	}
}

func TestPatternsMatchWhatGetsThrough(t *testing.T) {
	stack := allowing(t, notVsock)
	patterns, ok := seccomp.Patterns(stack, seccomp.AMD64, "socket", 64)
	for _, value := range []uint64{0, 8, 39, 40, 41, 40 | 1<<32, 1<<64 - 1} {
		if got := slices.ContainsFunc(patterns, func(p seccomp.Pattern) bool { return value&p[1].Mask == p[1].Value }); !ok || got != (value != 40) {
			t.Errorf("%#x matches: %v", value, got)
		}
	}
	if _, ok := seccomp.Patterns(stack, seccomp.AMD64, "socket", 63); ok {
		t.Error("64 patterns fit in 63")
	}
}
