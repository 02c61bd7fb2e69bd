package diff_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

// changes lists "check kind", with a mark on each regression.
func changes(was, now report.Target, scope report.Scope) string {
	var list []string
	for _, c := range diff.Reports(fake.Of(was), fake.Of(now), scope).Changes {
		list = append(list, fmt.Sprintf("%s %s%s", c.Check, c.Kind, map[bool]string{true: "!"}[c.Regression]))
	}
	return strings.Join(list, ", ")
}

func TestOneCheck(t *testing.T) {
	is, n := fake.Is, func(id string, low, high int) report.Check { return report.Between(report.ID(id), low, high, "") }
	reaches := func(k report.Kernel) report.Check {
		return report.Check{ID: "primitive/bpf", Result: report.Reachable, Kernel: k}
	}
	between := func(best, worst report.Result) report.Check {
		return report.Check{ID: "matrix/hardening", Result: report.Unmeasured, Best: best, Worst: worst}
	}
	root, graveRoot := is("exposure/host-root", report.Open), report.Check{ID: "exposure/host-root", Result: report.Open, Grave: true}
	for _, tc := range []struct {
		was, now report.Check
		want     string
	}{
		{is("leak/uptime", report.Virtualized), is("leak/uptime", report.Leak), "worse!"},
		{is("leak/uptime", report.Leak), is("leak/uptime", report.Unreadable), "better"},
		{is("leak/uptime", report.Virtualized), is("leak/uptime", report.Unreadable), "changed"},
		{is("leak/uptime", report.Leak), is("leak/uptime", report.Unmeasured), "no-longer-measured!"},
		{is("leak/uptime", report.Unmeasured), is("leak/uptime", report.Leak), "new!"},
		{is("leak/uptime", report.Unmeasured), is("leak/uptime", report.Virtualized), "new"},
		{is("leak/uptime", report.Virtualized), is("leak/uptime", "fine"), "no-longer-measured!"},
		{is("leak/of-a-later-build", report.Virtualized), is("leak/of-a-later-build", report.Leak), "worse!"},
		{is("novel/check", "shut"), is("novel/check", "ajar"), "no-longer-measured!"},
		{root, graveRoot, "worse!"},
		{graveRoot, root, "better"},
		{reaches(report.GuestKernel), reaches(report.HostKernel), "worse!"},
		{reaches(report.HostKernel), reaches(report.EngineKernel), "better"},
		{report.Measure("engine/kernel", "userspace", ""), report.Measure("engine/kernel", "host", ""), "worse!"},
		{report.Measure("engine/kernel", "guest", ""), report.Measure("engine/kernel", "userspace", ""), "changed"},
		{report.Measure("engine/class", "container", ""), report.Measure("engine/class", "none", ""), "worse!"},
		{is("layer/seccomp", report.Off), is("layer/seccomp", report.Applied), "better"},
		{is("layer/seccomp", report.Applied), is("layer/seccomp", report.Stackable), "worse!"},
		{is("layer/seccomp", report.Stackable), is("layer/seccomp", report.Breaks), "worse!"},
		{is("layer/apparmor", report.Applied), is("layer/apparmor", report.Skipped), "worse!"},
		{is("layer/apparmor", report.Skipped), is("layer/apparmor", report.NotExposed), "changed"},
		{is(fake.CVE, report.NotAffected), is(fake.CVE, report.Unknown), "worse!"},
		{n("surface/ceiling", 68, 68), n("surface/ceiling", 69, 69), "worse!"},
		{n("surface/ceiling", 68, 68), is("surface/ceiling", report.Unbounded), "worse!"},
		{n("leakage/count", 2, 2), n("leakage/count", 2, 5), "no-longer-measured!"},
		{n("leakage/count", 2, 5), n("leakage/count", 3, 3), "changed"},
		{n("leakage/count", 2, 5), n("leakage/count", 0, 1), "better"},
		{n("cadence/restart-due", 0, 0), n("cadence/restart-due", 1, 1), "worse!"},
		{between(report.Qualifies, report.DoesNotQualify), between(report.WithCaveats, report.DoesNotQualify), "worse!"},
		{between(report.Qualifies, report.WithCaveats), between(report.Qualifies, report.DoesNotQualify), "no-longer-measured!"},
		{between(report.WithCaveats, report.DoesNotQualify), is("matrix/hardening", report.WithCaveats), "new"},
		{between(report.WithCaveats, report.DoesNotQualify), is("matrix/hardening", report.DoesNotQualify), "new!"},
	} {
		if got, want := changes(fake.Clean("a", tc.was), fake.Clean("a", tc.now), report.ScopeAll), string(tc.now.ID)+" "+tc.want; got != want {
			t.Errorf("%s to %s: got %q, want %q", tc.was.Describe(), tc.now.Describe(), got, want)
		}
	}
}

