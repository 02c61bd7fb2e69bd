package policy_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
	"github.com/sandgauge/sandgauge/policies"
)

const (
	passed, failed, unproven = report.Passed, report.Failed, report.Unproven
)

var (
	today = fake.Day("2026-06-01")
	known = []report.ID{fake.CVE, "cve/CVE-2024-21626"}
	is    = fake.Is
	leak  = is("leak/uptime", report.Leak)
)

func gate(t interface{ Fatal(...any) }, text string, r *report.Report) *report.Gate {
	p, err := policy.Parse("p.yaml", []byte(text), known)
	if err != nil {
		t.Fatal(err)
	}
	return policy.Gate(r, p, today)
}

func TestRules(t *testing.T) {
	n := func(low, high int) report.Check { return report.Between("leakage/count", low, high, "") }
	between := func(best, worst report.Result) report.Check {
		return report.Check{ID: "matrix/escape", Result: report.Unmeasured, Best: best, Worst: worst}
	}
	built := func(version string) report.Check { return report.Measure("engine/version", version, "") }
	const gvisor = "engine: {name: runsc, min-version: 20260105.0}"
	for _, tc := range []struct {
		text  string
		check report.Check
		want  report.Status
	}{
		{"matrix: {escape: with-caveats}", is("matrix/escape", report.Qualifies), passed},
		{"matrix: {escape: with-caveats}", is("matrix/escape", report.DoesNotQualify), failed},
		{"matrix: {escape: with-caveats}", between(report.Qualifies, report.WithCaveats), passed},
		{"matrix: {escape: with-caveats}", between(report.Qualifies, report.DoesNotQualify), unproven},
		{"matrix: {escape: qualifies}", between(report.WithCaveats, report.DoesNotQualify), failed},
		{"checks: {leak/*: virtualized}", is("leak/uptime", report.Inconclusive), passed},
		{"checks: {leak/*: [unreadable, virtualized]}", is("leak/uptime", report.Inconclusive), failed},
		{"checks: {leak/*: virtualized}", is("leak/of-a-later-build", report.Virtualized), unproven},
		{"checks: {leak/*: virtualized}", is("leak/uptime", "fine"), unproven},
		{"checks: {leak/uptime: leak, leak/*: virtualized}", leak, passed},
		{"checks: {leak/up*: any, leak/*: virtualized}", leak, passed},
		{"checks: {leak/*: leak, leak/up*: virtualized}", leak, failed},
		{"checks: {exposure/*: open}", is("exposure/host-root", report.Open), passed},
		{"checks: {exposure/*: open}", report.Check{ID: "exposure/host-root", Result: report.Open, Grave: true}, failed},
		{"checks: {exposure/*: grave}", report.Check{ID: "exposure/host-root", Result: report.Open, Grave: true}, passed},
		{"checks: {engine/kernel: guest}", report.Measure("engine/kernel", "userspace", ""), failed},
		{"checks: {engine/kernel: userspace}", report.Measure("engine/kernel", "guest", ""), passed},
		{"checks: {engine/kernel: userspace}", report.Measure("engine/kernel", "host", ""), failed},
		{"checks: {engine/class: container}", report.Measure("engine/class", "none", ""), failed},
		{"checks: {layer/*: applied}", is("layer/seccomp", report.Off), failed},
		{"checks: {layer/*: stackable}", is("layer/seccomp", report.Off), unproven},
		{"checks: {layer/*: stackable}", is("layer/seccomp", report.Breaks), failed},
		{"checks: {layer/*: applied}", is("layer/selinux", report.Skipped), failed},
		{"checks: {layer/*: [applied, skipped]}", is("layer/selinux", report.Skipped), passed},
		{"checks: {cve/*: not-affected}", is("cve/CVE-2027-1", report.Affected), failed},
		{"checks: {cve/*: not-affected}", is(fake.CVE, report.Unknown), unproven},
		{"checks: {cve/CVE-2024-21626: not-affected}", leak, unproven},
		{"limits: {leakage/count: 2}", n(2, 2), passed},
		{"limits: {leakage/count: 2}", n(0, 2), passed},
		{"limits: {leakage/count: 2}", n(2, 3), unproven},
		{"limits: {leakage/count: 2}", n(3, 9), failed},
		{"limits: {leakage/count: {min: 1}}", n(0, 2), unproven},
		{"limits: {leakage/count: 2}", report.Check{ID: "leakage/count", Result: report.Measured, Min: new(0)}, unproven},
		{"limits: {surface/ceiling: 100}", is("surface/ceiling", report.Unbounded), failed},
		{"limits: {layer/pids-max: 512}", report.Check{ID: "layer/pids-max", Result: report.Applied, Value: 512.0}, passed},
		{"limits: {layer/pids-max: 512}", report.Check{ID: "layer/pids-max", Result: report.Applied, Value: 513}, failed},
		{"limits: {layer/pids-max: 512}", is("layer/pids-max", report.Off), failed},
		{gvisor, built("release-20260105.0"), passed},
		{gvisor, built("20251229.0"), failed},
		{gvisor, built("0.0~20221219.0-2"), failed},
		{gvisor, built("abcdef123456"), unproven},
		{gvisor, is("engine/version", report.Unmeasured), unproven},
		{"engine: {name: gvisor, min-version: 1.2}", leak, unproven},
		{"engine: [{name: runc, min-version: 1.10}]", report.Measure("engine/name", "crun", ""), failed},
		{"engine: [runc, gvisor]", leak, passed},
		{"max-database-age: 7d\nchecks: {leak/uptime: leak}", leak, passed},
		{"max-database-age: 6", leak, failed},
		{"checks: {leak/uptime: virtualized}\ntargets: {a: {checks: {leak/*: leak}}}", leak, passed},
		{"targets: {a: {checks: {leak/*: leak}}, '*': {checks: {leak/uptime: virtualized}}}", leak, passed},
		{"engine: runc\nmatrix: {recon: qualifies}\ntargets: {a: {engine: any}}", leak, passed},
		{"matrix: {recon: qualifies}\ntargets: {typo: {engine: runc}}", leak, unproven},
		{"matrix: {recon: qualifies}\ntargets: {other: {engine: runc, optional: true}}", leak, passed},
		{"checks: {leak/*: any}", leak, unproven},
		{"checks: {leak/*: virtualized}\ntargets: {gone: {}}", leak, failed},
	} {
		g := gate(t, tc.text, fake.Of(fake.Clean("a", tc.check)))
		if g.Status != tc.want {
			t.Errorf("%s, with %s %s: %s, want %s", tc.text, tc.check.ID, tc.check.Describe(), g.Status, tc.want)
		}
		for _, q := range g.With(failed, unproven) {
			if q.Found == "" || q.Required == "" || q.Remedy == "" {
				t.Errorf("%s: a failure must say what was found, what was required and what to do: %+v", tc.text, q)
			}
		}
	}
}

