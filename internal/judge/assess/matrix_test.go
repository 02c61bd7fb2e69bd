package assess

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
)

// flawless returns the checks of a sandbox that qualifies four times, with the
// given ones in place of its own.
func flawless(changes ...report.Check) report.Checks {
	checks := report.Checks{
		report.Measure("engine/class", "microvm", ""), report.Measure("engine/kernel", "guest", ""),
		report.Measure("history/escape", 0, ""), report.Measure("fuzzing/tier", 1, ""), report.Measure("surface/ceiling", 50, ""),
		report.Measure("leakage/count", 0, ""), report.Measure("leakage/extra", 0, ""), is("cadence/verdict", report.Current),
	}
	for _, e := range catalog.All() {
		if strings.HasPrefix(string(e.ID), "exposure/") || strings.HasPrefix(string(e.ID), "layer/") {
			checks = append(checks, is(string(e.ID), e.Scale[0][0]))
		}
	}
	for _, c := range changes {
		checks = append(checks.Where(func(old report.Check) bool { return old.ID != c.ID }), c)
	}
	return checks
}

func is(id string, r report.Result) report.Check { return report.Check{ID: report.ID(id), Result: r} }
func num(id string, n int) report.Check          { return report.Measure(report.ID(id), n, "") }

func cve(r report.Result, class, extent string) report.Check {
	return report.Check{ID: "cve/CVE-2026-1", Result: r, Advisory: &report.Advisory{Class: class, Extent: extent}}
}

func TestMatrix(t *testing.T) {
	const yes, caveats, no, unknown = report.Qualifies, report.WithCaveats, report.DoesNotQualify, report.Unmeasured
	onHost, noFilter := report.Measure("engine/kernel", "host", ""), is("layer/seccomp", report.Stackable)
	for name, tc := range map[string]struct {
		cell        string
		live, paper report.Result
		changes     report.Checks
	}{
		"flawless":                {"escape", yes, yes, nil},
		"a ceiling is enough":     {"escape", yes, yes, report.Checks{num("fuzzing/tier", 3), num("surface/ceiling", 99)}},
		"a loose ceiling":         {"escape", caveats, caveats, report.Checks{num("fuzzing/tier", 2), num("surface/ceiling", 100)}},
		"no ceiling":              {"escape", caveats, caveats, report.Checks{num("fuzzing/tier", 2), is("surface/ceiling", report.Unbounded)}},
		"an unread ceiling":       {"escape", unknown, unknown, report.Checks{num("fuzzing/tier", 2), is("surface/ceiling", unknown)}},
		"no CVE ever":             {"escape", caveats, caveats, report.Checks{is("history/escape", unknown)}},
		"not in the database":     {"escape", unknown, unknown, report.Checks{is("history/escape", unknown), is("fuzzing/tier", unknown)}},
		"fixed escapes":           {"escape", caveats, caveats, report.Checks{num("history/escape", 3), onHost}},
		"three and no filter":     {"escape", no, no, report.Checks{num("history/escape", 3), onHost, noFilter}},
		"no filter":               {"escape", no, yes, report.Checks{onHost, noFilter}},
		"an unfiltered VMM":       {"escape", yes, yes, report.Checks{noFilter}},
		"an open escape":          {"escape", no, yes, report.Checks{cve(report.Affected, "Escape", "")}},
		"a limited escape":        {"escape", caveats, caveats, report.Checks{num("history/escape", 1), cve(report.Affected, "Escape", "limited")}},
		"an escape, perhaps":      {"escape", unknown, yes, report.Checks{cve(report.Unknown, "Escape", "")}},
		"an unclassified CVE":     {"escape", unknown, yes, report.Checks{cve(report.Affected, "unclassified", "")}},
		"a grave exposure":        {"escape", no, yes, report.Checks{{ID: "exposure/host-root", Result: report.Open, Grave: true}}},
		"a read-only root":        {"escape", caveats, yes, report.Checks{is("exposure/host-root", report.Open)}},
		"an unmeasured exposure":  {"escape", unknown, yes, report.Checks{is("exposure/home", unknown)}},
		"two leaks":               {"recon", caveats, caveats, report.Checks{num("leakage/count", 2)}},
		"three leaks":             {"recon", no, no, report.Checks{num("leakage/count", 3)}},
		"a leak of ours":          {"recon", caveats, yes, report.Checks{num("leakage/extra", 7)}},
		"ends that agree":         {"recon", caveats, caveats, report.Checks{report.Between("leakage/count", 1, 2, "")}},
		"ends that differ":        {"recon", unknown, unknown, report.Checks{report.Between("leakage/count", 0, 1, "")}},
		"a layer the host lacks":  {"hardening", yes, yes, report.Checks{is("layer/selinux", report.Skipped), is("layer/user-ns", report.StackRedeploy)}},
		"an untried layer":        {"hardening", unknown, unknown, report.Checks{is("layer/user-ns", report.Off)}},
		"an ignored layer":        {"hardening", caveats, caveats, report.Checks{is("layer/apparmor", report.Ignored), is("layer/user-ns", report.Off)}},
		"three blocked layers":    {"hardening", no, no, report.Checks{is("layer/apparmor", report.Ignored), is("layer/user-ns", report.Breaks), is("layer/seccomp", report.NotExposed)}},
		"moderate":                {"patching", caveats, caveats, report.Checks{is("cadence/verdict", report.Moderate)}},
		"opaque":                  {"patching", no, no, report.Checks{is("cadence/verdict", report.Opaque)}},
		"frozen or declined":      {"patching", no, no, report.Checks{{ID: "cadence/verdict", Result: unknown, Best: report.Frozen, Worst: report.WontFix}}},
		"a version that is blank": {"patching", unknown, unknown, report.Checks{is("cadence/verdict", unknown)}},
	} {
		checks := flawless(tc.changes...)
		if live, paper := matrixOf(checks).Get(report.ID("matrix/"+tc.cell)), catalog.PaperMatrix(checks).Get(report.ID("matrix/"+tc.cell)); live.Result != tc.live || paper.Result != tc.paper {
			t.Errorf("%s: live %s, by the paper %s; want %s and %s", name, live.Result, paper.Result, tc.live, tc.paper)
		}
	}
}

