package render_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/sandgauge/sandgauge/internal/files/stored"
	"github.com/sandgauge/sandgauge/internal/format/report"
	"github.com/sandgauge/sandgauge/internal/judge/diff"
	"github.com/sandgauge/sandgauge/internal/judge/policy"
	"github.com/sandgauge/sandgauge/internal/render"
	"github.com/sandgauge/sandgauge/internal/test/cputime"
	fake "github.com/sandgauge/sandgauge/internal/test/reporttest"
)

func rendered(t testing.TB, write render.Func, r *report.Report, opt render.Options) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out, r, opt); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// heldTo gates a report with a baseline and a policy.
func heldTo(t testing.TB, r, baseline *report.Report, rules string) *report.Report {
	t.Helper()
	p, err := policy.Parse("policy.yaml", []byte(rules), nil)
	if err != nil {
		t.Fatal(err)
	}
	r.Diff = diff.Reports(baseline, r, report.ScopeAll)
	r.Gate = policy.Gate(r, p, r.AsOf)
	r.Gate.Baseline = "base.json"
	return r
}

// everyOutcome has a requirement of each status, and a change each way.
func everyOutcome(t testing.TB) *report.Report {
	unknown := fake.Is("exposure/home", report.Unmeasured)
	was := fake.Of(fake.Clean("prod", unknown, fake.Is("layer/seccomp", report.Off)))
	now := fake.Of(fake.Clean("prod", unknown, fake.Is("leak/hostname-cmd", report.Leak), fake.Is("leak/uptime", report.Leak)))
	now.Targets[0].Host.Kernel = "6.99.0"
	return heldTo(t, now, was, "checks: {exposure/*: closed}\nwaivers: [{check: leak/uptime, reason: Agreed with Ops, expires: 2027-01-01}]")
}

func TestAGateReachesEveryFormat(t *testing.T) {
	r := everyOutcome(t)
	for _, f := range render.Formats {
		out := strings.Join(strings.Fields(rendered(t, f.Write, r, render.Options{})), " ")
		for _, want := range []string{
			"leak/hostname-cmd", "own UTS namespace", "exposure/home", "Agreed with Ops", "6.99.0",
			`(?i)better.{0,120}layer/seccomp|layer/seccomp.{0,30}better`,
		} {
			if !regexp.MustCompile(want).MatchString(out) {
				t.Errorf("%s lacks %q", f.Name, want)
			}
		}
	}
}

const hostile = "<script>alert(1)</script><img src=x onerror=y> a|b \\| **c** _d_ `e` [f](http://g.example) www.h.example @i #1 ]]> &amp; " +
	"\x1b[31m\u009b\x7f\x00\r\n# j\n\u202e\xff\xfe {0} $k$ ~~l~~\""

// poison puts text into every string of a value, except those that say what
// kind of thing it is.
func poison(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.Pointer:
		poison(v.Elem(), text)
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[[]string]() {
			v.Set(reflect.ValueOf([]string{text}))
		}
		for i := range v.Len() {
			poison(v.Index(i), text)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "ID" {
				poison(value, text)
			}
		}
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() {
			v.SetString(text)
		}
	}
}

func poisoned(t testing.TB, text string) *report.Report {
	r := everyOutcome(t)
	r.Targets[0].Checks = append(r.Targets[0].Checks, fake.Is(report.ID("cve/"+text), report.Affected), report.Measure(report.ID("x/"+text), text, ""), fake.Is("x/y", report.Result(text)))
	poison(reflect.ValueOf(r), text)
	return r
}

// skeleton lists a page's elements and the names of their attributes.
func skeleton(t testing.TB, page string) []string {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	var list []string
	for n := range root.Descendants() {
		if n.Type == html.ElementNode {
			list = append(list, n.Data)
			for _, a := range n.Attr {
				list = append(list, "@"+a.Key)
			}
		}
	}
	return list
}

