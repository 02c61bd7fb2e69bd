package profile

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/seccomp"
)

func TestSeccompProfileObject(t *testing.T) {
	const (
		base = "kind: SeccompProfile\nmetadata: {name: base}\nspec:\n  defaultAction: SCMP_ACT_ERRNO\n  syscalls: [{action: SCMP_ACT_ALLOW, names: [read, write, exit_group]}]\n---\n"
		app  = "kind: SeccompProfile\nmetadata: {name: app}\nspec: {defaultAction: SCMP_ACT_ERRNO, baseProfileName: base, syscalls: [{action: SCMP_ACT_ALLOW, names: [close]}]}\n"
	)
	for text, want := range map[string]int{
		base: 3, base + app: 4, "kind: Pod\n---\n" + base: 3,
		`{"kind": "SeccompProfile", "spec": {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [{"action": "SCMP_ACT_ALLOW", "names": ["read"]}]}}`: 1,
	} {
		p, err := Parse([]byte(text), Options{Arch: seccomp.AMD64})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if s, err := seccomp.Summarize(p.Filters, seccomp.AMD64); err != nil || s.Ceiling != want {
			t.Errorf("%s: %+v (%v), want a ceiling of %d", text, s, err, want)
		}
	}
	for text, want := range map[string]string{
		app: `base profile "base"`, base + base: "found 2", "kind: SeccompProfile\nspec: {}": "defaultAction is missing",
		strings.Replace(base, "ALLOW", "ALOW", 1): "spec: syscalls[0]",
	} {
		if _, err := Parse([]byte(text), Options{Arch: seccomp.AMD64}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