// Losing a measurement may leave a cell as it was or undecided, and nothing else.
func TestMissingIsNeverGood(t *testing.T) {
	flaws := report.Checks{
		report.Measure("engine/kernel", "host", ""), is("layer/seccomp", report.Breaks), is("layer/user-ns", report.Ignored),
		num("fuzzing/tier", 3), is("surface/ceiling", report.Unbounded), num("leakage/count", 2), num("leakage/extra", 1),
		is("cadence/verdict", report.Frozen), is("exposure/home", report.Open), {ID: "exposure/host-pid", Result: report.Open, Grave: true},
	}
	scenario := rapid.Custom(func(t *rapid.T) [2]report.Checks {
		whole := flawless(rapid.SliceOf(rapid.SampledFrom(flaws)).Draw(t, "flaws")...)
		lost := rapid.SliceOfN(rapid.SampledFrom(whole), 1, 4).Draw(t, "lost")
		return [2]report.Checks{whole, whole.Where(func(c report.Check) bool {
			return c.ID == "history/escape" || !slices.ContainsFunc(lost, func(l report.Check) bool { return l.ID == c.ID })
		})}
	})
	for seed := range 500 {
		pair := scenario.Example(seed)
		for i, whole := range matrixOf(pair[0]) {
			if partial := matrixOf(pair[1])[i]; partial.Result != whole.Result && partial.Result != report.Unmeasured {
				t.Fatalf("seed %d: %s went from %s to %s", seed, whole.ID, whole.Result, partial.Result)
			}
		}
	}
}

func TestOrderings(t *testing.T) {
	target := func(name, kernel string, primitives report.Check) report.Target {
		return report.Target{Name: name, Checks: report.Checks{report.Measure("engine/kernel", kernel, ""), primitives}}
	}
	const id = "surface/primitives"
	got := Orderings([]report.Target{
		target("loose", "host", num(id, 9)), target("vm", "guest", num(id, 12)), target("tight", "host", num(id, 2)),
		target("twin", "host", num(id, 9)), target("unsure", "host", report.Between(id, 0, 1, "")),
	})
	if diff := cmp.Diff([][][]string{{{"vm"}}, {{"tight"}, {"loose", "twin"}}}, [][][]string{got[0].Places, got[1].Places}); diff != "" {
		t.Error(diff)
	}
	if !slices.Equal(got[1].Unmeasured, []string{"unsure"}) || len(got) != 7 || len(got[2].Places) > 0 {
		t.Errorf("%+v", got)
	}
}

func matrixOf(checks report.Checks) report.Checks {
	t := report.Target{Checks: checks}
	SetAnswers(&t)
	return t.Checks.Family(catalog.MatrixFamily)
}
