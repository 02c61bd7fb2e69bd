package upstream

import (
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/engine/linux"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

const yes, no, unknown = report.Affected, report.NotAffected, report.Unknown

func TestBuiltInHolesNameWhatIsRead(t *testing.T) {
	for _, a := range builtIn(t).Kernel().Advisories {
		for _, need := range a.Needs {
			if _, ok := catalog.FeatureNamed(need); !ok && need != OrdinaryCalls {
				t.Errorf("%s needs %s, which is no feature", a.ID, need)
			}
		}
		for _, option := range strings.FieldsFunc(strings.Join(a.Parts, "|"), func(r rune) bool { return r == '|' || r == '!' }) {
			if _, ok := linux.Parts[option]; !ok {
				t.Errorf("%s rests on %s, which is not in linux.Parts", a.ID, option)
			}
		}
	}
}

// sandboxOn returns a target with the given features open, each by its cause.
func sandboxOn(release string, whose report.Kernel, open map[string]string) report.Target {
	l, _ := linux.Place(linux.Banner{Release: release})
	t := report.Target{Linux: &l, Checks: report.Checks{report.Measure(catalog.EngineKernel, string(whose), "")}}
	for _, f := range catalog.Features {
		c := report.Check{ID: f.ID, Result: report.Closed}
		if c.Cause = open[f.ID.Name()]; c.Cause != "" {
			c.Result = report.Open
		}
		t.Checks = append(t.Checks, c)
	}
	return t
}

func TestSettingsThatCloseMost(t *testing.T) {
	target := sandboxOn("6.12.84", report.HostKernel, map[string]string{
		"af-alg": catalog.CauseCall, "xfrm": catalog.CauseUserNamespace, "netfilter": catalog.CauseUserNamespace,
	})
	checks := builtIn(t).JudgeHost(&target, day(t, "2026-06-30"))
	want := "Update the host's kernel to 6.12.95 or later, and boot it. Only that closes 2 of 7. " +
		"Refusing user namespaces closes 4 of 7. Refusing AF_ALG sockets closes 1 of 7."
	if got := checks.Get(catalog.KernelHoles).Remedy; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	holes := checks.Family(catalog.KernelCVEFamily)
	if got := strings.Join(holes.Names()[:3], " "); got != "CVE-2026-53266 CVE-2026-46300 CVE-2026-31431" {
		t.Errorf("the exploited ones do not come first: %s", got)
	}
	for _, c := range holes.With(report.Affected) {
		if !strings.Contains(c.Remedy, "6.12.95") {
			t.Errorf("%s names another update: %s", c.ID, c.Remedy)
		}
	}
	if len(holes.With(report.NotAffected)) > 0 || len(holes)+len(target.Linux.Holes.NotAffected) != target.Linux.Holes.Listed {
		t.Errorf("%d checks, and %+v", len(holes), target.Linux.Holes)
	}
}

func TestWhoReachesAHole(t *testing.T) {
	const copyFail, futex, timers, nested = "CVE-2026-31431", "CVE-2026-43499", "CVE-2025-38352", "CVE-2026-53359"
	alg := map[string]string{"af-alg": catalog.CauseCall}
	with := func(state report.PartState, option string) report.Target {
		target := sandboxOn("6.12.1", report.HostKernel, alg)
		target.Linux.Parts = map[report.PartState][]string{state: {option}}
		return target
	}
	patched := sandboxOn("6.12.1-1", report.HostKernel, alg)
	patched.Linux.Package.Fixes = []string{copyFail}
	firstRelease := func(whose report.Kernel) report.Target {
		return report.Target{Host: &report.Host{Kernel: "6.12.1"}, Checks: report.Checks{
			report.Measure(catalog.EngineKernel, string(whose), ""), report.Measure(catalog.EngineClass, "any", ""),
		}}
	}
	for name, tc := range map[string]struct {
		target report.Target
		want   map[string]report.Result
	}{
		"container":        {sandboxOn("6.12.1", report.HostKernel, alg), map[string]report.Result{copyFail: yes, futex: yes, timers: yes, nested: report.Unreachable}},
		"tight container":  {sandboxOn("6.12.1", report.HostKernel, nil), map[string]report.Result{copyFail: report.Unreachable, futex: yes}},
		"sentry":           {sandboxOn("6.12.1", report.EngineKernel, nil), map[string]report.Result{copyFail: report.Unreachable, futex: report.Unreachable}},
		"nesting guest":    {sandboxOn("6.12.1", report.GuestKernel, map[string]string{"kvm-nested": catalog.CauseGiven}), map[string]report.Result{futex: report.Unreachable, nested: yes}},
		"vendor's kernel":  {sandboxOn("6.8.0-149-generic", report.HostKernel, nil), map[string]report.Result{copyFail: report.Unreachable, futex: unknown}},
		"blocked module":   {with(report.Blocked, "CRYPTO_USER_API_AEAD"), map[string]report.Result{copyFail: report.Unreachable}},
		"unloaded module":  {with(report.Loadable, "CRYPTO_USER_API_AEAD"), map[string]report.Result{copyFail: yes}},
		"option rules out": {with(report.BuiltIn, "POSIX_CPU_TIMERS_TASK_WORK"), map[string]report.Result{timers: report.Unreachable}},
		"early fix":        {patched, map[string]report.Result{copyFail: no}},
		"old container":    {firstRelease(report.HostKernel), map[string]report.Result{copyFail: unknown, futex: yes}},
		"old guest":        {firstRelease(report.GuestKernel), map[string]report.Result{copyFail: report.Unreachable, nested: unknown}},
	} {
		tc.target.Checks = builtIn(t).JudgeHost(&tc.target, day(t, "2026-12-25"))
		for id, want := range tc.want {
			if c := catalog.CheckOf(tc.target, catalog.KernelCVEFamily.ID(id)); c.Result != want {
				t.Errorf("%s, %s: %s (%s), want %s", name, id, c.Result, c.Reason, want)
			}
		}
	}
}

func TestAHoleBehindASystemCall(t *testing.T) {
	refusing := func(open map[string]string, calls ...string) report.Target {
		target := sandboxOn("6.12.1", report.HostKernel, open)
		target.Checks = append(target.Checks, report.Check{ID: catalog.RefusedCalls, Result: report.Measured, Refusals: &report.Refusals{Always: calls}})
		return target
	}
	ring := map[string]string{"io-uring": catalog.CauseCall}
	compat := refusing(nil, "splice")
	compat.Linux.CompatCalls = []string{"splice"}
	for name, tc := range map[string]struct {
		target  report.Target
		calls   string
		want    report.Result
		setting string
	}{
		"let through":         {refusing(nil), "splice", yes, "refusing the call splice closes it"},
		"refused":             {refusing(nil, "splice"), "splice", report.Unreachable, ""},
		"by io_uring":         {refusing(ring, "splice"), "splice", yes, "splice, and io_uring"},
		"not io_uring's work": {refusing(ring, "mremap"), "mremap", report.Unreachable, ""},
		"as a 32-bit call":    {compat, "splice", yes, "every architecture"},
		"one of two":          {refusing(nil, "splice"), "splice tee", yes, "refusing the call tee"},
		"both of two":         {refusing(nil), "splice tee", yes, "refusing the calls splice, tee"},
		"filters unread":      {sandboxOn("6.12.1", report.HostKernel, nil), "splice", unknown, ""},
		"sentry":              {sandboxOn("6.12.1", report.EngineKernel, nil), "splice", report.Unreachable, ""},
	} {
		flaw := *builtIn(t).Find("CVE-2026-31431")
		flaw.Needs, flaw.Parts, flaw.Calls = nil, nil, strings.Fields(tc.calls)
		db := &DB{Engines: []*Project{{Name: linux.Name, Kind: OfKernel, Advisories: []Advisory{flaw}}}}
		c := db.JudgeHost(&tc.target, day(t, "2026-12-25")).Get(catalog.KernelCVEFamily.ID(flaw.ID))
		if c.Result != tc.want || !strings.Contains(c.Remedy, tc.setting) {
			t.Errorf("%s: %s (%s %s), want %s, by %q", name, c.Result, c.Reason, c.Remedy, tc.want, tc.setting)
		}
	}
}

func TestTheStackIsJudgedApart(t *testing.T) {
	target := report.Target{Stack: []report.Engine{{Name: "docker", Version: "29.4.0"}, {Name: "containerd"}}}
	checks := builtIn(t).JudgeHost(&target, day(t, "2026-12-25"))
	for id, want := range map[string]report.Result{"CVE-2026-34040": no, "CVE-2026-41567": yes, "CVE-2026-53488": unknown} {
		if c := checks.Get(catalog.StackCVEFamily.ID(id)); c.Result != want {
			t.Errorf("%s: %s (%s), want %s", id, c.Result, c.Reason, want)
		}
	}
	if len(checks.Family(catalog.CVEFamily)) > 0 || target.Stack[0].AdvisoriesDate.IsZero() {
		t.Errorf("%v, %+v", checks.Names(), target.Stack)
	}
}

func TestQEMUGoesByItsDevices(t *testing.T) {
	for name, tc := range map[string]struct {
		vm   *report.Devices
		want report.Result
	}{
		"with it": {&report.Devices{Names: []string{"virtio-9p-pci"}}, yes}, "without": {&report.Devices{Names: []string{"vga"}}, no},
		"with a monitor": {&report.Devices{Partial: true}, unknown}, "no VM": {nil, yes},
	} {
		checks := builtIn(t).Judge(report.Engine{Name: "qemu", Version: "10.0.13", Devices: tc.vm}, day(t, "2026-11-01"))
		if c := checks.Get("cve/CVE-2026-93834"); c.Result != tc.want {
			t.Errorf("%s: %s (%s), want %s", name, c.Result, c.Reason, tc.want)
		}
		if c := checks.Get(catalog.CadenceVerdict); c.Result != report.Moderate || !strings.Contains(c.Reason, "a selection") {
			t.Errorf("%s: %s (%s)", name, c.Result, c.Reason)
		}
		if c := checks.Get(catalog.DisclosureModel); c.Result != report.Unmeasured {
			t.Errorf("%s: a selection gives the disclosure model %s", name, c.Text())
		}
	}
}

func TestOneUpgrade(t *testing.T) {
	for _, c := range judge(t, builtIn(t), "runc@1.2.7", "2026-12-25").With(report.Affected) {
		if c.Remedy != "Upgrade to 1.4.5." {
			t.Errorf("%s: %s", c.ID, c.Remedy)
		}
	}
}

// The first release stamped a file with the day of its review, updated or not.
func TestDateOfAFileOfTheFirstRelease(t *testing.T) {
	for stored, want := range map[[2]string]string{{"2026-12-25", "2026-08-19"}: "2026-08-21", {"2027-01-10", "2027-01-10"}: "2027-01-10"} {
		file, err := Decode([]byte(`{"schema":1,"date":"` + stored[0] + `","reviewed":"2026-12-25",
			"engines":[{"name":"gvisor","releases_as_of":"` + stored[1] + `"}]}`))
		if err != nil {
			t.Fatal(err)
		}
		db, _ := Seed()
		if db.Absorb(file); db.Project("gvisor").Date().String() != want || db.Kernel().Date().String() != "2026-08-21" {
			t.Errorf("%v: gvisor is of %s, and the kernel of %s", stored, db.Project("gvisor").Date(), db.Kernel().Date())
		}
	}
}