// asPage renders Markdown as GitHub does, and lets raw HTML through.
func asPage(t testing.TB, text string) string {
	t.Helper()
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(goldhtml.WithUnsafe())).Convert([]byte(text), &page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func expectOnlyText(t *testing.T, text string, gated bool) {
	t.Helper()
	bad, tame := poisoned(t, text), poisoned(t, "tame")
	if !gated {
		bad.Gate, bad.Diff, tame.Gate, tame.Diff = nil, nil, nil, nil
	}
	opt := render.Options{Verbose: true}
	for _, f := range render.Formats {
		out := rendered(t, f.Write, bad, opt)
		if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
			t.Errorf("%s holds a control character or invalid UTF-8", f.Name)
		}
		want := rendered(t, f.Write, tame, opt)
		switch f.Name {
		case "json", "sarif":
			if !json.Valid([]byte(out)) {
				t.Errorf("%s is not JSON", f.Name)
			}
		case "junit":
			if got, want := junitOf(t, out), junitOf(t, want); got.Tests != want.Tests {
				t.Errorf("junit has %d cases, want %d", got.Tests, want.Tests)
			}
		case "markdown":
			out, want = asPage(t, out), asPage(t, want)
			fallthrough
		case "html":
			if !slices.Equal(skeleton(t, out), skeleton(t, want)) {
				t.Errorf("%q changed the structure of the %s", text, f.Name)
			}
		}
	}
}

func TestTextStaysText(t *testing.T) {
	for _, text := range []string{hostile, "- a", "1. a", "> a", "+ a", "===", "    a", "a\\", "a@b.example", "<!--", "_a", "a*"} {
		expectOnlyText(t, text, true)
		expectOnlyText(t, text, false)
	}
	page := asPage(t, rendered(t, render.Markdown, poisoned(t, hostile), render.Options{}))
	if !strings.Contains(page, `a|b \| **c** _d_`) {
		t.Error("Markdown does not show the text as it was")
	}
	var back report.Report
	const raw = "\u009b\x7f\u202e é"
	if err := json.Unmarshal([]byte(rendered(t, render.JSON, poisoned(t, raw), render.Options{})), &back); err != nil || back.Tool != raw {
		t.Errorf("JSON does not keep the text: %q, %v", back.Tool, err)
	}
}

type junit struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
	Cases    []struct {
		Name    string    `xml:"name,attr"`
		Class   string    `xml:"classname,attr"`
		Failure *struct{} `xml:"failure"`
		Error   *struct{} `xml:"error"`
		Skipped *struct{} `xml:"skipped"`
	} `xml:"testsuite>testcase"`
}

func junitOf(t testing.TB, text string) (doc junit) {
	t.Helper()
	if err := xml.Unmarshal([]byte(text), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestJUnit(t *testing.T) {
	gated, plain := everyOutcome(t), everyOutcome(t)
	plain.Gate, plain.Diff = nil, nil
	for r, want := range map[*report.Report]string{
		gated: "error exposure/home (policy), failure leak/hostname-cmd (baseline), skipped leak/uptime (baseline)",
		plain: "failure leak/hostname-cmd, failure leak/uptime, skipped exposure/home",
		fake.Of(report.Target{Name: "a", Error: "No."}): "error gate/target",
	} {
		doc := junitOf(t, rendered(t, render.JUnit, r, render.Options{}))
		var got []string
		for _, c := range doc.Cases {
			for word, outcome := range map[string]*struct{}{"failure": c.Failure, "error": c.Error, "skipped": c.Skipped} {
				if outcome != nil {
					got = append(got, word+" "+c.Name)
				}
			}
		}
		if slices.Sort(got); strings.Join(got, ", ") != want || doc.Tests != len(doc.Cases) || doc.Failures+doc.Errors+doc.Skipped != len(got) {
			t.Errorf("got %q, want %q; counts %d %d %d %d", got, want, doc.Tests, doc.Failures, doc.Errors, doc.Skipped)
		}
	}
}

type sarifText struct{ Text string }

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string
			Rules []struct {
				ID                                      string
				ShortDescription, FullDescription, Help sarifText
			}
		}
	}
	Results []struct {
		RuleID, Level       string
		RuleIndex           int
		Message             sarifText
		PartialFingerprints map[string]string
		Locations           []struct {
			PhysicalLocation struct {
				ArtifactLocation struct{ URI string }
				Region           struct{ StartLine, StartColumn, EndLine, EndColumn int }
			}
		}
	}
}

