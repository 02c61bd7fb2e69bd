package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/host"
)

func TestFootprint(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("runc", "runsc")
	targets := s.report(0, "audit", "runc", "runsc").Targets
	for _, target := range targets {
		expect(t, target, "surface/syscalls-startup=measured", "surface/syscalls-light=measured", "surface/syscalls-heavy=measured")
	}
	if t.Failed() {
		return
	}

	runc := targets[0].Checks
	startUp, light := runc.Get("surface/syscalls-startup").Syscalls, runc.Get("surface/syscalls-light").Syscalls
	if !slices.Contains(startUp.Used, "pivot_root") || slices.Contains(light.Used, "pivot_root") || slices.Contains(light.Used, "add_key") {
		t.Errorf("start-up and the probe's own attempts are not kept apart: %v, then %v", startUp.Used, light.Used)
	}
	if light.Total < 300 || !slices.Contains(light.Used, "wait4") { // a fork, an exit and a wait for each
		t.Errorf("100 processes made %+v", light)
	}

	runsc := targets[1].Checks
	heavy := runsc.Get("surface/syscalls-heavy").Syscalls
	if ceiling, _ := runsc.Get("surface/ceiling").Int(); len(heavy.Unused) == 0 || len(heavy.Used)+len(heavy.Unused) != ceiling {
		t.Errorf("%d used and %d unused, of a ceiling of %d", len(heavy.Used), len(heavy.Unused), ceiling)
	}
}

func TestFootprintOfTheUsersWorkload(t *testing.T) {
	needRoot(t)
	s := newShell(t).needNamespaces("bwrap", "busybox")
	args := append([]string{"--workload", "/busybox dd if=/dev/zero of=/dev/null bs=1 count=5000"},
		bwrap("--dev", "/dev", "--ro-bind", host.FindProgram("busybox"), "/busybox")...)
	c := s.report(0, "audit", args...).Targets[0].Checks.Get("surface/syscalls-heavy")
	if c.Syscalls == nil || c.Syscalls.Total < 10000 || c.Syscalls.Total > 12000 || !slices.Contains(c.Syscalls.Used, "execve") {
		t.Errorf("5,000 reads and writes gave %+v, %+v", c, c.Syscalls)
	}
}

func TestFootprintNamesWhatItLacks(t *testing.T) {
	s := newShell(t).asPlainUser().needNamespaces()
	full, quick := s.report(0, "audit", "control").Targets[0], s.audit("control")
	for want, target := range map[string]string{"root": full.Checks.Get("surface/syscalls-light").Reason, "--quick": quick.Checks.Get("surface/syscalls-light").Reason} {
		if !strings.Contains(target, want) {
			t.Errorf("%q does not name %s", target, want)
		}
	}
	expect(t, full, "surface/syscalls-light=unmeasured")
}