func TestMissingEvidenceNeverPasses(t *testing.T) {
	clean := fake.Clean("a")
	const waiver = "\nwaivers: [{check: '*', reason: all of it, expires: 2030-01-01}]"
	for _, c := range clean.Checks {
		words := slices.Concat(catalog.Words(c.ID)...)
		texts := []string{fmt.Sprintf("checks: {%s: %s}", c.ID, words[len(words)-1])}
		if catalog.Describe(c.ID).Numeric() {
			texts = append(texts, fmt.Sprintf("limits: {%s: 99999}", c.ID))
		}
		for _, text := range texts {
			for _, target := range []report.Target{fake.Clean("a", is(c.ID, report.Unmeasured)), fake.Without(clean, string(c.ID)), fake.Broken("a")} {
				if g := gate(t, text+waiver, fake.Of(target)); g.Status != unproven {
					t.Errorf("%s: %s", text, g.Status)
				}
			}
		}
	}
	for _, family := range []string{"cve/*: affected", "leak/*: leak"} {
		if g := gate(t, "matrix: {recon: qualifies}\nchecks: {"+family+"}", fake.Of(fake.Without(clean, "cve/", "leak/"))); g.Status != unproven {
			t.Errorf("%s, with none in the report: %s", family, g.Status)
		}
	}
}