func TestCountsOfThreadsSyscallsAndDaysAreNoChange(t *testing.T) {
	var moved []report.Check
	for _, id := range []string{
		"surface/threads", "surface/threads-filtered", "surface/syscalls-light", "surface/syscalls-heavy",
		"cadence/days-unpatched", "cadence/days-since-bump", "cadence/releases-missed", "history/total",
	} {
		moved = append(moved, report.Measure(report.ID(id), 900, ""))
	}
	was, now := fake.Clean("a"), fake.Clean("a", moved...)
	if got := changes(was, now, report.ScopeAll) + changes(now, was, report.ScopeAll); got != "" {
		t.Error(got)
	}
}

func TestEveryCheckThatWorsensOrDropsOutIsARegression(t *testing.T) {
	clean := fake.Clean("a")
	for i, c := range clean.Checks {
		dropped := clean
		dropped.Checks = slices.Delete(slices.Clone(clean.Checks), i, i+1)
		if got := changes(clean, dropped, report.ScopeAll); got != string(c.ID)+" no-longer-measured!" {
			t.Errorf("without %s: %q", c.ID, got)
		}
		entry, _ := catalog.Lookup(c.ID)
		for _, bad := range slices.Concat(entry.Scale[1:]...) {
			if got := changes(clean, fake.Clean("a", fake.Is(c.ID, bad)), report.ScopeAll); got != string(c.ID)+" worse!" {
				t.Errorf("%s is %s: %q", c.ID, bad, got)
			}
		}
	}
}

func TestLaws(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := fake.Of(fake.Any("a").Draw(t, "a")), fake.Of(fake.Any("a").Draw(t, "b"))
		if d := diff.Reports(a, a, report.ScopeAll); len(d.Changes)+len(d.Causes) > 0 {
			t.Fatalf("a report differs from itself: %+v", d)
		}
		back := diff.Reports(b, a, report.ScopeAll).Changes
		scoped := slices.Concat(diff.Reports(a, b, report.ScopeConfig).Changes, diff.Reports(a, b, report.ScopeUpstream).Changes)
		for _, c := range diff.Reports(a, b, report.ScopeAll).Changes {
			if !slices.Contains(scoped, c) {
				t.Fatalf("no scope answers for %+v", c)
			}
			if c.Kind == report.Better && slices.ContainsFunc(back, func(r report.Change) bool { return r.Check == c.Check && r.Kind == report.Better }) {
				t.Fatalf("%s is better both ways", c.Check)
			}
		}
	})
}

func TestAFirstFilterThatCannotBeReadIsNoRegression(t *testing.T) {
	with := func(checks ...report.Check) *report.Report {
		return &report.Report{Targets: []report.Target{{Name: "t", Checks: checks}}}
	}
	unread := with(report.Missing("surface/ceiling", ""), report.Check{ID: "layer/seccomp", Result: report.Applied})
	for cause, want := range map[string]bool{"unfiltered": false, "allows-by-default": true} {
		d := diff.Reports(with(report.Check{ID: "surface/ceiling", Result: report.Unbounded, Cause: cause}), unread, report.ScopeAll)
		if d.Changes[0].Regression != want {
			t.Errorf("from %s: %+v", cause, d.Changes)
		}
	}
}

