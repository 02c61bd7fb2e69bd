package upstream

import (
	"bytes"
	"flag"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

var update = flag.Bool("update", false, "rewrite embedded.json in its canonical form")

func day(t testing.TB, text string) report.Date {
	t.Helper()
	d, err := report.ParseDate(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func builtIn(t testing.TB) *DB {
	t.Helper()
	db, err := Embedded()
	if err != nil {
		t.Fatal(err)
	}
	return db.Clone()
}

// judge takes NAME@VERSION.
func judge(t testing.TB, db *DB, build, asOf string) report.Checks {
	t.Helper()
	name, v, _ := strings.Cut(build, "@")
	return db.Judge(report.Engine{Name: name, Version: v}, day(t, asOf))
}

func TestEmbeddedIsCanonical(t *testing.T) {
	seed, err := Seed()
	if err != nil {
		t.Fatal(err)
	}
	data, err := seed.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		err = os.WriteFile("embedded.json", data, 0o644)
	} else if !bytes.Equal(data, embedded) {
		t.Error("embedded.json is not as Encode writes it; run this test with -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestPaperCounts(t *testing.T) {
	db := builtIn(t)
	for name, want := range map[string][2]int{"firecracker": {2, 2}, "cloud-hypervisor": {2, 1}, "gvisor": {3, 0}, "runc": {4, 4}} {
		checks := judge(t, db, name, "2026-05-20")
		total, _ := checks.Get("history/total").Int()
		escapes, exact := checks.Get("history/escape").Int()
		if got := [2]int{total, escapes}; got != want || !exact {
			t.Errorf("%s: total and escapes = %v, want %v", name, got, want)
		}
	}
	libkrun := judge(t, db, "libkrun@1.18.0", "2026-05-20")
	if got := libkrun.Family("history").With(report.Measured); got != nil {
		t.Errorf("libkrun has no advisory, yet %v are measured", got.Names())
	}
	if tier, _ := libkrun.Get(catalog.FuzzingTier).Int(); tier != 3 || libkrun.Get(catalog.NobodyLooked).Value != 1 {
		t.Errorf("libkrun: %+v", libkrun.Family("fuzzing"))
	}
}

func TestAffected(t *testing.T) {
	db := builtIn(t)
	for id, builds := range map[string]map[string]report.Result{
		"CVE-2025-52881": {
			"runc@1.2.7": yes, "runc@v1.2.8": no, "runc@1.3.0-rc.1": yes, "runc@1.3.2": yes, "runc@1.3.3": no,
			"runc@1.4.0-rc.2": yes, "runc@1.4.0-rc.3": no, "runc@1.4.0": no, "runc@1.2.7+dev": unknown,
			"runc@": unknown, "runc@latest": unknown, "runc@20260101.0": unknown,
		},
		"CVE-2019-19921": {"runc@1.0.0-rc8": yes, "runc@1.0.0-rc9": yes, "runc@1.0.0-rc10": no, "runc@1.0.0-rc90": no},
		"CVE-2019-16884": {
			"runc@1.0.0-rc8.0.20190930145003-cad42f6e0932": no, "runc@v1.0.0-rc8.0.20190601000000-0123456789ab": yes,
			"runc@v1.0.0-rc8.0.20191002000000-0123456789ab": unknown,
		},
		"CVE-2024-21626": {"runc@1.1.5": yes, "runc@1.0.0-rc92": no, "runc@1.1.12": no},
		"CVE-2026-5747": {
			"firecracker@v1.12.1_210cbac": no, "firecracker@v1.14.1_458ca91": yes, "firecracker@1.14.4": no,
			"firecracker@1.15.0": yes, "firecracker@1.13.0-dev": unknown, "firecracker@v1.7.0-dev_8bb88311": no,
		},
		"CVE-2026-1386":  {"firecracker@1.15.0-dev": unknown, "firecracker@1.14.0": yes, "firecracker@1.13.2": no},
		"CVE-2026-45782": {"cloud-hypervisor@v44.0.0": yes, "cloud-hypervisor@51.2": no, "cloud-hypervisor@20": no},
		"CVE-2025-2713": {
			"gvisor@release-20240311.0": yes, "gvisor@Release 20240325.0": no, "gvisor@0.0~20240729.0": no,
			"gvisor@586c38d70081b1": no, "gvisor@6a112c60a257dadac59962e0bc9e9b5aee70b5b6": yes,
			"gvisor@2024-03-14": yes, "gvisor@2024-03-15": unknown, "gvisor@2024-03-16": no,
			"gvisor@v0.0.0-20250503011706-39ed1f5ac29c": no, "gvisor@abcdef0123456": unknown, "gvisor@1.2.3": unknown,
		},
		"CVE-2026-96812":      {"gvisor@20260817.0": yes, "gvisor@50e1502a95d36a": yes, "gvisor@20260824.0": unknown, "gvisor@20260831.0": no},
		"CVE-2026-24834":      {"kata@3.26.0": yes, "kata@3.27.0": no},
		"CVE-2026-88264":      {"crun@1.29.1": yes, "crun@1.30": no},
		"CVE-2026-84042":      {"crun@1.30": yes, "crun@1.30.1": no},
		"CVE-2026-115520":     {"crun@1.30": yes, "crun@1.30.1": unknown, "crun@1.31-r0": no},
		"CVE-2026-119101":     {"runc@1.3.6": yes, "runc@1.4.3": yes, "runc@1.5.2": yes, "runc@1.3.7": no, "runc@1.4.4": no, "runc@1.5.3": no},
		"GHSA-37rf-pj8c-g5g3": {"kata@4.1.0": unknown},
	} {
		for build, want := range builds {
			if c := judge(t, db, build, "2026-12-25").Get(report.ID("cve/" + id)); c.Result != want {
				t.Errorf("%s, %s: %s (%s), want %s", build, id, c.Result, c.Reason, want)
			}
		}
	}
}

func TestVerdict(t *testing.T) {
	db := builtIn(t)
	type verdict struct {
		Result, Best, Worst report.Result
		Remedy              string
	}
	for _, tc := range []struct {
		build, asOf string
		want        verdict
	}{
		{"runc@1.1.5", "2026-12-25", verdict{Result: report.Frozen, Remedy: "Upgrade to 1.4.5."}},
		{"runc@1.5.2", "2026-12-25", verdict{Result: report.Moderate, Remedy: "Upgrade to 1.5.4."}},
		{"runc@1.4.0", "2026-12-25", verdict{Result: report.Frozen, Remedy: "Upgrade to 1.4.5."}},
		{"runc@1.3.5", "2026-06-12", verdict{Result: report.Current}},
		{"runc@1.3.5", "2026-06-13", verdict{Result: report.Moderate, Remedy: "Upgrade to 1.3.6."}},
		{"runc@1.3.5", "2026-09-11", verdict{Result: report.Moderate, Remedy: "Upgrade to 1.3.6."}},
		{"runc@1.3.5", "2026-09-12", verdict{Result: report.Frozen, Remedy: "Upgrade to 1.3.6."}},
		{"runc@1.1.4", "2023-03-10", verdict{Result: report.Moderate, Remedy: "No fixed release is known. Look in the advisories for a workaround."}},
		{"crun@1.8.1", "2026-12-25", verdict{Result: report.Frozen, Remedy: "Upgrade to 1.31."}},
		{"firecracker@1.16.1", "2026-11-10", verdict{Result: report.Moderate, Remedy: "Upgrade to 1.16.2."}},
		{"gvisor@20260817.0", "2026-11-25", verdict{report.Unmeasured, report.Moderate, report.Frozen, "Upgrade to 20260831.0."}},
		{"runc@1.3.5+dev", "2026-06-20", verdict{report.Unmeasured, report.Current, report.Moderate, "Upgrade to 1.3.6."}},
		{"runc@", "2026-12-25", verdict{Result: report.Unmeasured}},
		{"youki@0.5.7", "2026-12-25", verdict{Result: report.Unmeasured}},
		{"firecracker@1.17.0", "2026-12-25", verdict{Result: report.Unmeasured, Best: report.Current, Worst: report.Frozen}},
	} {
		c := judge(t, db, tc.build, tc.asOf).Get(catalog.CadenceVerdict)
		if diff := cmp.Diff(tc.want, verdict{c.Result, c.Best, c.Worst, c.Remedy}); diff != "" {
			t.Errorf("%s on %s (%s):\n%s", tc.build, tc.asOf, c.Reason, diff)
		}
	}
}

func TestOldDatabaseIsNeverCurrent(t *testing.T) {
	db := builtIn(t)
	db.Project("runc").ReadUpTo = day(t, "2026-01-01")
	for asOf, want := range map[string]report.Result{"2026-04-01": report.Current, "2026-04-02": report.Unmeasured} {
		if c := judge(t, db, "runc@1.3.5", asOf).Get(catalog.CadenceVerdict); c.Result != want {
			t.Errorf("on %s: %+v, want %s", asOf, c, want)
		}
	}
}

func TestPinned(t *testing.T) {
	db, arrakis := builtIn(t), report.Engine{Name: "cloud-hypervisor", Version: "v44.0"}
	checks := db.JudgePinned(arrakis, day(t, "2025-02-04"), day(t, "2026-05-21"))
	got := []any{checks.Get(catalog.CadenceVerdict).Result, checks.Get(catalog.DaysSinceBump).Value, checks.Get(catalog.ReleasesMissed).Value, checks.Get(catalog.DaysUnpatched).Value}
	if diff := cmp.Diff([]any{report.Frozen, 471, 12, 90}, got); diff != "" {
		t.Error(diff)
	}
	if c := db.JudgePinned(arrakis, day(t, "2025-05-21"), day(t, "2026-05-21")).Get(catalog.CadenceVerdict); c.Result != report.Moderate {
		t.Errorf("after 365 days: %+v", c)
	}
	db.Project(arrakis.Name).ReleasesAsOf = day(t, "2026-05-20")
	if low, high := db.Judge(arrakis, day(t, "2026-05-21")).Get(catalog.ReleasesMissed).Bounds(); low != 12 || high != math.MaxInt {
		t.Errorf("past the end of the release table: %d to %d releases missed", low, high)
	}
}

func TestLag(t *testing.T) {
	db := builtIn(t)
	for name, want := range map[string][]any{
		"cloud-hypervisor": {coordinated, 0, 0, 3},
		"runc":             {coordinated, 0, 49, 17},
		"gvisor":           {silent, -365, -442, 4},
	} {
		checks := judge(t, db, name, "2026-05-20")
		var got []any
		for _, id := range lagIDs {
			got = append(got, checks.Get(id).Value)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestMixedModelHasNoPercentiles(t *testing.T) {
	db := builtIn(t)
	db.Find("CVE-2026-27211").Disclosed = day(t, "2026-02-10")
	db.Find("CVE-2023-30612").Disclosed = day(t, "2023-06-01")
	checks := judge(t, db, "cloud-hypervisor", "2026-05-20")
	if median := checks.Get(catalog.UpstreamLag); checks.Get(catalog.DisclosureModel).Value != mixed || median.Result != report.Unmeasured ||
		!strings.Contains(median.Reason, "CVE-2023-30612 -44, CVE-2026-27211 +10, CVE-2026-45782 +0") {
		t.Errorf("%+v, %+v", checks.Get(catalog.DisclosureModel), median)
	}
}

func TestEveryCheckIsExplained(t *testing.T) {
	db := builtIn(t)
	fixed := len(uncovered(""))
	for _, name := range append(db.Names(), "youki", "") {
		checks := judge(t, db, name+"@1.0.0", "2026-12-25")
		if n := len(checks) - len(checks.Family("cve")); n != fixed {
			t.Errorf("%s has %d fixed checks, want %d", name, n, fixed)
		}
		for _, c := range checks {
			if _, ok := catalog.Lookup(c.ID); !ok || c.Reason == "" || !owns(c.ID) || c.Result == report.Affected && c.Remedy == "" {
				t.Errorf("%s: in the catalog: %t; %+v", name, ok, c)
			}
			if db.Project(name) == nil && c.Result != report.Unmeasured {
				t.Errorf("%q is not covered, yet %s is %s", name, c.ID, c.Result)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"schema":1,"date":"2026-01-01","engines":[{"name":"runc","releases":["1.0 2020-01-01 abc"],
		"advisories":[{"id":"CVE-2020-1234","affected":["<1.0"],"fixed":["1.0"]}]}]}`))
	f.Add([]byte(`{"schema":1,"date":"2026-01-01","engines":[null]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if db, err := Decode(data); err == nil {
			judge(t, db.Resolve(), db.Names()[0]+"@0.9", "2026-01-01")
		}
	})
}

func BenchmarkDecodeAndJudge(b *testing.B) {
	for b.Loop() {
		db, err := Decode(embedded)
		if err != nil {
			b.Fatal(err)
		}
		judge(b, db, "runc@1.1.5", "2026-12-25")
	}
}