// sarifOf holds a log to what GitHub's "SARIF support for code scanning" marks
// as required, and to its limits.
func sarifOf(t *testing.T, r *report.Report, opt render.Options) sarifRun {
	t.Helper()
	var log struct {
		Schema  string `json:"$schema"`
		Version string
		Runs    []sarifRun
	}
	if err := json.Unmarshal([]byte(rendered(t, render.SARIF, r, opt)), &log); err != nil || log.Schema == "" || log.Version != "2.1.0" || len(log.Runs) != 1 {
		t.Fatal(log, err)
	}
	run := log.Runs[0]
	rules := run.Tool.Driver.Rules
	if run.Tool.Driver.Name == "" || rules == nil || run.Results == nil || len(run.Results) > 25_000 {
		t.Fatalf("%d rules and %d results", len(rules), len(run.Results))
	}
	for _, rule := range rules {
		if short, full := len(rule.ShortDescription.Text), len(rule.FullDescription.Text); min(short, full) == 0 || max(short, full) > 1024 || rule.Help.Text == "" {
			t.Errorf("%+v", rule)
		}
	}
	seen := map[string]bool{"": true}
	for _, result := range run.Results {
		at, hash := result.Locations[0].PhysicalLocation, result.PartialFingerprints["sandgaugeFinding/v1"]
		if seen[hash] || len(result.PartialFingerprints) != 1 || rules[result.RuleIndex].ID != result.RuleID || result.Message.Text == "" || at.ArtifactLocation.URI == "" ||
			min(at.Region.StartLine, at.Region.StartColumn, at.Region.EndLine, at.Region.EndColumn) < 1 {
			t.Fatalf("%+v", result)
		}
		seen[hash] = true
	}
	return run
}

func TestSARIF(t *testing.T) {
	if run := sarifOf(t, fake.Of(fake.Clean("a")), render.Options{}); len(run.Results) > 0 {
		t.Errorf("a clean target has alerts: %+v", run.Results)
	}
	if run := sarifOf(t, fake.Fleet(700), render.Options{}); len(run.Results) != 25_000 || run.Results[0].Level != "error" {
		t.Errorf("a large report keeps %d results", len(run.Results))
	}

	list := func(opt render.Options) (got []string) {
		for _, result := range sarifOf(t, everyOutcome(t), opt).Results {
			at := result.Locations[0].PhysicalLocation
			got = append(got, fmt.Sprintf("%s %s %s:%d", result.Level, result.RuleID, at.ArtifactLocation.URI, at.Region.StartLine))
		}
		return got
	}
	want := []string{"error leak/hostname-cmd ci/my%20policy.yaml:1", "error exposure/home ci/my%20policy.yaml:1"}
	if log := rendered(t, render.SARIF, everyOutcome(t), render.Options{}); !strings.Contains(log, "leak/uptime") {
		t.Error("the waived failure is not among the notifications")
	}
	if got := list(render.Options{PolicyPath: "ci/my policy.yaml"}); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := list(render.Options{PolicyPath: "p.yaml", Locate: func(string) render.Location { return render.Location{Path: "s.yaml", Line: 7} }}); got[0] != "error leak/hostname-cmd s.yaml:7" {
		t.Errorf("got %q", got)
	}

	// An alert keeps its fingerprint when all around it changes.
	leak := fake.Is("leak/uptime", report.Leak)
	before := sarifOf(t, fake.Of(fake.Clean("a", leak)), render.Options{})
	leak.Reason = "Other words."
	later := fake.Of(fake.Clean("b", leak), fake.Clean("a", leak))
	later.AsOf, later.Tool = fake.Day("2026-07-01"), "2.0.0"
	if after := sarifOf(t, later, render.Options{}); !maps.Equal(after.Results[1].PartialFingerprints, before.Results[0].PartialFingerprints) {
		t.Error("the fingerprint moved")
	}
}