func TestWaivers(t *testing.T) {
	const rule = "checks: {leak/*: virtualized}\nwaivers:\n- "
	for text, want := range map[string]string{
		"{check: leak/uptime, reason: r, expires: 2026-06-01}":                                                        "passed, 1 waived, 0 warnings",
		"{check: [leak/up*, layer/*], target: a, reason: r, expires: 2027-1-1}":                                       "passed, 1 waived, 0 warnings",
		"{check: leak/uptime, reason: r, expires: 2026-05-31}":                                                        "failed, 0 waived, 0 warnings",
		"{check: leak/uptime, target: b, reason: r, expires: 2027-01-01}":                                             "failed, 0 waived, 1 warnings",
		"{check: leak/uptime, reason: r, expires: 2027-01-01}\n- {check: leak/iomem, reason: r, expires: 2027-01-01}": "passed, 1 waived, 1 warnings",
		"{check: leak/uptime, reason: r, expires: 2027-01-01}\n- {check: leak/iomem, reason: r, expires: 2026-01-01}": "failed, 1 waived, 0 warnings",
	} {
		g := gate(t, rule+text, fake.Of(fake.Clean("a", leak)))
		if got := fmt.Sprintf("%s, %d waived, %d warnings", g.Status, len(g.With(report.Waived)), len(g.Warnings)); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestBaseline(t *testing.T) {
	const waiver = "waivers: [{check: '*', reason: agreed, expires: 2027-01-01}]"
	found := fake.Broken("crun")
	found.Settings = report.SettingsOurs
	list := func(targets ...report.Target) []report.Target { return targets }
	a := fake.Clean("a")
	for name, tc := range map[string]struct {
		was, now         []report.Target
		bare, withWaiver report.Status
	}{
		"the same":                      {list(a), list(a), passed, passed},
		"worse":                         {list(a), list(fake.Clean("a", leak)), failed, passed},
		"no longer measured":            {list(a), list(fake.Without(a, string(leak.ID))), failed, failed},
		"gone":                          {list(a, fake.Clean("b")), list(a), failed, failed},
		"broken now":                    {list(a), list(fake.Broken("a")), failed, failed},
		"broken all along":              {list(a, fake.Broken("b")), list(a, fake.Broken("b")), unproven, unproven},
		"a found engine that never ran": {list(a, found), list(a, found), passed, passed},
		"nothing but that engine":       {list(found), list(found), unproven, unproven},
	} {
		r := fake.Of(tc.now...)
		r.Diff = diff.Reports(fake.Of(tc.was...), r, report.ScopeAll)
		if bare, waived := policy.Gate(r, nil, today).Status, gate(t, waiver, r).Status; bare != tc.bare || waived != tc.withWaiver {
			t.Errorf("%s: %s, and %s with a waiver", name, bare, waived)
		}
	}
}

var badPolicies = map[string]string{
	"":                                 "the policy is empty",
	"checks:\n":                        "the policy is empty",
	"version: 2":                       "reads only version 1",
	"check: {}":                        `p.yaml:1: check: unknown key; did you mean "checks"?`,
	"checks:\n  layer/secomp: applied": `p.yaml:2: checks.layer/secomp: "layer/secomp" matches no known check; did you mean "layer/seccomp"?`,
	"checks: {leaks/*: virtualized}":   "matches no known check",
	"checks: {cve/CVE-2024-2162: not-affected}":                       `did you mean "cve/CVE-2024-21626"`,
	"checks: {'leak/[': leak}":                                        "well-formed pattern",
	"checks: {layer/seccomp: on}":                                     `"on" is no result of layer/seccomp, which can be applied,`,
	"checks: {'*': closed}":                                           "which can never be closed",
	"checks: {leak/*: [leak, unmeasured]}":                            "missing evidence never passes",
	"checks: {leak/*: []}":                                            "the list is empty",
	"checks: {leak/*: }":                                              "the value is missing",
	"matrix: {escap: qualifies}":                                      `did you mean "matrix/escape"`,
	"matrix: {escape: qualifies}\nchecks: {matrix/escape: any}":       "already has a rule on line 1",
	"limits: {leak/uptime: 0}":                                        "is not a number",
	"limits: {leakage/count: 1.5}":                                    "not a whole number",
	"limits: {leakage/count: {}}":                                     "needs a max or a min",
	"limits: {leakage/count: {min: 2, max: 1}}":                       "min is above max",
	"engine: {min-version: 1.2}":                                      "name is missing",
	"engine: {name: runc, min-version: latest}":                       "not a release number",
	"max-database-age: 2w":                                            "not a number of days",
	"targets: {a: {waivers: []}}":                                     "unknown key",
	"waivers: {check: leak/uptime}":                                   "expected a list",
	"waivers: [{check: leak/uptime, expires: 2027-01-01}]":            "needs a check, a reason",
	"waivers: [{check: leak/uptime, reason: r}]":                      "needs a check, a reason",
	"waivers: [{check: leak/uptim, reason: r, expires: 2027-01-01}]":  "matches no known check",
	"waivers: [{check: leak/uptime, reason: r, expires: 01/02/2027}]": "YYYY-MM-DD",
}

func TestBadPolicies(t *testing.T) {
	for text, want := range badPolicies {
		if _, err := policy.Parse("p.yaml", []byte(text), known); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

const sample = `version: 1
checks:
  leak/*: virtualized
targets:
  a: {limits: {leakage/count: 2}}
  b: {limits: {leakage/count: 2}}
waivers:
  - {check: leak/uptime, reason: Café, expires: 2026-06-01}
`

func TestPoliciesAsPeopleSaveThem(t *testing.T) {
	r := fake.Of(fake.Clean("a", leak), fake.Clean("b"))
	want := gate(t, sample, r)
	if len(want.With(report.Waived)) != 1 {
		t.Fatalf("the sample waives nothing: %+v", want)
	}
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, text := range map[string]string{
		"CRLF": crlf, "BOM": "\ufeff" + sample, "UTF-16": wide,
		"comments":    strings.ReplaceAll(sample, "\n", " # note\n"),
		"anchors":     strings.NewReplacer("a: {", "a: &same {", "b: {limits: {leakage/count: 2}}", "b: {<<: *same}").Replace(sample),
		"quoted date": strings.Replace(sample, "2026-06-01", `"2026-06-01"`, 1),
		"timestamp":   strings.Replace(sample, "2026-06-01", "2026-06-01T00:00:00Z", 1),
	} {
		got := gate(t, text, r)
		for i := range min(len(got.Requirements), len(want.Requirements)) {
			got.Requirements[i].Line = want.Requirements[i].Line // an alias has its anchor's
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestStarters(t *testing.T) {
	privileged := report.Check{ID: "exposure/privileged", Result: report.Open, Grave: true}
	filtered := report.Measure("surface/threads-filtered", 4, "")
	for _, name := range policies.Names {
		text, _ := policies.Text(name)
		if good, bad := gate(t, string(text), fake.Of(fake.Clean("a", filtered))), gate(t, string(text), fake.Of(fake.Clean("a", filtered, privileged))); good.Status != passed || bad.Status != failed {
			t.Errorf("%s: a clean target %s, and a privileged one %s", name, good.Status, bad.Status)
		}
	}
}

func TestPoliciesInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/policy.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("no example found", err)
	}
	for _, example := range examples {
		if _, err := policy.Parse("example", example[1], known); err != nil {
			t.Error(err)
		}
	}
}

func TestPolicyFromAReport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"prod", "no", "1.10", "ns/pod[0]*", "a: \"b\" #é\n"}).Draw(t, "name")
		r := fake.Of(fake.Any(name).Draw(t, "target"), fake.Broken("broken"))
		text, left, err := policy.From(r)
		if err != nil || !slices.Equal(left, []string{"broken"}) {
			t.Fatal(left, err)
		}
		if g := gate(t, text, r); g.Status != passed {
			t.Fatalf("%s\n%+v", text, g.With(failed, unproven))
		}
		for i, c := range r.Targets[0].Checks {
			if c.Result == report.Virtualized {
				r.Targets[0].Checks[i].Result = report.Leak
				if g := gate(t, text, r); g.Status != failed {
					t.Fatalf("a new leak of %s passes:\n%s", c.ID, text)
				}
				break
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for text := range badPolicies {
		f.Add(text)
	}
	r := fake.Of(fake.Clean("a", leak), fake.Broken("b"))
	nothing := fake.Of(fake.Broken("a"))
	nothing.Database = nil
	f.Fuzz(func(t *testing.T, text string) {
		p, err := policy.Parse("p.yaml", []byte(text), known)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "p.yaml") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		if policy.Gate(r, p, today); policy.Gate(nothing, p, today).Status == passed {
			t.Error("a report with no result passed")
		}
	})
}

func TestAPolicyThatAsksNothingOfAnyTarget(t *testing.T) {
	const fresh = "max-database-age: 9999\n"
	for text, want := range map[string]report.Status{
		fresh:                                   unproven,
		fresh + "checks: {leak/*: any}":         unproven,
		fresh + "checks: {leak/*: virtualized}": passed,
		fresh + "targets: {b: {optional: true, checks: {leak/*: virtualized}}}": unproven,
	} {
		if g := gate(t, text, fake.Of(fake.Clean("a"))); g.Status != want {
			t.Errorf("%q: %+v", text, g)
		}
	}
}
