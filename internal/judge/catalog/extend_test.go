package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/assess"
	"github.com/sandgauge/sandgauge/internal/judge/catalog"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	"github.com/sandgauge/sandgauge/internal/judge/findings"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/test/reporttest"
)

const (
	door   report.ID = "castle/door"
	safety report.ID = "siege/holds"
)

// castle returns a report of a target whose made-up check has the given result.
func castle(result report.Result) *report.Report {
	target := reporttest.Clean("keep", report.Check{ID: door, Result: result, Reason: "The door is " + string(result) + ".", Remedy: "Bar the door."})
	assess.SetAnswers(&target)
	return reporttest.Of(target)
}

func TestANewFamilyAndQuestionNeedNoOtherEdit(t *testing.T) {
	holds := func(f catalog.Facts) catalog.Verdict {
		return catalog.Worst(append(f.OpenChecks(door), catalog.Verdict{Result: report.Qualifies, Reason: "All is shut."})...)
	}
	catalog.AddFamilies(t,
		catalog.Family{
			Name: door.Family(), Label: "Ways into the keep", Traits: catalog.Traits{Scale: catalog.Scale{{report.Closed}, {report.Open}}},
			Entries: []catalog.Entry{{ID: door, What: "Whether the door is shut."}},
		},
		catalog.Family{
			Name: safety.Family(), Traits: catalog.FamilyOf(catalog.ResistsEscape).Traits,
			Entries: []catalog.Entry{{ID: safety, Question: &catalog.Question{Label: "Withstands", Rule: holds}}},
		})
	good, bad := castle(report.Closed), castle(report.Open)

	for result, want := range map[report.Result]report.Result{report.Closed: report.Qualifies, report.Open: report.WithCaveats, "ajar": report.Unmeasured} {
		if got := castle(result).Targets[0].Checks.Get(safety).Result; got != want {
			t.Errorf("with the door %s, the answer is %s, want %s", result, got, want)
		}
	}
	isDoor := func(f findings.Finding) bool { return f.Check == door }
	if !slices.ContainsFunc(findings.OfReport(bad), isDoor) || slices.ContainsFunc(findings.OfReport(good), isDoor) {
		t.Errorf("the findings are %v with the door open, and %v with it closed", findings.OfReport(bad), findings.OfReport(good))
	}

	for _, format := range render.Formats {
		var out strings.Builder
		if err := format.Write(&out, bad, render.Options{}); err != nil {
			t.Fatal(err)
		}
		text, question := strings.Join(strings.Fields(out.String()), " "), "Withstands"
		if slices.Contains([]string{"json", "sarif", "junit"}, format.Name) {
			question = string(safety)
		}
		for _, want := range []string{"The door is open.", "Bar the door.", question} {
			if !strings.Contains(text, want) {
				t.Errorf("the %s format lacks %q", format.Name, want)
			}
		}
	}

	text, _, err := policy.From(good)
	if err != nil {
		t.Fatal(err)
	}
	written, err := policy.Parse("policy.yaml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	if gate := policy.Gate(good, written, good.AsOf); gate.Status != report.Passed {
		t.Errorf("the report fails its own policy: %v", gate.With(report.Failed, report.Unproven))
	}
	compared := *bad
	compared.Diff = diff.Reports(good, bad, report.ScopeConfig)
	for name, gate := range map[string]*report.Gate{"policy": policy.Gate(bad, written, bad.AsOf), "baseline": policy.Gate(&compared, nil, bad.AsOf)} {
		var failed []report.ID
		for _, q := range gate.With(report.Failed) {
			failed = append(failed, q.Check)
		}
		if want := []report.ID{safety, door}; !slices.Equal(failed, want) {
			t.Errorf("the %s fails %v, want %v", name, failed, want)
		}
	}
}

func TestAResultThatIsNotKnownIsNeverGood(t *testing.T) {
	for _, e := range catalog.All() {
		for _, result := range []report.Result{report.Unmeasured, "of-a-later-release", ""} {
			if got := catalog.SeverityOf(report.Check{ID: e.ID, Result: result}); got != catalog.NotKnown {
				t.Errorf("%s %q has severity %d", e.ID, result, got)
			}
		}
	}
}