func TestScopes(t *testing.T) {
	cell, clean := fake.Is("matrix/escape", report.DoesNotQualify), fake.Clean("a")
	cve, socket := fake.Is("cve/CVE-2026-0002", report.Affected), fake.Is("exposure/runtime-socket", report.Open)
	for name, tc := range map[string]struct {
		now              report.Target
		config, upstream string
	}{
		"a new CVE":        {fake.Clean("a", cell, cve), "", "matrix/escape worse!, cve/CVE-2026-0002 new!"},
		"a mounted socket": {fake.Clean("a", cell, socket), "matrix/escape worse!, exposure/runtime-socket worse!", ""},
		"a fixed CVE":      {fake.Clean("a", cell, report.Measure("history/escape", 1, "")), "", "matrix/escape worse!"},
		"no known reason":  {fake.Clean("a", cell), "matrix/escape worse!", "matrix/escape worse!"},
		"a broken launch":  {fake.Broken("a"), "gate/target no-longer-measured!", "gate/target no-longer-measured!"},
	} {
		if config, upstream := changes(clean, tc.now, report.ScopeConfig), changes(clean, tc.now, report.ScopeUpstream); config != tc.config || upstream != tc.upstream {
			t.Errorf("%s: config has %q, and upstream %q", name, config, upstream)
		}
	}
	if n := diff.Reports(fake.Of(clean), fake.Of(fake.Clean("a", cell, cve)), report.ScopeConfig).OutOfScope; n != 2 {
		t.Errorf("%d regressions are said to be out of scope", n)
	}
}

func TestTargetsThatComeAndGo(t *testing.T) {
	got := changes(fake.Clean("old"), fake.Clean("new", fake.Is("leak/uptime", report.Leak)), report.ScopeAll)
	if want := "gate/target no-longer-measured!, leak/uptime new!, gate/target new"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnotherEngine(t *testing.T) {
	gvisor := fake.Clean("a", report.Check{ID: "primitive/bpf", Result: report.Reachable, Kernel: report.EngineKernel}, report.Measure("surface/primitives", 1, ""))
	runc := fake.Without(fake.Clean("a", report.Measure("engine/kernel", "host", "")), "cve/")
	runc.Engine.Name = "runc"
	if got := changes(gvisor, runc, report.ScopeAll); !strings.HasPrefix(got, "engine/kernel worse!") || strings.Contains(got, "cve/") || strings.Contains(got, "surface/primitives better") {
		t.Errorf("to runc: %s", got)
	}
	if got := changes(runc, gvisor, report.ScopeAll); strings.Contains(got, "!") || !strings.Contains(got, "engine/kernel better") {
		t.Errorf("to gVisor: %s", got)
	}
}

func TestAdvisoryThatGetsItsNumber(t *testing.T) {
	numbered := report.Check{ID: "cve/CVE-2026-0009", Result: report.Affected, Advisory: &report.Advisory{Aliases: []string{"GHSA-aaaa"}}}
	if got := changes(fake.Clean("a", fake.Is("cve/GHSA-aaaa", report.Affected)), fake.Clean("a", numbered), report.ScopeAll); got != "" {
		t.Error(got)
	}
}

func TestRenamedHarnessIsNoRegression(t *testing.T) {
	was, now := fake.Clean("a", report.Measure("harness/a.go", "Go", "")), fake.Clean("a", report.Measure("harness/b.go", "Go", ""))
	if got := changes(was, now, report.ScopeUpstream); got != "harness/b.go new" {
		t.Error(got)
	}
}

func TestCauses(t *testing.T) {
	now := fake.Of(fake.Clean("a"))
	now.Tool, now.Database.Date = "1.1.0", fake.Day("2026-06-01")
	now.Targets[0].Engine.Version, now.Targets[0].Host.Kernel, now.Targets[0].Host.Root = "20260301.0", "6.9.0", false
	got := fmt.Sprint(diff.Reports(fake.Of(fake.Clean("a")), now, report.ScopeAll).Causes)
	want := "[{ sandgauge version 1.0.0 1.1.0} { database date 2026-05-25 2026-06-01} {a engine gvisor 20260105.0 gvisor 20260301.0} " +
		"{a host kernel 6.8.0 6.9.0} {a user root not root}]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