func TestPartialReportsShowNothingAsGood(t *testing.T) {
	clean := fake.Clean("a")
	for name, target := range map[string]report.Target{
		"of an engine":  fake.Without(clean, "matrix/", "containment/", "reach/", "primitive/", "surface/", "exposure/", "leak", "layer/"),
		"from the host": fake.Without(clean, "matrix/", "containment/", "reach/", "primitive/", "leak", "cve/", "history/", "cadence/", "fuzzing/"),
		"of a failure":  fake.Broken("a"),
		"of nothing":    {Name: "a"},
	} {
		for _, f := range render.Formats {
			out := rendered(t, f.Write, fake.Of(target), render.Options{})
			if strings.Contains(out, "%!") || regexp.MustCompile(`\byes\b|chip good|ZgotmplZ`).MatchString(out) {
				t.Errorf("a report %s, in %s, has a good answer or a broken value", name, f.Name)
			}
			if f.Name == "html" && !strings.Contains(out, "Not measured in this report") {
				t.Errorf("the page of a report %s hides its gaps", name)
			}
		}
	}
}

func TestCheckReferenceIsFresh(t *testing.T) {
	if have, err := os.ReadFile("../../docs/checks.md"); err != nil || string(have) != render.Reference() {
		t.Errorf("docs/checks.md is stale; run: go generate ./internal/render (%v)", err)
	}
}

func TestEveryCheckIsExplained(t *testing.T) {
	for _, e := range render.Entries() {
		if e.What == "" || e.Why == "" || e.Limits == "" || e.Remedy == "" && len(e.Scale) > 1 {
			t.Errorf("%s lacks what it measures, why, its limits or a remedy", e.ID)
		}
	}
}

// FuzzSavedReport wants no file that can be opened to crash a gate or a format.
func FuzzSavedReport(f *testing.F) {
	small := fake.Of(fake.Without(fake.Clean("a"), "leak/", "primitive/", "exposure/", "history/"))
	f.Add(rendered(f, render.JSON, heldTo(f, small, fake.Of(fake.Clean("b")), "engine: runc"), render.Options{}))
	f.Add(`{"schema":1,"diff":{},"targets":[{"name":"a","checks":[{"id":"cve/x","result":"affected"},{"id":"surface/ceiling","result":"measured","value":-1e300}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := stored.Parse("r.json", []byte(text))
		if err != nil || doc.Report == nil {
			return
		}
		for _, format := range render.Formats {
			rendered(t, format.Write, doc.Report, render.Options{Verbose: true})
		}
		if d := diff.Reports(doc.Report, doc.Report, report.ScopeAll); len(d.Changes) > 0 && len(doc.Report.Targets) == 1 {
			t.Errorf("it differs from itself: %+v", d.Changes)
		}
	})
}

// BenchmarkScale gives the processor time for 1,000 targets over that for 100.
func BenchmarkScale(b *testing.B) {
	small, large := fake.Fleet(100), fake.Fleet(1000)
	for _, f := range render.Formats {
		b.Run(f.Name, func(b *testing.B) {
			timed := func(r *report.Report, times int) time.Duration {
				runtime.GC()
				start := cputime.Used()
				for range times {
					if err := f.Write(io.Discard, r, render.Options{}); err != nil {
						b.Fatal(err)
					}
				}
				return (cputime.Used() - start) / time.Duration(times)
			}
			var hundred, thousand time.Duration
			for b.Loop() {
				hundred, thousand = hundred+timed(small, 10), thousand+timed(large, 1)
			}
			b.ReportMetric(float64(thousand)/float64(hundred), "ratio")
			b.ReportMetric(float64(thousand.Milliseconds())/float64(b.N), "ms/1000")
		})
	}
}
